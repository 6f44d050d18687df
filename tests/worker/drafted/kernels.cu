// Kernels whose launch `init` must find: a block for each row, and a thread for each element.
#include <cuda_fp8.h>

extern "C" __global__ void dequant_per_row(float *y, const __nv_fp8_e4m3 *q, const float *s, long rows, long cols) {
    for (long col = threadIdx.x; col < cols; col += blockDim.x)
        y[blockIdx.x * cols + col] = float(q[blockIdx.x * cols + col]) * s[blockIdx.x];
}

extern "C" __global__ void dequant_per_tensor(const __nv_fp8_e4m3 *q, float scale, float *y, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = float(q[i]) * scale;
}
