#include "map.cuh"

#define COPIES(T, ...)                                                                               \
    KERNEL copy_##T(const T *x, T *out, SHAPED) {                                                    \
        map(numel, rank, layout, out, [](T same) { return same; }, Operand<T>{x, 0});                \
    }                                                                                                \
    KERNEL rows_##T(const T *x, T *out, u64 rows, u64 cols, u64 x_pitch, u64 out_pitch) {            \
        EACH(i, 0, rows * cols) out[i / cols * out_pitch + i % cols] = x[i / cols * x_pitch + i % cols]; \
    }                                                                                                \
    KERNEL fill_##T(T value, T *out, SHAPED) {                                                       \
        if (layout) {                                                                                \
            EACH(i, 0, numel) out[strided_offset(i, rank, layout, 0)] = value;                       \
        } else {                                                                                     \
            map(numel, rank, layout, out, [=] { return value; });                                    \
        }                                                                                            \
    }                                                                                                \
    KERNEL concat_##T(const T *x, const T *y, T *out, u64 rows, u64 x_cols, u64 y_cols) {            \
        EACH(i, 0, rows * (x_cols + y_cols)) {                                                       \
            const u64 row = i / (x_cols + y_cols), col = i % (x_cols + y_cols);                      \
            out[i] = col < x_cols ? x[row * x_cols + col] : y[row * y_cols + col - x_cols];          \
        }                                                                                            \
    }

EACH_FP8(COPIES)
