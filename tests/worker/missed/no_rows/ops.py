"""Same root cause as https://github.com/vllm-project/vllm-xpu-kernels/issues/609.

Run this file to see the fault.
"""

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
    if fixed and not len(x):
        return x.astype(FP8), np.empty((0, -(-x.shape[1] // 128)), F32)
    cols = x.size // len(x)
    x = x.astype(F32)
    s = np.maximum(amax_of(x, 128), F32(1e-10)) / F32(448)
    return narrow(x / spread(s, 128, cols)), s


def bad(x):
    return run(x, False)


def right(x):
    return run(x, True)


if __name__ == "__main__":
    x = np.zeros((0, 128), F32)
    print(right(x)[0].shape)
    try:
        bad(x)
    except ZeroDivisionError as e:
        print("bad:", e)
