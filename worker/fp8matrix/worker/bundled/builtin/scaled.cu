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
#pragma unroll
        for (u32 n = 0; n < UNROLL; ++n)
            if (c + n * lanes < right) f(c + n * lanes, widen(held[n]));
    }
}

// A warp takes a piece of a row. Launch whole warps.
template <class B, class In, class Out, class F>
DEVICE void apply(const In *x, const typename B::Scale *scale, Out *out, MATRIX, F f) {
    const u64 across = (cols + PIECE - 1) / PIECE, out_step = strides[2 * OUT + 1], scale_step = strides[2 * SCALE + 1];
    EACH(thread, 0, rows * across * WARP) {
        const u64 r = thread / WARP / across, left = thread / WARP % across * PIECE;
        const auto *scales = scale + at(strides, SCALE, B::HEIGHT ? r / (B::HEIGHT ? B::HEIGHT : 1) : 0, 0);
        Out *row = out + at(strides, OUT, r, 0);
        each_in_row(x + at(strides, X, r, 0), strides[2 * X + 1], left, min(left + PIECE, cols), WARP, [&](u64 c, float v) {
            row[c * out_step] = to<Out>(f(v, widen(scales[B::WIDTH ? c / (B::WIDTH ? B::WIDTH : 1) * scale_step : 0])));
        });
    }
}

// A few lanes take a short block, and a warp any other. Launch whole warps.
template <class B, class In, class Out>
DEVICE void dynamic(const In *x, typename B::Scale *scale, Out *out, MATRIX) {
    constexpr u32 LANES = B::WIDTH ? (B::WIDTH + UNROLL - 1) / UNROLL : WARP;
    const u64 height = B::HEIGHT ? B::HEIGHT : rows, width = B::WIDTH ? B::WIDTH : cols, across = (cols + width - 1) / width;
    const u64 x_step = strides[2 * X + 1], out_step = strides[2 * OUT + 1];
    const u32 team = (~0u >> (WARP - LANES)) << threadIdx.x % WARP / LANES * LANES;
    EACH(thread, 0, (B::HEIGHT ? (rows + height - 1) / height : 1) * across * LANES) {
        const u64 band = thread / LANES / across, block = thread / LANES % across;
        const u64 top = band * height, bottom = min(top + height, rows);
        const u64 left = block * width, right = min(left + width, cols);
        float amax = 0;
#pragma unroll 1
        for (u64 r = top; r < bottom; ++r)
            each_in_row(x + at(strides, X, r, 0), x_step, left, right, LANES, [&](u64, float v) { amax = larger(amax, fabsf(v)); });
        for (int other = LANES / 2; other; other /= 2) amax = larger(amax, __shfl_xor_sync(team, amax, other));
        typename B::Scale chosen;
        choose(amax, widen(to<Out>(__uint_as_float(F32_INF))), chosen);
        if (thread % LANES == 0) scale[at(strides, SCALE, band, block)] = chosen;
#pragma unroll 1
        for (u64 r = top; r < bottom; ++r) {
            Out *row = out + at(strides, OUT, r, 0);
            each_in_row(x + at(strides, X, r, 0), x_step, left, right, LANES,
                        [&](u64 c, float v) { row[c * out_step] = to<Out>(__fdiv_rn(v, widen(chosen))); });
        }
    }
}

// The conversion to FP8 saturates, which is the clamp.
#define SCALED(B, WIDE, FP8)                                                                                  \
    KERNEL quantize_##B##_##WIDE##_##FP8(const WIDE *x, const B::Scale *scale, FP8 *out, MATRIX) {            \
        apply<B>(x, scale, out, rows, cols, strides, [](float v, float s) { return __fdiv_rn(v, s); });       \
    }                                                                                                         \
    KERNEL quantize_##B##_dynamic_##WIDE##_##FP8(const WIDE *x, B::Scale *scale, FP8 *out, MATRIX) {          \
        dynamic<B>(x, scale, out, rows, cols, strides);                                                       \
    }                                                                                                         \
    KERNEL dequantize_##B##_##FP8##_##WIDE(const FP8 *x, const B::Scale *scale, WIDE *out, MATRIX) {          \
        apply<B>(x, scale, out, rows, cols, strides, [](float v, float s) { return v * s; });                 \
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
