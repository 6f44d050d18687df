// Which elements share a scale, and the scale that their amax gives them.
#pragma once
#include "map.cuh"

// `strides` holds the row and column strides of `x`, `scale` and `out`.
#define MATRIX u64 rows, u64 cols, const u64 *strides

enum { X, SCALE, OUT };
constexpr u32 WARP = 32;

DEVICE u64 at(const u64 *strides, int operand, u64 row, u64 col) {
    return row * strides[2 * operand] + col * strides[2 * operand + 1];
}

// The elements that share a scale. An extent of 0 is the whole axis.
template <u64 ROWS, u64 COLUMNS, class T>
struct Blocks {
    using Scale = T;
    static constexpr u64 HEIGHT = ROWS, WIDTH = COLUMNS;
};
using tensor = Blocks<0, 0, f32>;
using row = Blocks<1, 0, f32>;
using block128 = Blocks<1, 128, f32>;
using mx = Blocks<1, 32, ue8m0>;
using column = Blocks<0, 1, f32>;
using block64 = Blocks<1, 64, f32>;
using block32 = Blocks<1, 32, f32>;
using block128x128 = Blocks<128, 128, f32>;

DEVICE float larger(float a, float b) { return a > b || a != a ? a : b; }

DEVICE void choose(float amax, float largest, f32 &scale) { scale = amax == 0 ? 1.0f : __fdiv_rn(amax, largest); }

// The rule of the OCP MX specification: the exponent of the amax, less that of the format's largest value.
DEVICE void choose(float amax, float largest, ue8m0 &scale) {
    const int exponent = int(__float_as_uint(amax) >> 23) - int(__float_as_uint(largest) >> 23);
    scale.bits = amax != amax ? 0xFF : max(exponent + 127, 0);
}
