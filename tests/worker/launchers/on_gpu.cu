// Launchers that really launch, and a kernel that takes a struct.
#include <cstdio>
#include <cstdlib>

typedef unsigned char u8;
#define PARAMETERS const u8 *x, u8 *out, size_t n

__global__ void copy(PARAMETERS, u8 flip) {
    for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < n; i += gridDim.x * (size_t)blockDim.x)
        out[i] = x[i] ^ flip;
}

static void launch(PARAMETERS, cudaStream_t stream = 0, u8 flip = 0) {
    copy<<<(n + 255) / 256, 256, 0, stream>>>(x, out, n, flip);
}

extern "C" cudaError_t right(PARAMETERS, cudaStream_t stream) {
    if (n) launch(x, out, n, stream);
    return cudaGetLastError();
}

void unchecked(PARAMETERS) { launch(x, out, n); }

void exits(PARAMETERS) {
    launch(x, out, n);
    if (cudaError_t error = cudaGetLastError()) fprintf(stderr, "error: %s\n", cudaGetErrorString(error)), exit(error);
}

void faults(PARAMETERS) { right(nullptr, out, n, 0); }

void flips_before_ada(PARAMETERS) {
    int device;
    cudaDeviceProp properties;
    cudaGetDevice(&device);
    cudaGetDeviceProperties(&properties, device);
    if (n) launch(x, out, n, 0, properties.major * 10 + properties.minor < 89);
}

struct Job { short flip; const u8 *x; u8 *out; int n; };

extern "C" __global__ void in_one_block(Job job) {
    if (threadIdx.x < job.n) job.out[threadIdx.x] = job.x[threadIdx.x] ^ job.flip;
}
