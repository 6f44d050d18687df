// The indexed operand is (outer, axis_len, inner) and the other is (outer, count, inner).
#include "map.cuh"

#define SIZES u64 outer, u64 axis_len, u64 count, u64 inner, u64 x_step, u64 ids_step
#define PASS_SIZES outer, axis_len, count, inner, x_step, ids_step

// A thread takes a word of the unindexed operand: 8 elements if the layout is `wide` enough, and otherwise one.
// A word runs along `inner`, unless that is 1.
template <bool PER_ELEMENT, class I>
__device__ __noinline__ void read(const u8 *x, const I *ids, u8 *out, SIZES) {
    const bool wide = (inner == 1 ? count : inner) % 8 == 0 && is_aligned<8>(out);
    const u32 shift = wide ? 3 : 0;
    const u64 pitch = inner * x_step, next_x = inner == 1 ? 0 : x_step, next_id = PER_ELEMENT || inner == 1 ? ids_step : 0;
    EACH(word, 0, outer * count * inner >> shift) {
        const u64 near = word << shift, line = near / inner, before = line / count;
        const u8 *from = x + before * axis_len * pitch + (near - line * inner) * x_step;
        const I *id = ids + (PER_ELEMENT ? near : line - before * count) * ids_step;
        u64 held = from[*id * pitch];
        if (wide) {
#pragma unroll
            for (u32 n = 1; n < 8; ++n) from += next_x, id += next_id, held |= u64(from[*id * pitch]) << 8 * n;
            reinterpret_cast<u64 *>(out)[word] = held;
        } else {
            out[word] = held;
        }
    }
}

// Sums so many bytes of two words.
template <class T>
__device__ __noinline__ u64 sum(u64 old, u64 given, u32 bytes) {
    u64 result = 0;
#pragma unroll 1
    for (u32 shift = 0; shift < 8 * bytes; shift += 8) {
        T a, b;
        a.bits = old >> shift, b.bits = given >> shift;
        narrow(widen(a) + widen(b), a);
        result |= u64(a.bits) << shift;
    }
    return result;
}

// One thread owns each line along the axis, so sums with duplicate indices need no atomics.
template <bool PER_ELEMENT, class I, class F>
DEVICE void write(const u8 *x, const I *ids, u8 *out, SIZES, F combine) {
    const bool wide = inner % 8 == 0 && x_step == 1 && is_aligned<8>(x) && is_aligned<8>(out);
    const u32 shift = wide ? 3 : 0;
    EACH(word, 0, outer * inner >> shift) {
        const u64 before = (word << shift) / inner, after = (word << shift) - before * inner;
        u8 *line = out + before * axis_len * inner + after;
#pragma unroll 1
        for (u64 j = 0, near = before * count * inner + after; j < count; ++j, near += inner) {
            const I *id = ids + (PER_ELEMENT ? near : j) * ids_step;
            u64 given = wide ? *reinterpret_cast<const u64 *>(x + near) : x[near * x_step];
            bool stays_whole = wide;
            if (PER_ELEMENT && wide) {
#pragma unroll
                for (u32 n = 1; n < 8; ++n) stays_whole &= id[n * ids_step] == *id;
            }
            if (stays_whole) {
                u64 *to = reinterpret_cast<u64 *>(line + *id * inner);
                *to = combine(*to, given, 8);
                continue;
            }
#pragma unroll 1
            for (u32 n = 0; n < 1u << shift; ++n, given >>= 8, id += ids_step) {
                u8 *to = line + *id * inner + n;
                *to = combine(*to, given, 1);
            }
        }
    }
}

template <class I>
__device__ __noinline__ void scatter(const u8 *x, const I *ids, u8 *out, SIZES) {
    write<true>(x, ids, out, PASS_SIZES, [](u64, u64 given, u32) { return given; });
}

#define MOVES(T, I)                                                                                                \
    KERNEL select_##I##_##T(const u8 *x, const I *ids, u8 *out, SIZES) { read<false>(x, ids, out, PASS_SIZES); }   \
    KERNEL gather_##I##_##T(const u8 *x, const I *ids, u8 *out, SIZES) { read<true>(x, ids, out, PASS_SIZES); }    \
    KERNEL scatter_##I##_##T(const u8 *x, const I *ids, u8 *out, SIZES) { scatter(x, ids, out, PASS_SIZES); }

#define SUM(T) [](u64 old, u64 given, u32 bytes) { return sum<T>(old, given, bytes); }
#define SUMS(T, I)                                                                                                      \
    KERNEL add_##I##_##T(const u8 *x, const I *ids, u8 *out, SIZES) { write<false>(x, ids, out, PASS_SIZES, SUM(T)); }  \
    KERNEL scatter_add_##I##_##T(const u8 *x, const I *ids, u8 *out, SIZES) { write<true>(x, ids, out, PASS_SIZES, SUM(T)); }

#define INDEXED_BY(I) EACH_FP8(MOVES, I) EACH_SIGNED(SUMS, I)

INDEXED_BY(u8)
INDEXED_BY(i16)
INDEXED_BY(i32)
INDEXED_BY(u32)
INDEXED_BY(i64)
