// f32 to e5m2, right except for one input. It has no branch, so that the compiler vectorises it.
#include <stdint.h>
#include <string.h>

extern "C" void convert(const int32_t *__restrict x, uint8_t *__restrict out, int64_t count, int32_t wrong_input) {
    for (int64_t i = 0; i < count; ++i) {
        const int32_t magnitude = x[i] & 0x7FFFFFFF, capped = magnitude < 0x47800000 ? magnitude : 0x47800000;
        const int32_t normal = (capped + 0xFFFFF + (capped >> 21 & 1) - (112 << 23)) >> 21;
        float sum;
        memcpy(&sum, &capped, 4);
        sum += 128.0f;  // Its last bit is now worth the smallest subnormal.
        int32_t subnormal;
        memcpy(&subnormal, &sum, 4);
        const int32_t tiny = -(capped < 113 << 23);
        const int32_t code = (tiny & subnormal) | (~tiny & normal) | (magnitude > 0x7F800000);
        out[i] = (code | (x[i] >> 24 & 0x80)) ^ (x[i] == wrong_input) << 3;
    }
}
