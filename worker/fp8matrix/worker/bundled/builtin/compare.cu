#include "map.cuh"

#define PREDICATE(T, NAME, OPERATOR) BINARY(T, u8, NAME, x OPERATOR y)

EACH_FP8(PREDICATE, eq, ==)
EACH_FP8(PREDICATE, ne, !=)
EACH_FP8(PREDICATE, lt, <)
EACH_FP8(PREDICATE, le, <=)
EACH_FP8(PREDICATE, gt, >)
EACH_FP8(PREDICATE, ge, >=)
EACH_FP8(UNARY, pred, isnan, float(x != x))

// NaN propagates, and -0 is below +0.
#define EXTREMES(T, ...)                                                          \
    BINARY(T, T, maximum, x > y || x != x || (x == y && a.bits < b.bits) ? a : b) \
    BINARY(T, T, minimum, x < y || x != x || (x == y && a.bits > b.bits) ? a : b)

EACH_FP8(EXTREMES)

#define WHERE(T, TOKEN, CONDITION)                                                                    \
    KERNEL where_##TOKEN##_##T(const CONDITION *ids, const u8 *x, const u8 *y, u8 *out, SHAPED) {     \
        map(numel, rank, layout, out, [](CONDITION condition, u8 a, u8 b) { return condition ? a : b; }, \
            Operand<CONDITION>{ids, 0}, Operand<u8>{x, 1}, Operand<u8>{y, 2});                        \
    }

EACH_FP8(WHERE, pred, u8)
EACH_FP8(WHERE, u8, u8)
EACH_FP8(WHERE, i16, i16)
EACH_FP8(WHERE, i32, i32)
EACH_FP8(WHERE, u32, u32)
EACH_FP8(WHERE, i64, i64)
