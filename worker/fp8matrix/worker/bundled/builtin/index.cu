// The indexed operand is (outer, axis_len, inner) and the other is (outer, count, inner).
#include "map.cuh"

#define SIZES u64 outer, u64 axis_len, u64 count, u64 inner, u64 x_step, u64 ids_step
#define PASS_SIZES outer, axis_len, count, inner, x_step, ids_step

// Moves this thread's elements of the unindexed operand, `near`, to or from their places in the other, `far`.
// It steps their coordinates, since dividing would cost more than the move, and loads a few at once.
template <bool PER_ELEMENT, bool WRITES, class T, class I>
DEVICE void move(const T *x, const I *ids, T *out, SIZES) {
    constexpr int UNROLL = 4;
    const u64 total = outer * count * inner, step = gridDim.x * u64(blockDim.x);
    u64 near = blockIdx.x * u64(blockDim.x) + threadIdx.x;
    if (near >= total) return;
    u64 before = near / inner / count, j = near / inner % count, after = near % inner;
    const u64 more_before = step / inner / count, more_j = step / inner % count, more_after = step % inner;
#pragma unroll 1
    for (; near < total; near += UNROLL * step) {
        u64 far[UNROLL];
        T held[UNROLL];
#pragma unroll
        for (int n = 0; n < UNROLL; ++n) {
            const u64 id = near + n * step < total ? ids[(PER_ELEMENT ? near + n * step : j) * ids_step] : 0;
            far[n] = (before * axis_len + id) * inner + after;
            before += more_before, j += more_j, after += more_after;
            if (after >= inner) after -= inner, ++j;
            if (j >= count) j -= count, ++before;
        }
#pragma unroll
        for (int n = 0; n < UNROLL; ++n)
            if (near + n * step < total) held[n] = x[(WRITES ? near + n * step : far[n]) * x_step];
#pragma unroll
        for (int n = 0; n < UNROLL; ++n)
            if (near + n * step < total) out[WRITES ? far[n] : near + n * step] = held[n];
    }
}

template <bool PER_ELEMENT, class I>
__device__ __noinline__ void read(const u8 *x, const I *ids, u8 *out, SIZES) {
    if (!PER_ELEMENT && x_step == 1 && inner % 16 == 0 && is_aligned<16>(x) && is_aligned<16>(out)) {
        inner /= 16;
        move<false, false>(reinterpret_cast<const uint4 *>(x), ids, reinterpret_cast<uint4 *>(out), PASS_SIZES);
    } else {
        move<PER_ELEMENT, false>(x, ids, out, PASS_SIZES);
    }
}

template <class I>
__device__ __noinline__ void write(const u8 *x, const I *ids, u8 *out, SIZES) {
    move<true, true>(x, ids, out, PASS_SIZES);
}

// One thread owns each line along the axis, so duplicate indices need no atomics.
template <bool PER_ELEMENT, class T, class I>
DEVICE void accumulate(const T *x, const I *ids, T *out, SIZES) {
    EACH(line, 0, outer * inner) {
        const u64 before = line / inner, after = line % inner;
#pragma unroll 1
        for (u64 j = 0; j < count; ++j) {
            const u64 i = (before * count + j) * inner + after;
            T &sum = out[(before * axis_len + ids[(PER_ELEMENT ? i : j) * ids_step]) * inner + after];
            narrow(widen(sum) + widen(x[i * x_step]), sum);
        }
    }
}

#define MOVES(T, I)                                                                                                \
    KERNEL select_##I##_##T(const u8 *x, const I *ids, u8 *out, SIZES) { read<false>(x, ids, out, PASS_SIZES); }   \
    KERNEL gather_##I##_##T(const u8 *x, const I *ids, u8 *out, SIZES) { read<true>(x, ids, out, PASS_SIZES); }    \
    KERNEL scatter_##I##_##T(const u8 *x, const I *ids, u8 *out, SIZES) { write(x, ids, out, PASS_SIZES); }

#define SUMS(T, I)                                                                                                     \
    KERNEL add_##I##_##T(const T *x, const I *ids, T *out, SIZES) { accumulate<false>(x, ids, out, PASS_SIZES); }      \
    KERNEL scatter_add_##I##_##T(const T *x, const I *ids, T *out, SIZES) { accumulate<true>(x, ids, out, PASS_SIZES); }

#define INDEXED_BY(I) EACH_FP8(MOVES, I) EACH_SIGNED(SUMS, I)

INDEXED_BY(u8)
INDEXED_BY(i16)
INDEXED_BY(i32)
INDEXED_BY(u32)
INDEXED_BY(i64)
