// Enough of CUDA to run a simple kernel on the host, a thread at a time. A warp has one thread.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <cuda_fp8.h>

#undef __global__
#undef __device__
#undef __shared__
#define __global__
#define __device__
#define __shared__
#define __noinline__

using std::max;
using std::min;

extern "C" {
struct { unsigned x, y, z; } gridDim, blockDim, blockIdx, threadIdx;
}
constexpr int warpSize = 1;

template <class To, class From>
To as(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

inline float __uint_as_float(unsigned x) { return as<float>(x); }
inline unsigned __float_as_uint(float x) { return as<unsigned>(x); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fdiv_rn(float a, float b) { return a / b; }

// What the scaled kernels never reach.
void __syncthreads();
float __shfl_xor_sync(unsigned, float, int);
float __double2float_rz(double), __int2float_rz(int), __uint2float_rz(unsigned), __ll2float_rz(long);
int __float2int_rz(float);
unsigned __float2uint_rz(float);
long __float2ll_rz(float);

// Calls a kernel with up to 8 integers or pointers and one float, which travel in registers of their own.
using Any = void (*)(long, long, long, long, long, long, long, long, float);
extern "C" void launch(Any kernel, const unsigned *grid, const unsigned *block, const long *a, float f) {
    gridDim = {grid[0], grid[1], 1};
    blockDim = {block[0], block[1], 1};
    for (unsigned y = 0; y < grid[1] * block[1]; ++y) {
        for (unsigned x = 0; x < grid[0] * block[0]; ++x) {
            blockIdx = {x / block[0], y / block[1], 0};
            threadIdx = {x % block[0], y % block[1], 0};
            kernel(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], f);
        }
    }
}
