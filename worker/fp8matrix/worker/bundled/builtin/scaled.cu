// Quantize and dequantize. They divide, keep NaN, and give an all-zero block the scale 1, or 00 in MX.
#include "scales.cuh"

constexpr u32 UNROLL = 4, PIECE = 1024;

// Calls `f` on each element of one row between two columns. The lanes of a warp share them out.
template <class In, class F>
DEVICE void each_in_row(const In *x, u64 step, u64 left, u64 right, u32 lanes, F f) {
#pragma unroll 1
    for (u64 c = left + threadIdx.x % lanes; c < right; c += UNROLL * lanes) {
        In held[UNROLL];  // Loaded together, so that their latencies overlap.
#pragma unroll
        for (u32 n = 0; n < UNROLL; ++n) held[n] = x[min(c + n * lanes, right - 1) * step];
        // They move up in turn, so that `f` is compiled once and `held` stays in registers.
        const u32 span = min(right - c, u64(UNROLL * lanes));
#pragma unroll 1
        for (u32 ahead = 0; ahead < span; ahead += lanes) {
            f(c + ahead, widen(held[0]));
#pragma unroll
            for (u32 n = 1; n < UNROLL; ++n) held[n - 1] = held[n];
        }
    }
}

// A block's extents come as powers of two at run time, so that one function serves every granularity.
#define BLOCK u32 down, u32 across
constexpr u32 WHOLE = 63;  // As a shift, it gives every index one scale.
constexpr u32 shift_of(u64 extent) { return !extent ? WHOLE : extent == 1 ? 0 : 1 + shift_of(extent / 2); }
template <u64 EXTENT> constexpr u32 SHIFT = shift_of(EXTENT);

// A warp takes a piece of a row. Launch whole warps.
template <bool DIVIDES, class In, class Scale, class Out>
static __device__ __noinline__ void apply(const In *x, const Scale *scale, Out *out, MATRIX, BLOCK) {
    const u64 pieces = (cols + PIECE - 1) / PIECE, out_step = strides[2 * OUT + 1], scale_step = strides[2 * SCALE + 1];
    EACH(thread, 0, rows * pieces * WARP) {
        const u64 r = thread / WARP / pieces, left = (thread / WARP - r * pieces) * PIECE;
        const Scale *scales = scale + at(strides, SCALE, r >> down, 0);
        Out *row = out + at(strides, OUT, r, 0);
        each_in_row(x + at(strides, X, r, 0), strides[2 * X + 1], left, min(left + PIECE, cols), WARP, [&](u64 c, float v) {
            const float s = widen(scales[(c >> across) * scale_step]);
            row[c * out_step] = to<Out>(DIVIDES ? __fdiv_rn(v, s) : v * s);
        });
    }
}

// A few lanes take a short block, and a warp any other.
template <u64 WIDTH> constexpr u32 LANES = WIDTH ? (WIDTH + UNROLL - 1) / UNROLL : WARP;

// Launch whole warps.
template <u32 lanes, class In, class Scale, class Out>
static __device__ __noinline__ void dynamic(const In *x, Scale *scale, Out *out, MATRIX, BLOCK) {
    const u64 height = u64(1) << down, width = u64(1) << across;
    const u64 bands = down == WHOLE ? 1 : (rows + height - 1) >> down, blocks = (cols + width - 1) >> across;
    const u64 x_step = strides[2 * X + 1], out_step = strides[2 * OUT + 1];
    const u32 team = (~0u >> (WARP - lanes)) << threadIdx.x % WARP / lanes * lanes;
    EACH(thread, 0, bands * blocks * lanes) {
        const u64 band = thread / lanes / blocks, block = thread / lanes - band * blocks;
        const u64 top = band << down, bottom = min(top + height, rows);
        const u64 left = block << across, right = min(left + width, cols);
        float amax = 0;
#pragma unroll 1
        for (u64 r = top; r < bottom; ++r)
            each_in_row(x + at(strides, X, r, 0), x_step, left, right, lanes, [&](u64, float v) { amax = larger(amax, fabsf(v)); });
        for (int other = lanes / 2; other; other /= 2) amax = larger(amax, __shfl_xor_sync(team, amax, other));
        Scale chosen;
        choose(amax, widen(to<Out>(__uint_as_float(F32_INF))), chosen);
        if (thread % lanes == 0) scale[at(strides, SCALE, band, block)] = chosen;
#pragma unroll 1
        for (u64 r = top; r < bottom; ++r) {
            Out *row = out + at(strides, OUT, r, 0);
            each_in_row(x + at(strides, X, r, 0), x_step, left, right, lanes,
                        [&](u64 c, float v) { row[c * out_step] = to<Out>(__fdiv_rn(v, widen(chosen))); });
        }
    }
}

// The conversion to FP8 saturates, which is the clamp.
#define SCALED(B, WIDE, FP8)                                                                             \
    KERNEL quantize_##B##_##WIDE##_##FP8(const WIDE *x, const B::Scale *scale, FP8 *out, MATRIX) {       \
        apply<true>(x, scale, out, rows, cols, strides, SHIFT<B::HEIGHT>, SHIFT<B::WIDTH>);              \
    }                                                                                                    \
    KERNEL quantize_##B##_dynamic_##WIDE##_##FP8(const WIDE *x, B::Scale *scale, FP8 *out, MATRIX) {     \
        dynamic<LANES<B::WIDTH>>(x, scale, out, rows, cols, strides, SHIFT<B::HEIGHT>, SHIFT<B::WIDTH>); \
    }                                                                                                    \
    KERNEL dequantize_##B##_##FP8##_##WIDE(const FP8 *x, const B::Scale *scale, WIDE *out, MATRIX) {     \
        apply<false>(x, scale, out, rows, cols, strides, SHIFT<B::HEIGHT>, SHIFT<B::WIDTH>);             \
    }

#define EACH_FORMAT(B, WIDE) SCALED(B, WIDE, e4m3) SCALED(B, WIDE, e5m2)
#define EACH_TYPE(B) EACH_FORMAT(B, f32) EACH_FORMAT(B, bf16) EACH_FORMAT(B, f16)

EACH_TYPE(tensor)
EACH_TYPE(row)
EACH_TYPE(block128)
EACH_TYPE(mx)
SCALED(column, bf16, e4m3)
SCALED(block64, bf16, e4m3)
SCALED(block32, bf16, e4m3)
SCALED(block128x128, bf16, e4m3)
SCALED(row, bf16, e4m3uz)
SCALED(mx, bf16, e5m2uz)
