// Quantize and dequantize. They divide, keep NaN, and give an all-zero block the scale 1, or 00 in MX.
#include "map.cuh"

// `strides` holds the row and column strides of `x`, `scale` and `out`.
#define MATRIX u64 rows, u64 cols, const u64 *strides

enum { X, SCALE, OUT };

DEVICE u64 at(const u64 *strides, int operand, u64 row, u64 col) {
    return row * strides[2 * operand] + col * strides[2 * operand + 1];
}

// The elements that share a scale. An extent of 0 is the whole axis.
template <u64 HEIGHT, u64 WIDTH, class T>
struct Blocks {
    using Scale = T;
    static DEVICE u64 height(u64 rows) { return HEIGHT ? HEIGHT : rows; }
    static DEVICE u64 width(u64 cols) { return WIDTH ? WIDTH : cols; }
};
using tensor = Blocks<0, 0, f32>;
using row = Blocks<1, 0, f32>;
using block128 = Blocks<1, 128, f32>;
using mx = Blocks<1, 32, ue8m0>;

template <class B, class In, class Out, class F>
DEVICE void apply(const In *x, const typename B::Scale *scale, Out *out, MATRIX, F f) {
    EACH(i, 0, rows * cols) {
        const u64 r = i / cols, c = i % cols;
        const float factor = widen(scale[at(strides, SCALE, r / B::height(rows), c / B::width(cols))]);
        out[at(strides, OUT, r, c)] = to<Out>(f(widen(x[at(strides, X, r, c)]), factor));
    }
}

DEVICE float larger(float a, float b) { return a > b || a != a ? a : b; }

DEVICE void choose(float amax, float largest, f32 &scale) { scale = amax == 0 ? 1.0f : __fdiv_rn(amax, largest); }

// The rule of the OCP MX specification: the exponent of the amax, less that of the format's largest value.
DEVICE void choose(float amax, float largest, ue8m0 &scale) {
    const int exponent = int(__float_as_uint(amax) >> 23) - int(__float_as_uint(largest) >> 23);
    scale.bits = amax != amax ? 0xFF : max(exponent + 127, 0);
}

// A warp takes a block. Launch whole warps.
template <class B, class In, class Out>
DEVICE void dynamic(const In *x, typename B::Scale *scale, Out *out, MATRIX) {
    const u64 height = B::height(rows), across = (cols + B::width(cols) - 1) / B::width(cols);
    EACH(thread, 0, rows / height * across * warpSize) {
        const u64 block = thread / warpSize, lane = thread % warpSize;
        const u64 top = block / across * height, left = block % across * B::width(cols);
        const u64 width = min(B::width(cols), cols - left);
        const auto place = [&](int operand, u64 i) { return at(strides, operand, top + i / width, left + i % width); };
        float amax = 0;
#pragma unroll 1
        for (u64 i = lane; i < height * width; i += warpSize) amax = larger(amax, fabsf(widen(x[place(X, i)])));
        for (int other = warpSize / 2; other; other /= 2) amax = larger(amax, __shfl_xor_sync(~0u, amax, other));
        typename B::Scale chosen;
        choose(amax, widen(to<Out>(__uint_as_float(F32_INF))), chosen);
        if (lane == 0) scale[at(strides, SCALE, block / across, block % across)] = chosen;
#pragma unroll 1
        for (u64 i = lane; i < height * width; i += warpSize) {
            out[place(OUT, i)] = to<Out>(__fdiv_rn(widen(x[place(X, i)]), widen(chosen)));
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
