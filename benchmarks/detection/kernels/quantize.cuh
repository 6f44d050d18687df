// Quantize and dequantize: under given scales, with a scale for each row, and with one for each block.
#pragma once
#include "common.cuh"

template <Fault F>
DEVICE f32 quotient(f32 x, f32 scale) {
    if (FAULT(scale_inverted)) return x * scale;
    if (FAULT(reciprocal_in_bf16)) return x * as_bf16(1 / scale);
    if (scale == 0 && !FAULT(zero_block_divides)) return 0;
    return FAULT(reciprocal_overflows) ? x * (1 / scale) : x / scale;
}

// A warp takes 1,024 columns of a row. It quantizes if the output is FP8, and otherwise dequantizes.
template <Fault F, int N, Mode G, class X, class S, class Y>
DEVICE void rescale(Matrix<const X> x, Matrix<const S> scales, Matrix<Y> out) {
    const i64 cols = cols_reached<F, N>(x.cols), chunks = tiles(cols, 1024);
    const i64 count = rows_reached<F, N>(x.rows) * chunks;
    for (i64 item = i64(blockIdx.x) * WARPS + threadIdx.x / 32; item < count; item += i64(gridDim.x) * WARPS) {
        const i64 r = item / chunks, first = item % chunks * 1024, end = least(first + 1024, cols);
        if (FAULT(chunk_of_scales_unmasked)) scales.touch(r * scales.pitch + block_of<G>(first + 1023));
        for (i64 c = first + threadIdx.x % 32; c < end; c += 32) {
            i64 block = block_of<G>(c);
            if (FAULT(short_block_takes_previous_scale) && block && block == block_of<G>(x.cols)) --block;
            if (FAULT(load_aligned_down)) x.touch(r * x.pitch + c - i64((size_t)&x(r, c) % 16 / sizeof(X)));
            f32 scale = widen<F>(scale_at<F>(scales, G == Mode::tensor ? 0 : r, block));
            if (FAULT(scale_in_f16)) scale = as_f16(scale);
            const f32 v = widen<F>(source<F>(x, r, c));
            const f32 result = sizeof(Y) == 1 ? quotient<F>(v, scale) : FAULT(scale_inverted) ? v / scale : v * scale;
            narrow<F>(result, destination<F>(out, r, c));
        }
    }
}

// Each makes a block's scale from its amax, and returns what the elements are divided by.
template <Fault F, class Y>
DEVICE f32 choose_scale(f32 amax, f32 &written) {
    if (FAULT(amax_in_f16)) amax = as_f16(amax);
    if (FAULT(amax_at_least_one)) amax = fmaxf(amax, 1);
    if (FAULT(amax_at_most_1200)) amax = fminf(amax, 1200);
    f32 scale = amax / (FAULT(largest_is_240) ? 240.0f : FAULT(largest_is_448) ? 448.0f : Y::largest);
    if (FAULT(scale_in_bf16)) scale = as_bf16(scale);
    if (!FAULT(zero_block_divides) && !FAULT(reciprocal_overflows)) scale = fmaxf(scale, 0x1p-126f);
    written = FAULT(inverse_written) ? 1 / scale : scale;
    if (FAULT(scale_rounded_after_use)) written = exp2f(ceilf(log2f(scale)));
    return scale;
}

template <Fault F, class Y>
DEVICE f32 choose_scale(f32 amax, e8m0fnu &written) {
    const int exponent = FAULT(exponent_from_log2f) && amax > 0 ? int(floorf(log2f(amax))) : exponent_of(amax);
    const int byte = exponent - (FAULT(emax_is_8) ? 8 : Y::emax) + 127;
    written.bits = byte < 0 && !(FAULT(tiny_exponent_wraps) && amax > 0) ? 0 : byte;
    return widen<F>(written);
}

template <Fault F>
DEVICE f32 warp_max(f32 v) {
    if (FAULT(last_lane_lost) && threadIdx.x % 32 == 31) v = 0;
    for (int lanes = FAULT(half_warp_reduced) ? 8 : 16; lanes; lanes /= 2)
        v = fmaxf(v, __shfl_xor_sync(0xFFFFFFFF, v, lanes));
    return __shfl_sync(0xFFFFFFFF, v, 0);
}

template <Fault F>
DEVICE f32 larger(f32 amax, f32 v) { return fmaxf(amax, FAULT(amax_without_abs) ? v : fabsf(v)); }

