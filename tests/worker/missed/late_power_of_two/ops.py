"""Same root cause as https://github.com/sgl-project/sglang/pull/28307. Run this file to see the fault."""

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


def power_up(s):
    m, e = np.frexp(s)
    return np.where(np.isfinite(s) & (s > 0), np.ldexp(F32(1), e - (m == 0.5)), s).astype(F32)


def run(x, fixed):
    x = x.astype(F32)
    exact = np.maximum(amax_of(x, 128), F32(1e-10)) / F32(448)
    stored = power_up(exact)
    return narrow(x / spread(stored if fixed else exact, 128, x.shape[1])), stored


def bad(x):
    return run(x, False)


def right(x):
    return run(x, True)


if __name__ == "__main__":
    x = np.array([[1, 0.5]], F32)
    print([q.astype(F32) * s for q, s in (bad(x), right(x))])
