"""Same root cause as https://github.com/flashinfer-ai/flashinfer/pull/5024.

Run this file to see the fault.
"""

import ml_dtypes
import numpy as np

np.seterr(all="ignore")
F32, FP8, BF16 = np.float32, ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16


def narrow(v, top=448):
    return np.clip(v, -top, top).astype(FP8)


def run(x, fixed):
    x = x.astype(F32)
    top = np.abs(x).max(axis=1, keepdims=True)
    safe = np.maximum(top, F32(2e-36)) if fixed else top
    gain = np.where(top == 0, F32(1), F32(448) / safe)
    return narrow(x * gain), F32(1) / gain


def bad(x):
    return run(x, False)


def right(x):
    return run(x, True)


if __name__ == "__main__":
    x = np.array([[6.3e-38, 0]], BF16)
    print(bad(x), right(x))