// Whether a row's amax takes this column into account.
template <Fault F, int N>
DEVICE bool is_reduced(i64 c, i64 cols) {
    if (FAULT(amax_of_first_pass)) return c < N;
    if constexpr (FAULT(amax_skips_tail)) return c < cols / N * N;
    if constexpr (FAULT(amax_skips_short_last_pass)) return cols < N || c < cols / N * N;
    if (FAULT(amax_skips_warp_32)) return c / 8 % 1024 < 992;  // As 1,024 threads with 8 elements each would.
    return true;
}

// A block of threads takes a row.
template <Fault F, int N, Mode, class X, class Y>
DEVICE void quantize_rows(Matrix<const X> x, Matrix<f32> scales, Matrix<Y> out) {
    __shared__ f32 of_warp[WARPS];
    const i64 rows = rows_reached<F, N>(x.rows), cols = cols_reached<F, N>(x.cols);
    const i64 step = FAULT(rows_on_grid_y) ? gridDim.y : gridDim.x;
    f32 amax = 0;
    for (i64 r = FAULT(rows_on_grid_y) ? blockIdx.y : blockIdx.x; r < rows; r += step) {
        if (!FAULT(amax_kept_between_rows)) amax = 0;
        for (i64 c = threadIdx.x; c < cols; c += THREADS) {
            if (FAULT(next_pass_prefetched)) x.touch(r * x.pitch + c + THREADS);
            if (is_reduced<F, N>(c, cols)) amax = larger<F>(amax, widen<F>(source<F>(x, r, c)));
        }
        amax = warp_max<F>(amax);
        if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = amax;
        if (!FAULT(no_barrier_before_block_max)) __syncthreads();
        amax = 0;
        for (int w = 0; w < WARPS - FAULT(last_warp_lost); ++w) amax = fmaxf(amax, of_warp[w]);
        __syncthreads();

        f32 written;
        const f32 scale = choose_scale<F, Y>(amax, written);
        if (threadIdx.x == 0) scale_at<F>(scales, r, 0) = written;
        for (i64 c = threadIdx.x; c < cols; c += THREADS) {
            i64 from = c;
            if constexpr (FAULT(staged_row_wraps)) from = c % N;
            narrow<F>(quotient<F>(widen<F>(source<F>(x, r, from)), scale), destination<F>(out, r, c));
        }
    }
}

// A warp takes a block of 128 or 32 elements.
template <Fault F, int N, Mode G, class X, class S, class Y>
DEVICE void quantize_blocks(Matrix<const X> x, Matrix<S> scales, Matrix<Y> out) {
    constexpr int WIDTH = G == Mode::mx ? 32 : 128;
    const int lane = threadIdx.x % 32;
    const i64 cols = cols_reached<F, N>(x.cols), blocks = tiles(cols, WIDTH);
    const i64 count = rows_reached<F, N>(x.rows) * blocks;
    for (i64 item = i64(blockIdx.x) * WARPS + threadIdx.x / 32; item < count; item += i64(gridDim.x) * WARPS) {
        const i64 r = item / blocks, block = item % blocks, first = block * WIDTH + lane;
        f32 v[WIDTH / 32], amax = 0;
        for (int j = 0; j < WIDTH / 32; ++j) {
            const i64 c = first + 32 * j;
            if (FAULT(short_block_read_then_masked)) x.touch(r * x.pitch + c);
            const bool loads = c < cols || (FAULT(amax_runs_into_next_row) && r + 1 < x.rows && c < 2 * cols);
            v[j] = loads ? widen<F>(source<F>(x, r, c)) : 0;
            amax = larger<F>(amax, v[j]);
        }
        S written;
        f32 scale = choose_scale<F, Y>(warp_max<F>(amax), written);
        if (FAULT(warps_share_one_scale)) {
            __shared__ volatile f32 shared;
            if (lane == 0) shared = scale;
            __syncwarp();
            scale = shared;
        }
        if (lane == 0) scale_at<F>(scales, r, block) = written;
        if (FAULT(scale_padding_cleared) && item == count - 1 && lane && lane <= (-count & 3))
            scales[r * scales.pitch + block + lane] = S{};
        for (int j = 0; j < WIDTH / 32; ++j)
            if (first + 32 * j < cols) narrow<F>(quotient<F>(v[j], scale), destination<F>(out, r, first + 32 * j));
    }
}
