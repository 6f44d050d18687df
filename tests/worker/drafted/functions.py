"""NumPy functions in the styles of several libraries, for `init` to find."""

import os

import ml_dtypes
import numpy as np

E4M3 = ml_dtypes.float8_e4m3fn


def _wide(x):
    return x.astype(np.float32)


def _narrow(x):
    return np.clip(x, -448, 448).astype(E4M3)


def _amax(x, axis):
    return np.maximum(np.abs(_wide(x)).max(axis, keepdims=True), np.float32(1e-12))


def quantize_per_token(x):
    s = _amax(x, 1) / np.float32(448)
    return s, _narrow(_wide(x) / s)


def quantize_per_token_twice(x):
    """It keeps the reciprocal, and rounds twice."""
    multiplier = np.float32(448) / _amax(x, 1)
    return _narrow((_wide(x) * multiplier).astype(np.float16)), multiplier[:, 0]


def static_quant(out, x, scale: float):
    out[...] = _narrow(_wide(x) / np.float32(scale))


def group_quant(x, group_size):
    groups = _wide(x).reshape(len(x), x.shape[1] // group_size, group_size)
    s = _amax(groups, 2) / np.float32(448)
    return _narrow(groups / s).reshape(x.shape), s[..., 0]


def dequant_rowwise(factor, w, out_dtype):
    return (_wide(w) * factor).astype(out_dtype)


def gemm_tensorwise(a, a_scale, b, b_scale):
    return (_wide(a) @ _wide(b) * a_scale * b_scale).astype(np.float32)


def e5m2_to_float(codes):
    return _wide(codes.view(ml_dtypes.float8_e5m2))


# None of these is an op of ours.


def quantize_per_token_to_240(x):
    s = _amax(x, 1) / np.float32(240)
    return _narrow(_wide(x) / s), s


def dequant_first_tile(x, scale):
    """Under one scale for the tensor, half of its outputs are right."""
    return _wide(x) * np.where(np.arange(x.shape[1]) < 128, scale.flat[0], np.float32(1))


def half_to_e5m2_truncating(x):
    return (x.view(np.uint16) >> 8).astype(np.uint8)


def e4m3_to_half(x):
    return os.abort()
