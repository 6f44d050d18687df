// CUDA's own host conversions, over arrays.
#include <cuda_fp8.h>
#include <stdint.h>

#define EACH for (int64_t i = 0; i < count; ++i)

// `mode` is a __nv_fp8_interpretation_t for the signed formats, and a cudaRoundMode for e8m0.
#define NARROW(NAME, SOURCE, CALL, MODE)                                                           \
    extern "C" void NAME(const SOURCE *x, uint8_t *out, int64_t count, int saturate, int mode) {   \
        EACH out[i] = CALL(x[i], saturate ? __NV_SATFINITE : __NV_NOSAT, MODE(mode));              \
    }

NARROW(f16_to_fp8, __half_raw, __nv_cvt_halfraw_to_fp8, __nv_fp8_interpretation_t)
NARROW(bf16_to_fp8, __nv_bfloat16_raw, __nv_cvt_bfloat16raw_to_fp8, __nv_fp8_interpretation_t)
NARROW(f32_to_fp8, float, __nv_cvt_float_to_fp8, __nv_fp8_interpretation_t)
NARROW(f64_to_fp8, double, __nv_cvt_double_to_fp8, __nv_fp8_interpretation_t)
NARROW(bf16_to_e8m0, __nv_bfloat16_raw, __nv_cvt_bfloat16raw_to_e8m0, cudaRoundMode)
NARROW(f32_to_e8m0, float, __nv_cvt_float_to_e8m0, cudaRoundMode)
NARROW(f64_to_e8m0, double, __nv_cvt_double_to_e8m0, cudaRoundMode)

#define WIDEN(NAME, TYPE)                                                       \
    extern "C" void NAME##_to_f32(const TYPE *x, float *out, int64_t count) {   \
        EACH out[i] = float(x[i]);                                              \
    }

WIDEN(e4m3fn, __nv_fp8_e4m3)
WIDEN(e5m2, __nv_fp8_e5m2)
WIDEN(e8m0fnu, __nv_fp8_e8m0)
