"""Each op as NumPy's users write it, on arrays of ml_dtypes' types."""

from typing import Any

import numpy as np

Array = Any  # NumPy's annotations do not cover ml_dtypes.


def cast(x: Array, dtype: Any) -> Array:
    return x.astype(dtype)


def copy_contiguous(x: Array) -> Array:
    return x.copy()


def copy_strided(x: Array) -> Array:
    return np.ascontiguousarray(x)


def copy_rows(x: Array, out: Array) -> None:
    out[...] = x


def copy_fill(value: Array, out: Array) -> None:
    out[...] = value


copy_fill_strided = copy_fill


def copy_concat(x: Array, y: Array) -> Array:
    return np.concatenate([x, y], axis=-1)


compare_eq, compare_ne = np.equal, np.not_equal
compare_lt, compare_le = np.less, np.less_equal
compare_gt, compare_ge = np.greater, np.greater_equal
compare_maximum, compare_minimum = np.maximum, np.minimum
compare_isnan, compare_where = np.isnan, np.where

index_select, index_gather = np.take, np.take_along_axis


def index_scatter(x: Array, ids: Array, axis: int, out: Array) -> None:
    np.put_along_axis(out, ids, x, axis)


def index_add(x: Array, ids: Array, axis: int, out: Array) -> None:
    np.add.at(np.moveaxis(out, axis, 0), ids, np.moveaxis(x, axis, 0))


def index_scatter_add(x: Array, ids: Array, axis: int, out: Array) -> None:
    places = list(np.indices(ids.shape, sparse=True))
    places[axis] = ids
    np.add.at(out, tuple(places), x)


arith_add, arith_sub, arith_mul, arith_div = np.add, np.subtract, np.multiply, np.divide
arith_pow, arith_neg, arith_abs, arith_sign = np.power, np.negative, np.abs, np.sign
arith_sqr, arith_sqrt, arith_recip = np.square, np.sqrt, np.reciprocal
arith_ceil, arith_floor, arith_round = np.ceil, np.floor, np.rint
arith_exp, arith_log, arith_sin, arith_cos, arith_tanh = np.exp, np.log, np.sin, np.cos, np.tanh


def arith_affine(x: Array, mul: float, add: float) -> Array:
    return x * x.dtype.type(mul) + x.dtype.type(add)


def arith_relu(x: Array) -> Array:
    return np.maximum(x, x.dtype.type(0))
