"""Casts to e5m2, which the suites run and the tests call."""

from pathlib import Path

import ml_dtypes
import numpy as np

SOURCE = Path(__file__)
OPS = ["cast.f16.e5m2", "cast.f32.e5m2"]


def nearest(x):
    return x.astype(ml_dtypes.float8_e5m2)


def ties_away(x):
    with np.errstate(all="ignore"):
        return nearest(np.where(np.isfinite(x) & (x != 0), np.nextafter(x.astype("f4"), x * np.inf), x))


def truncating(x):
    with np.errstate(all="ignore"):
        near = nearest(x)
        is_beyond = np.abs(near.astype("f4")) > np.abs(x.astype("f4"))
    return (near.view(np.uint8) - is_beyond).view(near.dtype)
