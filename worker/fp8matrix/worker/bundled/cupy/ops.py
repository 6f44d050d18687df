"""Each op as CuPy's users write it, on arrays of ml_dtypes' types. These are also printed as reproducers."""

import cupy
import ml_dtypes
import numpy as np


def named(dtype):
    return np.dtype(getattr(ml_dtypes, dtype, dtype))


def typed(function):
    """The operands arrive as bits, and are given their type first. Indices keep theirs."""
    names = function.__code__.co_varnames

    def call(*operands, dtype):
        pairs = zip(names, operands, strict=False)
        return function(*(x.view(named(dtype)) if name in ("x", "y") else x for name, x in pairs))

    return call


def cast(x, src, dst):
    return x.view(named(src)).astype(named(dst))


def copy_contiguous(x):
    return x.copy()


def copy_strided(x):
    return cupy.ascontiguousarray(x)


def copy_concat(x, y):
    return cupy.concatenate([x, y], axis=-1)


def compare_eq(x, y):
    return x == y


def compare_ne(x, y):
    return x != y


def compare_lt(x, y):
    return x < y


def compare_le(x, y):
    return x <= y


def compare_gt(x, y):
    return x > y


def compare_ge(x, y):
    return x >= y


def compare_maximum(x, y):
    return cupy.maximum(x, y)


def compare_minimum(x, y):
    return cupy.minimum(x, y)


def compare_isnan(x):
    return cupy.isnan(x)


def compare_where(ids, x, y):
    return cupy.where(ids, x, y)


def index_select(x, ids, axis):
    return cupy.take(x, ids, axis)


def index_gather(x, ids, axis):
    return cupy.take_along_axis(x, ids, axis)


def arith_add(x, y):
    return x + y


def arith_sub(x, y):
    return x - y


def arith_mul(x, y):
    return x * y


def arith_div(x, y):
    return x / y


def arith_pow(x, y):
    return x**y


def arith_neg(x):
    return -x


def arith_abs(x):
    return cupy.abs(x)


def arith_sign(x):
    return cupy.sign(x)


def arith_sqrt(x):
    return cupy.sqrt(x)


def arith_ceil(x):
    return cupy.ceil(x)


def arith_floor(x):
    return cupy.floor(x)


def arith_exp(x):
    return cupy.exp(x)


def arith_log(x):
    return cupy.log(x)


def arith_sin(x):
    return cupy.sin(x)


def arith_cos(x):
    return cupy.cos(x)


def arith_tanh(x):
    return cupy.tanh(x)


def arith_round(x):
    return cupy.rint(x)


def arith_sqr(x):
    return cupy.square(x)


def arith_recip(x):
    return cupy.reciprocal(x)
