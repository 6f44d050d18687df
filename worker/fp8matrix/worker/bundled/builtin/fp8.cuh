// The five formats and their conversions: in hardware where it exists, in software elsewhere.
// Overflow and inf saturate. e8m0 rounds up and takes the magnitude.
#pragma once
#include <stdint.h>

#define DEVICE __device__ __forceinline__

enum class Specials { ieee, fn, fnuz };

template <int MANTISSA, int BIAS, Specials SPECIALS>
struct Fp8 {
    uint8_t bits;
};

// Each type is named by its token in the manifest, so that macros can paste kernel names.
using e4m3 = Fp8<3, 7, Specials::fn>;
using e5m2 = Fp8<2, 15, Specials::ieee>;
using e4m3uz = Fp8<3, 8, Specials::fnuz>;
using e5m2uz = Fp8<2, 16, Specials::fnuz>;
struct ue8m0 { uint8_t bits; };
struct f16 { uint16_t bits; };
struct bf16 { uint16_t bits; };
struct pred { uint8_t bits; };
using f32 = float;
using f64 = double;
using u8 = uint8_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using u32 = uint32_t;
using i64 = int64_t;
using u64 = uint64_t;

#define EACH_SIGNED(M, ...) M(e4m3, __VA_ARGS__) M(e5m2, __VA_ARGS__) M(e4m3uz, __VA_ARGS__) M(e5m2uz, __VA_ARGS__)
#define EACH_FP8(M, ...) EACH_SIGNED(M, __VA_ARGS__) M(ue8m0, __VA_ARGS__)

constexpr u32 F32_INF = 0x7F800000, F32_NAN = 0x7FFFFFFF;

// widen: to f32. Where f32 is too narrow the result is rounded to odd, which a later rounding to
// FP8 cannot tell from the exact value.

DEVICE float widen(f32 x) { return x; }
DEVICE float widen(u8 x) { return x; }
DEVICE float widen(i8 x) { return x; }
DEVICE float widen(i16 x) { return x; }
DEVICE float widen(pred x) { return x.bits; }
DEVICE float widen(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }

DEVICE float widen(f16 x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

template <class T>
DEVICE float to_odd(float truncated, T exact) {
    return __uint_as_float(__float_as_uint(truncated) | (T(truncated) != exact));
}

DEVICE float widen(f64 x) { return to_odd(__double2float_rz(x), x); }
DEVICE float widen(i32 x) { return to_odd(__int2float_rz(x), x); }
DEVICE float widen(u32 x) { return to_odd(__uint2float_rz(x), x); }
DEVICE float widen(i64 x) { return to_odd(__ll2float_rz(x), x); }

template <int MANTISSA, int BIAS, Specials SPECIALS>
DEVICE float widen(Fp8<MANTISSA, BIAS, SPECIALS> x) {
    const u32 magnitude = x.bits & 0x7F;
    // The fields go where f32 has them; the product corrects the bias and normalises subnormals.
    float wide = __uint_as_float(magnitude << (23 - MANTISSA)) * __uint_as_float((254 - BIAS) << 23);
    if (SPECIALS == Specials::ieee && magnitude >= 0x7C) wide = __uint_as_float(magnitude == 0x7C ? F32_INF : F32_NAN);
    if (SPECIALS == Specials::fn && magnitude == 0x7F) wide = __uint_as_float(F32_NAN);
    if (SPECIALS == Specials::fnuz && x.bits == 0x80) wide = __uint_as_float(F32_NAN);
    return __uint_as_float(__float_as_uint(wide) | u32(x.bits & 0x80) << 24);
}

DEVICE float widen(ue8m0 x) {
    return __uint_as_float(x.bits == 0xFF ? F32_NAN : x.bits ? u32(x.bits) << 23 : 1u << 22);
}

// narrow: from f32.

template <int MANTISSA, int BIAS, Specials SPECIALS>
DEVICE void narrow(float x, Fp8<MANTISSA, BIAS, SPECIALS> &out) {
    constexpr u32 DROPPED = 23 - MANTISSA;
    constexpr u32 MAX = SPECIALS == Specials::ieee ? 0x7B : SPECIALS == Specials::fn ? 0x7E : 0x7F;
    // In a sum with this number, the last bit of f32 is worth the smallest subnormal.
    constexpr u32 ALIGNER = (128 - BIAS + DROPPED) << 23;
    const u32 magnitude = __float_as_uint(x) & 0x7FFFFFFF, sign = __float_as_uint(x) >> 24 & 0x80;
    const u32 half = (1u << (DROPPED - 1)) - 1 + (magnitude >> DROPPED & 1);
    u32 code = min((magnitude + half - ((127 - BIAS) << 23)) >> DROPPED, MAX);
    if (magnitude < (128 - BIAS) << 23) code = __float_as_uint(__fadd_rn(fabsf(x), __uint_as_float(ALIGNER))) - ALIGNER;
    if (SPECIALS != Specials::fnuz || code) code |= sign;
    out.bits = magnitude > F32_INF ? MAX + (SPECIALS == Specials::ieee ? 4 : 1) : code;
}

DEVICE void narrow(float x, ue8m0 &out) {
#if defined(__CUDA_ARCH_FAMILY_SPECIFIC__) && __CUDA_ARCH__ >= 1000
    uint16_t pair;
    asm("cvt.rp.satfinite.ue8m0x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(fabsf(x)));
    out.bits = pair;
#else
    const u32 magnitude = __float_as_uint(x) & 0x7FFFFFFF;
    out.bits = magnitude > F32_INF ? 0xFF : magnitude <= 1u << 22 ? 0 : min((magnitude + 0x7FFFFF) >> 23, 0xFEu);
#endif
}

#if __CUDA_ARCH__ >= 890
#define IN_HARDWARE(T)                                                              \
    DEVICE void narrow(float x, T &out) {                                           \
        uint16_t pair;                                                              \
        asm("cvt.rn.satfinite." #T "x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(x));     \
        out.bits = pair;                                                            \
    }                                                                               \
    DEVICE float widen(T x) {                                                       \
        u32 pair;                                                                   \
        asm("cvt.rn.f16x2." #T "x2 %0, %1;" : "=r"(pair) : "h"(uint16_t(x.bits)));  \
        return widen(f16{uint16_t(pair)});                                          \
    }
IN_HARDWARE(e4m3)
IN_HARDWARE(e5m2)
#endif

DEVICE void narrow(float x, f32 &out) { out = x; }
DEVICE void narrow(float x, f64 &out) { out = x; }
DEVICE void narrow(float x, pred &out) { out.bits = x != 0.0f; }
DEVICE void narrow(float x, f16 &out) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(out.bits) : "f"(x)); }

DEVICE void narrow(float x, bf16 &out) {
    const u32 bits = __float_as_uint(x);
    out.bits = x != x ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// Integers saturate, and NaN gives zero.
DEVICE void narrow(float x, i32 &out) { out = __float2int_rz(x); }
DEVICE void narrow(float x, u32 &out) { out = __float2uint_rz(x); }
DEVICE void narrow(float x, i64 &out) { out = x != x ? 0 : __float2ll_rz(x); }
DEVICE void narrow(float x, u8 &out) { out = min(max(__float2int_rz(x), 0), 255); }
DEVICE void narrow(float x, i8 &out) { out = min(max(__float2int_rz(x), -128), 127); }
DEVICE void narrow(float x, i16 &out) { out = min(max(__float2int_rz(x), -32768), 32767); }

template <class T>
DEVICE T to(float x) {
    T out;
    narrow(x, out);
    return out;
}
