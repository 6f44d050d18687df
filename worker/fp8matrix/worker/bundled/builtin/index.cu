// The indexed operand is (outer, axis_len, inner) and the other is (outer, count, inner).
#include "map.cuh"

#define SIZES u64 outer, u64 axis_len, u64 count, u64 inner, u64 x_step, u64 ids_step
#define PASS_SIZES outer, axis_len, count, inner, x_step, ids_step

// Where element `i` of the unindexed operand lies in the indexed one.
template <bool PER_ELEMENT, class I>
DEVICE u64 route(u64 i, const I *ids, SIZES) {
    const u64 line = i / inner;
    return (line / count * axis_len + ids[(PER_ELEMENT ? i : line % count) * ids_step]) * inner + i % inner;
}

template <bool PER_ELEMENT, class I>
__device__ __noinline__ void read(const u8 *x, const I *ids, u8 *out, SIZES) {
    if (!PER_ELEMENT && x_step == 1 && inner % 16 == 0 && is_aligned<16>(x) && is_aligned<16>(out)) {
        inner /= 16;
        EACH(i, 0, outer * count * inner)
        reinterpret_cast<uint4 *>(out)[i] = reinterpret_cast<const uint4 *>(x)[route<false>(i, ids, PASS_SIZES)];
    } else {
        EACH(i, 0, outer * count * inner) out[i] = x[route<PER_ELEMENT>(i, ids, PASS_SIZES) * x_step];
    }
}

template <class I>
__device__ __noinline__ void write(const u8 *x, const I *ids, u8 *out, SIZES) {
    EACH(i, 0, outer * count * inner) out[route<true>(i, ids, PASS_SIZES)] = x[i * x_step];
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
