"""Each op as NumPy's users write it, on arrays of ml_dtypes' types. These are also printed as reproducers."""

import ml_dtypes
import numpy as np


def cast(x, dtype):
    return x.astype(dtype)


def copy_contiguous(x):
    return x.copy()


def copy_strided(x):
    return np.ascontiguousarray(x)


def copy_rows(x, out):
    out[...] = x


def copy_fill(value, out):
    out[...] = value


def copy_fill_strided(value, out):
    out[...] = value


def copy_concat(x, y):
    return np.concatenate([x, y], axis=-1)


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
    return np.maximum(x, y)


def compare_minimum(x, y):
    return np.minimum(x, y)


def compare_isnan(x):
    return np.isnan(x)


def compare_where(ids, x, y):
    return np.where(ids, x, y)


def index_select(x, ids, axis):
    return np.take(x, ids, axis)


def index_gather(x, ids, axis):
    return np.take_along_axis(x, ids, axis)


def index_scatter(x, ids, axis, out):
    np.put_along_axis(out, ids, x, axis)


def index_add(x, ids, axis, out):
    np.add.at(np.moveaxis(out, axis, 0), ids, np.moveaxis(x, axis, 0))


def index_scatter_add(x, ids, axis, out):
    places = list(np.indices(ids.shape, sparse=True))
    places[axis] = ids
    np.add.at(out, tuple(places), x)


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


def arith_affine(x, mul, add):
    return x * x.dtype.type(mul) + x.dtype.type(add)


def arith_neg(x):
    return -x


def arith_abs(x):
    return np.abs(x)


def arith_sign(x):
    return np.sign(x)


def arith_sqrt(x):
    return np.sqrt(x)


def arith_ceil(x):
    return np.ceil(x)


def arith_floor(x):
    return np.floor(x)


def arith_exp(x):
    return np.exp(x)


def arith_log(x):
    return np.log(x)


def arith_sin(x):
    return np.sin(x)


def arith_cos(x):
    return np.cos(x)


def arith_tanh(x):
    return np.tanh(x)


def arith_round(x):
    return np.rint(x)


def arith_sqr(x):
    return np.square(x)


def arith_recip(x):
    return np.reciprocal(x)


def arith_relu(x):
    return np.maximum(x, x.dtype.type(0))


def spread(scale, x, block):
    return np.repeat(scale.astype(np.float32), block, axis=1)[:, : x.shape[1]]


def block_amax(x, block):
    return np.maximum.reduceat(np.abs(x.astype(np.float32)), np.arange(0, x.shape[1], block), axis=1)


def scale_for(amax, dtype):
    return np.maximum(amax, np.float32(1e-12)) / np.float32(ml_dtypes.finfo(dtype).max)


def quantize(x, scale, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    return np.clip(x.astype(np.float32) / scale, -largest, largest).astype(dtype)


def quantize_block128(x, scale, dtype):
    return quantize(x, spread(scale, x, 128), dtype)


def quantize_mx(x, scale, dtype):
    return quantize(x, spread(scale, x, 32), dtype)


def quantize_tensor_dynamic(x, dtype):
    scale = scale_for(np.abs(x.astype(np.float32)).max(keepdims=True), dtype)
    return quantize(x, scale, dtype), scale


def quantize_row_dynamic(x, dtype):
    scale = scale_for(np.abs(x.astype(np.float32)).max(axis=1, keepdims=True), dtype)
    return quantize(x, scale, dtype), scale


def quantize_block128_dynamic(x, dtype):
    scale = scale_for(block_amax(x, 128), dtype)
    return quantize_block128(x, scale, dtype), scale


def quantize_mx_dynamic(x, dtype):
    amax = block_amax(x, 32)
    exponent = np.maximum((amax.view(np.int32) >> 23) - (ml_dtypes.finfo(dtype).maxexp - 1), 0)
    scale = np.where(np.isnan(amax), 0xFF, exponent).astype(np.uint8).view(ml_dtypes.float8_e8m0fnu)
    return quantize_mx(x, scale, dtype), scale


def dequantize(x, scale, dtype):
    return (x.astype(np.float32) * scale).astype(dtype)


def dequantize_block128(x, scale, dtype):
    return dequantize(x, spread(scale, x, 128), dtype)


def dequantize_mx(x, scale, dtype):
    return dequantize(x, spread(scale, x, 32), dtype)
