// Launchers that copy bytes. They do that on the host, so that they can be called with no GPU.
#include <dlfcn.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

typedef unsigned char u8;
#define PARAMETERS const u8 *x, u8 *out, size_t n

__global__ void touch(u8 *out) { *out = 1; }

static void launch(u8 *out, size_t blocks) { touch<<<blocks, 1>>>(out); }
static void work(PARAMETERS) { memcpy(out, x, n), launch(out, 1); }

extern "C" void plain(PARAMETERS, cudaStream_t stream) { work(x, out, stream ? 0 : n); }
extern "C" void short_of_one(PARAMETERS) { work(x, out, n - (n > 0)); }

namespace lib {
template <class T, int extra>
cudaError_t copy(const T *x, T *out, long n) { return work((const u8 *)x, (u8 *)out, n + extra), cudaSuccess; }

void twin(const u8 *x, u8 *out, unsigned n, int) {}
bool twin(PARAMETERS) { return work(x, out, n), true; }

struct Span { char tag; const u8 *data; };
struct Job { short one; Span x; float half; u8 *out; int n; };
void by_value(Job job) { work(job.x.data, job.out, job.one == 1 && job.half == 0.5f && job.x.tag == 7 ? job.n : 0); }
void by_address(const Job *job) { by_value(*job); }

void listed(const u8 *x, u8 *out, const std::vector<long> &shape, const long *again, std::string mode, const char *c) {
    long n = mode == "fast" && !strcmp(c, "c");
    for (size_t axis = 0; axis < shape.size(); ++axis) n *= shape[axis] * (shape[axis] == again[axis]);
    work(x, out, n);
}
}  // namespace lib

void leaves_error(PARAMETERS) { memcpy(out, x, n), launch(out, n > 0); }
cudaError_t returns_error(PARAMETERS) { return leaves_error(x, out, n), cudaGetLastError(); }
void ignores_error(PARAMETERS) { launch(out, 0), cudaGetLastError(); }
void exits(PARAMETERS) {
    if (returns_error(x, out, n)) fprintf(stderr, "error: no blocks\n"), exit(98);
}
void aborts(PARAMETERS) {
    if (returns_error(x, out, n)) abort();
}

int refuses_odd(PARAMETERS) { return n % 2 ? -1 : (work(x, out, n), 0); }
int counts(PARAMETERS) { return work(x, out, n), 3; }
void throws_late(PARAMETERS) {
    if (work(x, out, n), n == 1) throw std::runtime_error("too late");
}

void needs_hopper(PARAMETERS) {
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    if (properties.major < 9) throw std::runtime_error("too old");
    work(x, out, n);
}

void wrong_on_ampere(PARAMETERS) {
    int major;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
    work(x, out, major == 8 ? 0 : n);
}

void asks_the_driver(PARAMETERS) { work(x, out, dlsym(RTLD_DEFAULT, "cuDeviceGetAttribute") ? 0 : n); }
