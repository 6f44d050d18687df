// f32 has over twice the precision of any FP8 format, so computing there and narrowing rounds once.
#include "map.cuh"

static __device__ __noinline__ float power(float x, float y) { return powf(x, y); }

DEVICE float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

#define TWO(T, NAME, EXPRESSION) BINARY(T, T, NAME, to<T>(EXPRESSION))
#define ONE(T, NAME, EXPRESSION) UNARY(T, T, NAME, EXPRESSION)

EACH_SIGNED(TWO, add, x + y)
EACH_SIGNED(TWO, sub, x - y)
EACH_SIGNED(TWO, mul, x * y)
EACH_SIGNED(TWO, div, x / y)
EACH_SIGNED(TWO, pow, power(x, y))

EACH_SIGNED(ONE, neg, -x)
EACH_SIGNED(ONE, abs, fabsf(x))
EACH_SIGNED(ONE, sign, x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : x)
EACH_SIGNED(ONE, sqr, x * x)
EACH_SIGNED(ONE, sqrt, sqrtf(x))
EACH_SIGNED(ONE, recip, 1.0f / x)
EACH_SIGNED(ONE, ceil, ceilf(x))
EACH_SIGNED(ONE, floor, floorf(x))
EACH_SIGNED(ONE, round, rintf(x))
EACH_SIGNED(ONE, exp, expf(x))
EACH_SIGNED(ONE, log, logf(x))
EACH_SIGNED(ONE, sin, sinf(x))
EACH_SIGNED(ONE, cos, cosf(x))
EACH_SIGNED(ONE, tanh, tanhf(x))
EACH_SIGNED(ONE, erf, erff(x))
EACH_SIGNED(ONE, normcdf, normcdff(x))
EACH_SIGNED(ONE, sigmoid, sigmoid(x))
EACH_SIGNED(ONE, silu, x * sigmoid(x))
EACH_SIGNED(ONE, relu, x < 0.0f ? 0.0f : x)
EACH_SIGNED(ONE, gelu_tanh, x * sigmoid(1.5957691216f * (x + 0.044715f * x * x * x)))
EACH_SIGNED(ONE, gelu_erf, x * normcdff(x))

#define WITH_SCALARS(T, ...)                                                                                    \
    KERNEL affine_##T(const T *xs, T *out, T mul, T add, SHAPED) {                                              \
        unary(xs, out, numel, rank, layout, [=](float x) { return fmaf(x, widen(mul), widen(add)); });          \
    }                                                                                                           \
    KERNEL elu_##T(const T *xs, T *out, T alpha, SHAPED) {                                                      \
        unary(xs, out, numel, rank, layout, [=](float x) { return x > 0.0f ? x : widen(alpha) * expm1f(x); });  \
    }

EACH_SIGNED(WITH_SCALARS)
