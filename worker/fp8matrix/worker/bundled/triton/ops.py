"""Each op as Triton's users write it. These functions are also printed as reproducers."""

import math

import triton
import triton.language as tl
from triton.language.extra import libdevice


def grid(n):
    return (triton.cdiv(n, 1024),)


@triton.jit
def block(n):
    i = tl.program_id(0).to(tl.int64) * 1024 + tl.arange(0, 1024)
    return i, i < n


@triton.jit
def cast_kernel(x, out, n: tl.int64):
    i, mask = block(n)
    tl.store(out + i, tl.load(x + i, mask).to(out.dtype.element_ty), mask)


def cast(x, out):
    cast_kernel[grid(x.numel())](x, out, x.numel())


@triton.jit
def unary_kernel(x, out, n: tl.int64, op: tl.constexpr):
    i, mask = block(n)
    tl.store(out + i, op(tl.load(x + i, mask)), mask)


def unary(op):
    def call(x, out):
        unary_kernel[grid(x.numel())](x, out, x.numel(), op)

    return call


@triton.jit
def binary_kernel(x, y, out, n: tl.int64, op: tl.constexpr):
    i, mask = block(n)
    tl.store(out + i, op(tl.load(x + i, mask), tl.load(y + i, mask)), mask)


def binary(op):
    def call(x, y, out):
        binary_kernel[grid(x.numel())](x, y, out, x.numel(), op)

    return call


@triton.jit
def where_kernel(ids, x, y, out, n: tl.int64):
    i, mask = block(n)
    tl.store(out + i, tl.where(tl.load(ids + i, mask) != 0, tl.load(x + i, mask), tl.load(y + i, mask)), mask)


def compare_where(ids, x, y, out):
    where_kernel[grid(x.numel())](ids, x, y, out, x.numel())


@triton.jit
def affine_kernel(x, mul, add, out, n: tl.int64):
    i, mask = block(n)
    tl.store(out + i, tl.load(x + i, mask) * mul + add, mask)


def arith_affine(x, mul, add, out):
    affine_kernel[grid(x.numel())](x, mul, add, out, x.numel())


@triton.jit(do_not_specialize=["cols", "pitch", "step"])
def fill_kernel(value, out, n: tl.int64, cols: tl.int64, pitch: tl.int64, step: tl.int64):
    i, mask = block(n)
    tl.store(out + i // cols * pitch + i % cols * step, tl.load(value), mask)


def copy_fill(value, out):
    fill_kernel[grid(out.numel())](value, out, out.numel(), out.shape[-1], out.stride(0), out.stride(-1))


@triton.jit(do_not_specialize=["n", "cols", "x_pitch", "x_step", "out_pitch"])
def matrix_kernel(
    x, out, n: tl.int64, cols: tl.int64, x_pitch: tl.int64, x_step: tl.int64, out_pitch: tl.int64
):
    i, mask = block(n)
    row, col = i // cols, i % cols
    tl.store(out + row * out_pitch + col, tl.load(x + row * x_pitch + col * x_step, mask), mask)


def copy_matrix(x, out):
    matrix_kernel[grid(x.numel())](x, out, x.numel(), x.shape[-1], x.stride(0), x.stride(-1), out.stride(0))


@triton.jit(do_not_specialize=["n", "x_cols", "y_cols"])
def concat_kernel(x, y, out, n: tl.int64, x_cols: tl.int64, y_cols: tl.int64):
    i, mask = block(n)
    row, col = i // (x_cols + y_cols), i % (x_cols + y_cols)
    source = tl.where(col < x_cols, x + row * x_cols + col, y + row * y_cols + col - x_cols)
    tl.store(out + i, tl.load(source, mask), mask)


def copy_concat(x, y, out):
    concat_kernel[grid(out.numel())](x, y, out, out.numel(), x.shape[-1], y.shape[-1])


@triton.jit(do_not_specialize=["n", "axis_len", "count", "inner"])
def indexed_kernel(
    x,
    ids,
    out,
    n: tl.int64,
    axis_len: tl.int64,
    count: tl.int64,
    inner: tl.int64,
    per_element: tl.constexpr,
    op: tl.constexpr,
):
    """`near` is an element of the unindexed operand, and `far` its place in the indexed one."""
    near, mask = block(n)
    index = tl.load(ids + (near if per_element else near // inner % count), mask)
    op(x, out, near, (near // inner // count * axis_len + index) * inner + near % inner, mask)


def indexed(op):
    def call(x, ids, axis, out):
        small, large = (out, x) if op.__name__.endswith(("select", "gather")) else (x, out)
        sizes = large.shape[axis], small.shape[axis], math.prod(x.shape[axis + 1 :])
        per_element = not op.__name__.endswith(("select", "index_add"))
        indexed_kernel[grid(small.numel())](x, ids, out, small.numel(), *sizes, per_element, op)

    return call


@triton.jit
def compare_eq(x, y):
    return x == y


@triton.jit
def compare_ne(x, y):
    return x != y


@triton.jit
def compare_lt(x, y):
    return x < y


@triton.jit
def compare_le(x, y):
    return x <= y


@triton.jit
def compare_gt(x, y):
    return x > y


@triton.jit
def compare_ge(x, y):
    return x >= y


@triton.jit
def compare_maximum(x, y):
    return tl.maximum(x, y)


@triton.jit
def compare_minimum(x, y):
    return tl.minimum(x, y)


@triton.jit
def compare_isnan(x):
    return x != x


@triton.jit
def copy_contiguous(x):
    return x


@triton.jit
def arith_add(x, y):
    return x + y


@triton.jit
def arith_sub(x, y):
    return x - y


@triton.jit
def arith_mul(x, y):
    return x * y


@triton.jit
def arith_div(x, y):
    return x / y


@triton.jit
def arith_pow(x, y):
    return libdevice.pow(x, y)


@triton.jit
def arith_neg(x):
    return -x


@triton.jit
def arith_sqr(x):
    return x * x


@triton.jit
def arith_recip(x):
    return 1 / x


@triton.jit
def arith_relu(x):
    return tl.maximum(x, 0)


@triton.jit
def arith_abs(x):
    return tl.abs(x)


@triton.jit
def arith_sqrt(x):
    return tl.sqrt(x)


@triton.jit
def arith_ceil(x):
    return tl.ceil(x)


@triton.jit
def arith_floor(x):
    return tl.floor(x)


@triton.jit
def arith_exp(x):
    return tl.exp(x)


@triton.jit
def arith_log(x):
    return tl.log(x)


@triton.jit
def arith_sin(x):
    return tl.sin(x)


@triton.jit
def arith_cos(x):
    return tl.cos(x)


@triton.jit
def arith_erf(x):
    return tl.erf(x)


@triton.jit
def arith_sigmoid(x):
    return tl.sigmoid(x)


@triton.jit
def arith_round(x):
    return libdevice.rint(x)


@triton.jit
def arith_tanh(x):
    return libdevice.tanh(x)


@triton.jit
def index_select(x, out, near, far, mask):
    tl.store(out + near, tl.load(x + far, mask), mask)


@triton.jit
def index_gather(x, out, near, far, mask):
    tl.store(out + near, tl.load(x + far, mask), mask)


@triton.jit
def index_scatter(x, out, near, far, mask):
    tl.store(out + far, tl.load(x + near, mask), mask)


@triton.jit
def index_add(x, out, near, far, mask):
    tl.atomic_add(out + far, tl.load(x + near, mask), mask)


@triton.jit
def index_scatter_add(x, out, near, far, mask):
    tl.atomic_add(out + far, tl.load(x + near, mask), mask)
