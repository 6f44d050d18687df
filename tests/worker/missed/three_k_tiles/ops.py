"""Same root cause as https://github.com/ROCm/rocm-libraries/pull/6663. Run this file to see the fault."""

import ml_dtypes
import numpy as np

np.seterr(all="ignore")
F32, FP8, BF16 = np.float32, ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16


def spread(s, width, cols):
    return np.repeat(s, width, axis=1)[:, :cols]


def run(a, b, sa, sb, fixed):
    k = a.shape[1]
    a, b = (v.astype(np.float64) * spread(s.astype(np.float64), 32, k) for v, s in ((a, sa), (b, sb)))
    tiles = [slice(i, i + 256) for i in range(0, k, 256)]
    # The steady loop makes at least one pass of two tiles, and the drain adds three more.
    if len(tiles) == 3 and not fixed:
        tiles += tiles[1:]
    return sum(a[:, t] @ b[:, t].T for t in tiles).astype(F32).astype(BF16)


def bad(a, b, sa, sb):
    return run(a, b, sa, sb, False)


def right(a, b, sa, sb):
    return run(a, b, sa, sb, True)


if __name__ == "__main__":
    a, s = np.ones((1, 768), FP8), np.ones((1, 24), F32)
    print(bad(a, a, s, s), right(a, a, s, s))
