// Launchers whose builds alone say something.
typedef unsigned char u8;
#define PARAMETERS const u8 *x, u8 *out, unsigned long n

namespace {
template <int step>
__global__ void newer(PARAMETERS) {
#if __CUDA_ARCH__ >= 890  // guard
    out[n * step] = x[n];
#endif
}
}  // namespace

static __global__ void anywhere(PARAMETERS) { out[n] = x[n]; }
__global__ void hollow(PARAMETERS) {}
extern "C" __global__ void copy_e5m2(PARAMETERS) { out[n] = x[n]; }

template <int step>
void guarded(PARAMETERS) {
    static_assert(step > 0, "a step");  // assertion
    newer<step><<<1, 1>>>(x, out, n);
}

void dispatches(PARAMETERS) {
    int major;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
    major >= 9 ? guarded<1>(x, out, n) : anywhere<<<1, 1>>>(x, out, n);
}

void does_nothing(PARAMETERS) { hollow<<<1, 1>>>(x, out, n); }

void never_launches(PARAMETERS) {
#if __CUDA_ARCH__ >= 890  // The host's compiler never has it.
    anywhere<<<1, 1>>>(x, out, n);
#endif
}

void in_other(PARAMETERS);
void nowhere(PARAMETERS);
void through_other(PARAMETERS) { in_other(x, out, n); }
void through_nothing(PARAMETERS) { nowhere(x, out, n); }

extern "C" void launch_fp8_e4m3(const u8 *x, u8 *out, int n, cudaStream_t stream) {
    anywhere<<<1, 1, 0, stream>>>(x, out, n);
}
