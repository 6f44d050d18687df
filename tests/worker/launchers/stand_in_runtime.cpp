// Stands in for the CUDA runtime of a machine with one H100. It checks a launch's grid, and runs nothing.
#include <cuda_runtime_api.h>

static cudaError_t last;
static dim3 pushed;

extern "C" {
void **__cudaRegisterFatBinary(void *) { return nullptr; }
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
void __cudaRegisterFunction() {}
void __cudaRegisterVar() {}
char __cudaInitModule(void **) { return 0; }
int __cudaGetKernel() { return 0; }
int __cudaPushCallConfiguration(dim3 grid) { return pushed = grid, 0; }
int __cudaPopCallConfiguration(dim3 *grid) { return *grid = pushed, 0; }
int __cudaLaunchKernel(void *, dim3 grid) { return grid.x ? cudaSuccess : last = cudaErrorInvalidValue; }

cudaError_t cudaGetLastError() {
    cudaError_t status = last;
    return last = cudaSuccess, status;
}

const char *cudaGetErrorString(cudaError_t status) { return status ? "invalid argument" : "no error"; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
    return properties->major = 9, properties->minor = 0, cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
    return *value = attribute == cudaDevAttrComputeCapabilityMajor ? 9 : 0, cudaSuccess;
}
}
