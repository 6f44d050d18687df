"""The scaled ops as Triton's users write them. These functions are also printed as reproducers."""

import torch
import triton
import triton.language as tl


def extent(x, granularity):
    """The rows and columns that share a scale."""
    blocks = {"tensor": x.shape, "row": (1, x.shape[1]), "block128": (1, 128), "mx": (1, 32)}
    return blocks[granularity.removesuffix("_dynamic")]


def scale_bytes(scale):
    """Triton has no e8m0 type."""
    return scale if scale.dtype == torch.float32 else scale.view(torch.uint8)


@triton.jit
def scale_value(scale):
    if scale.dtype == tl.uint8:
        bits = tl.where(scale == 0, 1 << 22, scale.to(tl.int32) << 23)
        scale = tl.where(scale == 255, 0x7FC00000, bits).to(tl.float32, bitcast=True)
    return scale


@triton.jit
def largest(dtype: tl.constexpr):
    return 448.0 if dtype == tl.float8e4nv else 57344.0


@triton.jit
def quantize(x, scale, dtype: tl.constexpr):
    return tl.clamp(x.to(tl.float32) / scale, -largest(dtype), largest(dtype)).to(dtype)


@triton.jit
def dequantize(x, scale, dtype: tl.constexpr):
    return (x.to(tl.float32) * scale).to(dtype)


@triton.jit(do_not_specialize=["n", "cols", "pitch", "height", "width"])
def scaled_kernel(x, scale, out, n: tl.int64, cols, pitch, height, width, op: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * 512 + tl.arange(0, 512)
    row, col = i // cols, i % cols
    factor = scale_value(tl.load(scale + row // height * tl.cdiv(cols, width) + col // width, i < n))
    tl.store(out + i, op(tl.load(x + row * pitch + col, i < n), factor, out.dtype.element_ty), i < n)


def scaled(op):
    def call(x, scale, out, granularity):
        sizes = x.numel(), x.shape[1], x.stride(0), *extent(x, granularity)
        scaled_kernel[(triton.cdiv(x.numel(), 512),)](x, scale_bytes(scale), out, *sizes, op)

    return call


@triton.jit(do_not_specialize=["cols", "pitch", "height", "width"])
def dynamic_kernel(x, scale, out, cols, pitch, height, width):
    top, left = tl.program_id(0).to(tl.int64) * height, tl.program_id(1) * width
    width = tl.minimum(width, cols - left)
    x, out = x + top * pitch + left, out + top * cols + left
    amax = tl.zeros([256], tl.float32)
    for start in range(0, height * width, 256):
        i = start + tl.arange(0, 256)
        values = tl.load(x + i // width * pitch + i % width, i < height * width, 0.0)
        amax = tl.maximum(amax, tl.abs(values.to(tl.float32)))
    if scale.dtype.element_ty == tl.uint8:
        exponent = tl.max(amax).to(tl.int32, bitcast=True) >> 23
        chosen = tl.maximum(exponent - (8 if out.dtype.element_ty == tl.float8e4nv else 15), 0).to(tl.uint8)
    else:
        chosen = tl.maximum(tl.max(amax), 1e-10) / largest(out.dtype.element_ty)
    tl.store(scale + tl.program_id(0) * tl.num_programs(1) + tl.program_id(1), chosen)
    for start in range(0, height * width, 256):
        i = start + tl.arange(0, 256)
        values = tl.load(x + i // width * pitch + i % width, i < height * width)
        codes = quantize(values, scale_value(chosen), out.dtype.element_ty)
        tl.store(out + i // width * cols + i % width, codes, i < height * width)


def quantize_dynamic(x, out, scale, granularity):
    dynamic_kernel[tuple(scale.shape)](
        x, scale_bytes(scale), out, x.shape[1], x.stride(0), *extent(x, granularity)
    )


@triton.jit(do_not_specialize=["m", "n", "a_height", "b_height"])
def matmul_kernel(
    a, b, scale_a, scale_b, out, m, n, k, a_pitch, b_pitch, a_height, b_height, WIDTH: tl.constexpr
):
    """A scale covers `WIDTH` columns, or with 0 all of them."""
    rows = tl.program_id(0).to(tl.int64) * 128 + tl.arange(0, 128)
    cols = tl.program_id(1).to(tl.int64) * 32 + tl.arange(0, 32)
    across = tl.cdiv(k, WIDTH) if WIDTH else 1
    scale_a += (rows % m // a_height * across)[:, None]
    scale_b += (cols % n // b_height * across)[:, None]
    sums = tl.zeros([128, 32], tl.float32)
    for start in range(0, k, 128):
        ks = start + tl.arange(0, 128)
        left = tl.load(a + (rows % m * a_pitch)[:, None] + ks[None, :], ks[None, :] < k, 0.0)
        right = tl.load(b + (cols % n * b_pitch)[None, :] + ks[:, None], ks[:, None] < k, 0.0)
        if WIDTH == 32:
            blocks = start // 32 + tl.arange(0, 4)[None, :]
            of_a = tl.load(scale_a + blocks, blocks < across, 127)
            of_b = tl.load(scale_b + blocks, blocks < across, 127)
            a_format: tl.constexpr = "e4m3" if left.dtype == tl.float8e4nv else "e5m2"
            b_format: tl.constexpr = "e4m3" if right.dtype == tl.float8e4nv else "e5m2"
            sums = tl.dot_scaled(left, of_a, a_format, right, of_b, b_format, sums)
        elif WIDTH == 128:
            sums += tl.dot(left, right) * tl.load(scale_a + start // 128) * tl.load(scale_b + start // 128).T
        else:
            sums = tl.dot(left, right, sums)
    if WIDTH == 0:
        sums = sums * tl.load(scale_a) * tl.load(scale_b).T
    tl.store(out + rows[:, None] * n + cols[None, :], sums, (rows[:, None] < m) & (cols[None, :] < n))


def matmul(a, b, scale_a, scale_b, out, granularity):
    (m, k), n = a.shape, b.shape[0]
    heights = {"tensor": (m, n), "block128x128": (1, 128)}.get(granularity, (1, 1))
    width = {"tensor": 0, "row": 0, "mx": 32}.get(granularity, 128)
    operands = a, b, scale_bytes(scale_a), scale_bytes(scale_b), out
    grid = triton.cdiv(m, 128), triton.cdiv(n, 32)
    matmul_kernel[grid](
        *operands, m, n, k, a.stride(0), b.stride(0), *heights, width, num_warps=8, num_stages=1
    )
