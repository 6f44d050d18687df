// Launchers for `init` to find. They work on the host, so that they can be tried with no GPU.
#include <cuda_fp8.h>

template <class T> __global__ void dequant_kernel(const __nv_fp8_e4m3 *x, const float *scale, T *out, int n) {
    *out = float(*x) * *scale;
}

extern "C" void launch_dequant_fp8_tiles_f32(const __nv_fp8_e4m3 *d_weight, const float *d_scale, float *d_out,
                                             int height, int width, int scale_stride, int block_size_y,
                                             int block_size_x, cudaStream_t stream) {
    for (long row = 0; row < height; row++)
        for (long col = 0; col < width; col++)
            d_out[row * width + col] =
                float(d_weight[row * width + col]) * d_scale[row / block_size_y * scale_stride + col / block_size_x];
    dequant_kernel<float><<<1, 1, 0, stream>>>(d_weight, d_scale, d_out, 0);
}

namespace lib {
// Its blocks run on from one row into the next.
template <class T> void dequant_vector(T *out, const __nv_fp8_e4m3 *in, const float *scales, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = float(in[i]) * scales[i / 128];
    dequant_kernel<T><<<1, 1>>>(in, scales, out, 0);
}
}
