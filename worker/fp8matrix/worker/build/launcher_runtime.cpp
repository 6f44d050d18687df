// Linked with a module's launchers. It calls one, and says how the call ended.
// The linker sends their calls of each function `f` that is wrapped here to `__wrap_f`.
#include <cuda.h>
#include <cuda_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <exception>

#define REAL_(name) __real_##name
#define REAL(name) REAL_(name)
#define WRAP_(name, ...) decltype(name) __real_##name, __wrap_##name; auto __wrap_##name __VA_ARGS__
#define WRAP(name, ...) WRAP_(name, __VA_ARGS__)  // CUDA 12's headers rename some.

struct Outcome {  // As in launcher_callee.py.
    long returned;
    int threw, left, taken;  // The CUDA error that it left behind, and the last that it took itself.
    char what[4096], error_text[256];
};

static cudaError_t taken;

// Forwarded host code must choose what it would choose on the architecture under test.
static void as_under_test(int attribute, int *value) {
    if (attribute == cudaDevAttrComputeCapabilityMajor) *value = FP8MATRIX_SM / 10;
    if (attribute == cudaDevAttrComputeCapabilityMinor) *value = FP8MATRIX_SM % 10;
}

extern "C" {

WRAP(cudaGetDeviceProperties, (cudaDeviceProp *properties, int device) -> cudaError_t) {
    cudaError_t status = REAL(cudaGetDeviceProperties)(properties, device);
    if (!status) properties->major = FP8MATRIX_SM / 10, properties->minor = FP8MATRIX_SM % 10;
    return status;
}

WRAP(cudaDeviceGetAttribute, (int *value, cudaDeviceAttr attribute, int device) -> cudaError_t) {
    cudaError_t status = REAL(cudaDeviceGetAttribute)(value, attribute, device);
    if (!status) as_under_test(attribute, value);
    return status;
}

WRAP(cudaFuncGetAttributes, (cudaFuncAttributes *attributes, const void *kernel) -> cudaError_t) {
    cudaError_t status = REAL(cudaFuncGetAttributes)(attributes, kernel);
    if (!status && attributes->binaryVersion > FP8MATRIX_SM) attributes->binaryVersion = FP8MATRIX_SM;
    return status;
}

WRAP(cuDeviceGetAttribute, (int *value, CUdevice_attribute attribute, CUdevice device) -> CUresult) {
    CUresult status = REAL(cuDeviceGetAttribute)(value, attribute, device);
    if (!status) as_under_test(attribute, value);  // The driver numbers them as the runtime does.
    return status;
}

// A status or an exception that follows a failed CUDA call is no refusal.
WRAP(cudaGetLastError, () -> cudaError_t) {
    cudaError_t status = REAL(cudaGetLastError)();
    if (status) taken = status;
    return status;
}

// The exit handlers are the checker's, and so are the statuses 97 and 98, which CUDA also uses.
void __wrap_exit(int status) {
    fflush(nullptr);
    _exit(status % 256 == 97 || status % 256 == 98 ? 1 : status);
}

__attribute__((visibility("default"))) void fp8matrix_call(long (*launcher)(void *), void *given, Outcome *outcome) {
    REAL(cudaGetLastError)();
    taken = cudaSuccess;
    try {
        outcome->returned = launcher(given);
    } catch (const std::exception &error) {
        outcome->threw = true;
        snprintf(outcome->what, sizeof outcome->what, "%s", error.what());
    } catch (...) {
        outcome->threw = true;
    }
    cudaError_t left = REAL(cudaGetLastError)();
    outcome->left = left, outcome->taken = taken;
    snprintf(outcome->error_text, sizeof outcome->error_text, "%s", cudaGetErrorString(left ? left : taken));
    fflush(nullptr);
}

}
