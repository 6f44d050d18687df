"""Same root cause as https://github.com/ROCm/aiter/pull/4506. Run this file to see the fault."""

import ml_dtypes
import numpy as np

np.seterr(all="ignore")
F32, FP8, BF16 = np.float32, ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16


def narrow(v, top=448):
    return np.clip(v, -top, top).astype(FP8)


def amax_of(x, width):
    return np.maximum.reduceat(np.abs(x), np.arange(0, x.shape[1], width), axis=1)


def spread(s, width, cols):
    return np.repeat(s, width, axis=1)[:, :cols]


def run(x, fixed):
    x = x.astype(F32)
    s = np.maximum(amax_of(x, 128), F32(1e-10)) / F32(448)
    by_column = np.ascontiguousarray(s.T)
    return narrow(x / spread(s, 128, x.shape[1])), by_column.T if fixed else by_column.reshape(s.shape)


def bad(x):
    return run(x, False)


def right(x):
    return run(x, True)


if __name__ == "__main__":
    x = np.repeat(np.array([[1, 2], [3, 4]], F32) * 448, 128, axis=1)
    print(bad(x)[1].tolist(), right(x)[1].tolist())
