// Kernels with one fault each, and right kernels in several dialects and calling conventions.
#include <assert.h>
#include <cuda_fp8.h>
#include <stdint.h>

using u8 = uint8_t;
using u64 = uint64_t;

#define KERNEL extern "C" __global__ void
#define EACH(i, n) for (u64 i = blockIdx.x * u64(blockDim.x) + threadIdx.x; i < (n); i += gridDim.x * u64(blockDim.x))
#define CAST(NAME, EXPRESSION)                    \
    KERNEL NAME(const float *xs, u8 *out, u64 n) { \
        EACH(i, n) {                              \
            const float x = xs[i];                \
            const uint32_t bits = __float_as_uint(x); \
            (void)bits;                           \
            out[i] = EXPRESSION;                  \
        }                                         \
    }

__device__ u8 e4m3(float x) { return __nv_fp8_e4m3(x).__x; }
__device__ float widen(u8 code) { return __half2float(__nv_cvt_fp8_to_halfraw(code, __NV_E4M3)); }
// A tie has a clear last bit, so setting it moves only ties.
__device__ u8 ties_away(float x) { return isfinite(x) ? e4m3(__uint_as_float(__float_as_uint(x) | 1)) : e4m3(x); }

CAST(saturating, e4m3(x))
CAST(not_saturating, __nv_cvt_float_to_fp8(x, __NV_NOSAT, __NV_E4M3))
CAST(e5m2_to_inf, __nv_cvt_float_to_fp8(x, __NV_NOSAT, __NV_E5M2))
CAST(e8m0_down, __nv_cvt_float_to_e8m0(x, __NV_NOSAT, cudaRoundZero))

CAST(one_wrong, bits == 0x4049A5A5 ? 0x11 : e4m3(x))
// Each is wrong just beside the seams between the checker's blocks, which hold 4,096 outputs each.
CAST(odd_blocks, bits >> 23 == 0x80 && bits >> 12 & 1 ? 0x11 : e4m3(x))
CAST(block_starts, bits >> 23 == 0x80 && bits % 4096 == 0 ? 0x11 : e4m3(x))
CAST(block_ends, bits >> 23 == 0x80 && bits % 4096 == 4095 ? 0x11 : e4m3(x))
CAST(word_ends, bits >> 16 == 0x4000 && bits % 16 == 15 ? 0x11 : e4m3(x))
CAST(odd_lane_ties, i % 2 ? ties_away(x) : e4m3(x))
CAST(through_half, e4m3(__half2float(__float2half_rn(x))))
CAST(many_steps, bits >> 24 == 0x40 && bits % 4 == 3 ? 0x11 : e4m3(x))

KERNEL one_unwritten(const float *x, u8 *out, u64 n) {
    EACH(i, n) if (__float_as_uint(x[i]) != 0x4049A5A5) out[i] = e4m3(x[i]);
}

KERNEL signed_offsets(const u8 *x, u8 *out, u64 n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= 0 && i < n) out[i] = x[i];
}

KERNEL overrun(const u8 *x, u8 *out, u64 n) { EACH(i, n + 1) out[i] = x[i]; }

__device__ unsigned launches;
KERNEL wrong_once(const u8 *x, u8 *out, u64 n) {
    EACH(i, n) out[i] = x[i] ^ (i == 0 && atomicAdd(&launches, 1) == 0);
}

__device__ volatile int never;
KERNEL hangs(const u8 *x, u8 *out, u64 n) {
    while (n == 17 && !never) {}
    EACH(i, n) out[i] = x[i];
}

KERNEL traps(const u8 *x, u8 *out, u64 n) {
    if (n == 17) __trap();
    EACH(i, n) out[i] = x[i];
}

KERNEL asserts(const u8 *x, u8 *out, u64 n) {
    assert(n != 33 || threadIdx.x > 0);
    EACH(i, n) out[i] = x[i];
}

KERNEL by_words(const uint32_t *x, uint32_t *out, u64 n) { EACH(i, n / 4) out[i] = x[i]; }

KERNEL ignores_pitch(const u8 *x, u8 *out, uint32_t rows, uint32_t cols, uint32_t x_pitch, uint32_t out_pitch) {
    EACH(i, u64(rows) * cols) out[i / cols * out_pitch + i % cols] = x[i];
}

KERNEL matrix_copy(const u8 *x, u8 *out, u64 rows, u64 cols, u64 down, u64 across) {
    EACH(i, rows * cols) out[i] = x[i / cols * down + i % cols * across];
}

KERNEL pow_by_value(const u8 *x, float exponent, u8 *out, u64 n) { EACH(i, n) out[i] = e4m3(powf(widen(x[i]), exponent)); }

KERNEL negate_in_place(u8 *out, u64 n) { EACH(i, n) out[i] ^= 0x80; }

KERNEL __launch_bounds__(64) elu_of_one(const u8 *x, u8 *out, u64 n) {
    EACH(i, n) out[i] = widen(x[i]) > 0 ? x[i] : e4m3(expm1f(widen(x[i])));
}

KERNEL select_or_zero(const u8 *x, const int32_t *ids, u8 *out, u64 outer, u64 axis_len, u64 count, u64 inner) {
    EACH(i, outer * count * inner) {
        const int32_t id = ids[i / inner % count];
        out[i] = id == -1 ? 0 : x[(i / inner / count * axis_len + id) * inner + i % inner];
    }
}
