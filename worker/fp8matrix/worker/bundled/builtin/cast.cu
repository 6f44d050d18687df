#include "map.cuh"

#define CAST(SRC, DST)                                                  \
    KERNEL cast_##SRC##_##DST(const SRC *x, DST *out, SHAPED) {         \
        unary(x, out, numel, rank, layout, [](float wide) { return wide; }); \
    }

#define BOTH_WAYS(FP8, OTHER) CAST(FP8, OTHER) CAST(OTHER, FP8)

EACH_FP8(CAST, e4m3)
EACH_FP8(CAST, e5m2)
EACH_FP8(CAST, e4m3uz)
EACH_FP8(CAST, e5m2uz)
EACH_FP8(CAST, ue8m0)

EACH_FP8(BOTH_WAYS, f16)
EACH_FP8(BOTH_WAYS, bf16)
EACH_FP8(BOTH_WAYS, f32)
EACH_FP8(BOTH_WAYS, f64)
EACH_FP8(BOTH_WAYS, u8)
EACH_FP8(BOTH_WAYS, i8)
EACH_FP8(BOTH_WAYS, i16)
EACH_FP8(BOTH_WAYS, i32)
EACH_FP8(BOTH_WAYS, u32)
EACH_FP8(BOTH_WAYS, i64)
EACH_FP8(BOTH_WAYS, pred)
