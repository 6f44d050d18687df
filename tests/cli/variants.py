"""A kernel set with three implementations of one cast, of which one rounds twice."""

OP = "cast.f32.e4m3fn"
FAST = "<b>Fast</b> & v2.1"

_MANIFEST = f"""
name = "varied"

[[function]]
ops = ["{OP}"]
call = "ops.py:nearest"

[[function]]
ops = ["{OP}", "cast.f32.e5m2"]
variant = "clamped"
call = "ops.py:clamped"
kwargs = {{ dtype = "{{dst}}" }}

[[function]]
ops = ["{OP}"]
variant = "{FAST}"
call = "ops.py:twice"
"""

_OPS = """
import ml_dtypes
import numpy as np

def nearest(x):
    return x.astype(ml_dtypes.float8_e4m3fn)

def clamped(x, dtype):
    most = float(ml_dtypes.finfo(dtype).max)
    return np.clip(x, -most, most).astype(dtype)

def twice(x, dtype=ml_dtypes.float8_e4m3fn):
    return x.astype(np.float16).astype(dtype)
"""


def write(folder):
    folder.mkdir(exist_ok=True)
    (folder / "fp8matrix.toml").write_text(_MANIFEST)
    (folder / "ops.py").write_text(_OPS)
    return folder
