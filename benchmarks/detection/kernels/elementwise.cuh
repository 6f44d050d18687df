// Casts, comparisons and the index ops, which see each operand as one row, and a copy of rows.
#pragma once
#include "common.cuh"

#define EACH(i, count) \
    for (i64 i = i64(blockIdx.x) * THREADS + threadIdx.x; i < (count); i += i64(gridDim.x) * THREADS)

template <Fault F, int N, Mode, class X, class Y>
DEVICE void cast(Matrix<const X> x, Matrix<Y> out) {
    const i64 count = cols_reached<F, N>(out.cols);
    EACH(i, count) {
        if constexpr (FAULT(vector_load_overrun)) x.touch(i / N * N + N - 1);
        narrow<F>(widen<F>(source<F>(x, 0, i)), destination<F>(out, 0, i));
    }
}

template <Fault F, int N, Mode OP, class T>
DEVICE void compare(Matrix<const T> x, Matrix<const T> y, Matrix<u8> out) {
    EACH(i, out.cols) {
        f32 a = widen<F>(x[i]), b = widen<F>(y[i]);
        if (FAULT(compares_bytes)) a = (signed char)x[i].bits, b = (signed char)y[i].bits;
        out[i] = OP == Mode::eq ? a == b : OP == Mode::ne ? a != b : a < b;
    }
}

template <Fault F, int N, Mode, class T>
DEVICE void copy_rows(Matrix<const T> x, Matrix<T> out) {
    const i64 cols = cols_reached<F, N>(out.cols), count = rows_reached<F, N>(out.rows) * cols;
    EACH(i, count) destination<F>(out, i / cols, i % cols) = source<F>(x, i / cols, i % cols);
}

// The indexed operand is (outer, axis_len, inner), and the other is (outer, count, inner).
// An index of -1 is padding: it reads as zero, and writes nothing.
template <Fault F, int N, Mode OP, class T, class I>
DEVICE void indexed(Matrix<const T> x, Matrix<const I> ids, Matrix<T> out, i64 outer, i64 axis_len, i64 count,
                    i64 inner) {
    const auto move = [&](i64 before, i64 j, i64 after) {
        if (j >= rows_reached<F, N>(count) || after >= cols_reached<F, N>(inner)) return;
        const i64 i = (before * count + j) * inner + after;
        const i64 which = OP == Mode::gather || OP == Mode::scatter ? i : j;
        if (FAULT(next_index_prefetched)) ids.touch(which + 1);
        const i64 id = FAULT(index_u16) && ids[which] >= 0 ? ids[which] & 0xFFFF : ids[which];
        const i64 slot = (before * (FAULT(outer_stride_of_other_operand) ? count : axis_len) + id) * inner + after;
        if (OP == Mode::select || OP == Mode::gather) {
            if (FAULT(padding_read_then_masked)) x.touch(slot);
            T value = id < 0 ? T{0} : source<F>(x, 0, slot);
            if (FAULT(moved_through_f32)) narrow<F>(widen<F>(value), value);
            destination<F>(out, 0, i) = value;
        } else if (id >= 0 || FAULT(padding_written)) {
            T &target = destination<F>(out, 0, slot);
            if (OP == Mode::scatter) target = source<F>(x, 0, i);
            else narrow<F>(widen<F>(target) + widen<F>(source<F>(x, 0, i)), target);
        }
    };
    if (OP == Mode::add && !FAULT(adds_without_atomics)) {
        // One thread owns each line along the axis, so duplicate indices need no atomics.
        EACH(line, outer * inner) for (i64 j = 0; j < count; ++j) move(line / inner, j, line % inner);
    } else {
        EACH(i, outer * count * inner) move(i / inner / count, i / inner % count, i % inner);
    }
}
