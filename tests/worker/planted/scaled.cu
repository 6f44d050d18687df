// Kernels for the scaled ops, each with a fault that a template argument turns on.
#include <cuda_fp8.h>

#define KERNEL extern "C" __global__ void

__device__ float widen(unsigned char code) {
    __nv_fp8_e4m3 x;
    x.__x = code;
    return float(x);
}

__device__ unsigned char narrow(float x) { return __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_E4M3); }

template <bool IGNORES_PITCH>
__device__ void quantize(const float *x, float scale, unsigned char *out, int rows, int cols, int pitch) {
    const long i = blockIdx.x * long(blockDim.x) + threadIdx.x;
    if (i < long(rows) * cols) out[i] = narrow(x[i / cols * (IGNORES_PITCH ? cols : pitch) + i % cols] * (1 / scale));
}

#define QUANTIZE(NAME, FAULT)                                                                     \
    KERNEL NAME(const float *x, float scale, unsigned char *out, int rows, int cols, int pitch) { \
        quantize<FAULT>(x, scale, out, rows, cols, pitch);                                        \
    }
QUANTIZE(by_value, false)
QUANTIZE(ignores_pitch, true)

template <bool HAS_FLOOR>
__device__ void per_row(const float *x, float *scale, unsigned char *out, int rows, int cols) {
    const long row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float amax = HAS_FLOOR ? 1e-10f : 0;
    for (int col = 0; col < cols; ++col) amax = fmaxf(amax, fabsf(x[row * cols + col]));
    scale[row] = amax / 448;
    for (int col = 0; col < cols; ++col) out[row * cols + col] = narrow(x[row * cols + col] / scale[row]);
}

KERNEL with_floor(const float *x, float *scale, unsigned char *out, int rows, int cols) {
    per_row<true>(x, scale, out, rows, cols);
}

KERNEL zero_gives_nan(const float *x, float *scale, unsigned char *out, int rows, int cols) {
    per_row<false>(x, scale, out, rows, cols);
}

KERNEL mx_by_shift(const unsigned char *x, const unsigned char *scale, float *out, int numel) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < numel) out[i] = widen(x[i]) * __uint_as_float(unsigned(scale[i / 32]) << 23);
}

// `b` is stored as (k, n).
template <bool SWAPS, int TILE>
__device__ void matmul(const unsigned char *a, const unsigned char *b, const float *scale_a,
                       const float *scale_b, float *out, int m, int n, int k) {
    const long col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= m || col >= n) return;
    float sum = 0;
    for (long i = 0; i < k / TILE * TILE; ++i) {
        if (a[row * k + i] | b[i * n + col]) sum += widen(a[row * k + i]) * widen(b[i * n + col]);
    }
    out[row * n + col] = sum * (SWAPS ? scale_b[row % n] * scale_a[col % m] : scale_a[row] * scale_b[col]);
}

#define MATMUL(NAME, SWAPS, TILE)                                                                           \
    KERNEL NAME(const unsigned char *a, const unsigned char *b, const float *scale_a, const float *scale_b, \
                float *out, int m, int n, int k) {                                                          \
        matmul<SWAPS, TILE>(a, b, scale_a, scale_b, out, m, n, k);                                          \
    }
MATMUL(right_matmul, false, 1)
MATMUL(swaps_scales, true, 1)
MATMUL(drops_last_tile, false, 32)
