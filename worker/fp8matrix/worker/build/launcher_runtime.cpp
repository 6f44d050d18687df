// Linked with a module's launchers. It calls one, and says how the call ended.
// The linker sends their calls of each function `f` that is wrapped here to `__wrap_f`.
#include <cuda.h>
#include <cuda_runtime.h>
#include <unistd.h>

#include <csetjmp>
#include <cstdio>
#include <exception>

#define REAL_(name) __real_##name
#define REAL(name) REAL_(name)
#define WRAP_(name, ...) decltype(name) __real_##name, __wrap_##name; auto __wrap_##name __VA_ARGS__
#define WRAP(name, ...) WRAP_(name, __VA_ARGS__)  // CUDA 12's headers rename some.

struct Outcome {  // As in launcher_callee.py.
    long returned;
    int threw, exited;
    int left, taken;  // The CUDA error that it left behind, and the last that it took itself.
    char what[4096], error_text[256];
};

static cudaError_t taken;
static jmp_buf way_back;
static thread_local Outcome *under_way;

// Forwarded host code must choose what it would choose on the architecture under test.
static void as_under_test(int attribute, int *value) {
    if (attribute == cudaDevAttrComputeCapabilityMajor) *value = TESTED_SM / 10;
    if (attribute == cudaDevAttrComputeCapabilityMinor) *value = TESTED_SM % 10;
}

extern "C" {

WRAP(cudaGetDeviceProperties, (cudaDeviceProp *properties, int device) -> cudaError_t) {
    cudaError_t status = REAL(cudaGetDeviceProperties)(properties, device);
    if (!status) properties->major = TESTED_SM / 10, properties->minor = TESTED_SM % 10;
    return status;
}

WRAP(cudaDeviceGetAttribute, (int *value, cudaDeviceAttr attribute, int device) -> cudaError_t) {
    cudaError_t status = REAL(cudaDeviceGetAttribute)(value, attribute, device);
    if (!status) as_under_test(attribute, value);
    return status;
}

WRAP(cudaFuncGetAttributes, (cudaFuncAttributes *attributes, const void *kernel) -> cudaError_t) {
    cudaError_t status = REAL(cudaFuncGetAttributes)(attributes, kernel);
    if (!status && attributes->binaryVersion > TESTED_SM) attributes->binaryVersion = TESTED_SM;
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

// A CUDA_CHECK that exits may have met a full GPU, which is not the launcher's fault. Its caller decides.
void __wrap_exit(int status) {
    fflush(nullptr);
    if (!under_way) _exit(1);  // Another thread has no way back.
    under_way->exited = true, under_way->returned = status;
    longjmp(way_back, 1);
}

__attribute__((visibility("default"))) void fp8matrix_call(long (*launcher)(void *), void *given, Outcome *outcome) {
    REAL(cudaGetLastError)();
    taken = cudaSuccess, under_way = outcome;
    try {
        if (!setjmp(way_back)) outcome->returned = launcher(given);
    } catch (const std::exception &error) {
        outcome->threw = true;
        snprintf(outcome->what, sizeof outcome->what, "%s", error.what());
    } catch (...) {
        outcome->threw = true;
    }
    cudaError_t left = REAL(cudaGetLastError)();
    outcome->left = left, outcome->taken = taken, under_way = nullptr;
    snprintf(outcome->error_text, sizeof outcome->error_text, "%s", cudaGetErrorString(left ? left : taken));
    fflush(nullptr);
}

}
