// The indexed operand is (outer, axis_len, inner) and the other is (outer, count, inner).
#include "map.cuh"

#define SIZES u64 outer, u64 axis_len, u64 count, u64 inner, u64 x_step, u64 ids_step
#define PASS_SIZES outer, axis_len, count, inner, x_step, ids_step

// A thread takes a word of the unindexed operand: 8 elements where the layout allows it, and otherwise one.
#define EACH_BYTE(n, W) _Pragma("unroll") for (u32 n = 0; n < sizeof(W); ++n)

// Where the elements of a word lie in the indexed operand. A word runs along `inner`, unless that is 1.
template <class W, bool PER_ELEMENT, class I>
DEVICE void find(u64 *far, const I *ids, u64 before, u64 j, u64 after, SIZES) {
    const u64 first = PER_ELEMENT ? (before * count + j) * inner + after : j;
    EACH_BYTE(n, W) {
        const u64 id = ids[(first + (PER_ELEMENT || inner == 1 ? n : 0)) * ids_step];
        far[n] = (before * axis_len + id) * inner + after + (inner == 1 ? 0 : n);
    }
}

template <class W, bool PER_ELEMENT, class I>
DEVICE void read_words(const u8 *x, const I *ids, u8 *out, SIZES) {
    EACH(word, 0, outer * count * inner / sizeof(W)) {
        const u64 near = word * sizeof(W), line = near / inner;
        u64 far[sizeof(W)], held = 0;
        find<W, PER_ELEMENT>(far, ids, line / count, line % count, near % inner, PASS_SIZES);
        EACH_BYTE(n, W) held |= u64(x[far[n] * x_step]) << 8 * n;
        reinterpret_cast<W *>(out)[word] = held;
    }
}

template <bool PER_ELEMENT, class I>
__device__ __noinline__ void read(const u8 *x, const I *ids, u8 *out, SIZES) {
    if ((inner == 1 ? count : inner) % 8 == 0 && is_aligned<8>(out)) read_words<u64, PER_ELEMENT>(x, ids, out, PASS_SIZES);
    else read_words<u8, PER_ELEMENT>(x, ids, out, PASS_SIZES);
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
template <class W, bool PER_ELEMENT, class I, class F>
DEVICE void write_words(const u8 *x, const I *ids, u8 *out, SIZES, F combine) {
    EACH(word, 0, outer * inner / sizeof(W)) {
        const u64 before = word * sizeof(W) / inner, after = word * sizeof(W) % inner;
#pragma unroll 1
        for (u64 j = 0; j < count; ++j) {
            const u64 given = *reinterpret_cast<const W *>(x + ((before * count + j) * inner + after) * x_step);
            u64 far[sizeof(W)];
            find<W, PER_ELEMENT>(far, ids, before, j, after, PASS_SIZES);
            bool stays_whole = true;
            EACH_BYTE(n, W) stays_whole &= far[n] == far[0] + n;
            if (W *to = reinterpret_cast<W *>(out + far[0]); stays_whole) *to = combine(*to, given, sizeof(W));
            else EACH_BYTE(n, W) out[far[n]] = combine(out[far[n]], given >> 8 * n, 1);
        }
    }
}

template <bool PER_ELEMENT, class I, class F>
DEVICE void write(const u8 *x, const I *ids, u8 *out, SIZES, F combine) {
    if (inner % 8 == 0 && x_step == 1 && is_aligned<8>(x) && is_aligned<8>(out))
        write_words<u64, PER_ELEMENT>(x, ids, out, PASS_SIZES, combine);
    else write_words<u8, PER_ELEMENT>(x, ids, out, PASS_SIZES, combine);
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
