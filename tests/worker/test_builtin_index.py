"""builtin's indexing kernels, compiled for the host, against NumPy. One thread does, since any grid works."""

import ctypes
import re
import shutil
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import float8_e4m3fn

from fp8matrix.worker.targets.load import load_target

ON_HOST = Path(__file__).with_name("planted") / "on_host.h"
INDICES = {"u8": np.uint8, "i16": np.int16, "i32": np.int32, "u32": np.uint32, "i64": np.int64}
OUTER, AXIS_LEN = 3, 11


@pytest.fixture(scope="module")
def library(tmp_path_factory, machine):
    folder = shutil.copytree(load_target("builtin").root, tmp_path_factory.mktemp("host") / "sources")
    (header := folder / "fp8.cuh").write_text(re.sub(r'asm\("cvt.*\);', "", header.read_text()))
    headers = Path(machine.toolchain.nvcc).parents[1] / "include"
    flags = ["-std=c++17", "-O1", "-shared", "-fPIC", f"-I{headers}", "-include", ON_HOST]
    subprocess.run(["g++", *flags, "-x", "c++", folder / "index.cu", "-o", folder / "lib.so"], check=True)
    library = ctypes.CDLL(str(folder / "lib.so"))
    for size in ("gridDim", "blockDim"):
        ctypes.c_uint.in_dll(library, size).value = 1
    return library


def spaced(values, step=1, offset=0):
    held = np.zeros(values.size * step + offset, values.dtype)[offset::step]
    held[:] = values.ravel()
    return held


@pytest.mark.parametrize("name", ["select", "gather", "scatter", "add", "scatter_add"])
def test_words_and_single_bytes_go_where_numpy_puts_them(library, name):
    random, reads = np.random.default_rng(0), name in ("select", "gather")
    layouts = product(INDICES, (5, 16), (1, 3, 8, 24), (1, 2), (1, 3), (0, 1), (False, True))
    for layout in layouts:
        index, count, inner, x_step, ids_step, offset, varies = layout
        near, far = (OUTER, count, inner), (OUTER, AXIS_LEN, inner)
        is_list = name in ("select", "add")
        ids = random.integers(AXIS_LEN, size=near if varies and not is_list else (1, count, 1))
        every = np.broadcast_to(ids, near)
        # Small integers, whose sums are exact.
        x, want = (
            random.integers(-1, 2, each).astype(float) for each in ((far, near) if reads else (near, far))
        )
        out = spaced(want.astype(float8_e4m3fn), offset=offset)
        before, _, after = np.indices(near)
        if reads:
            want = x[before, every, after]
        elif name == "scatter":
            want[before, every, after] = x
        else:
            np.add.at(want, (before, every, after), x)
        listed = (ids if is_list else every).astype(INDICES[index])
        arrays = spaced(x.astype(float8_e4m3fn), x_step), spaced(listed, ids_step), out
        words = (*(each.ctypes.data for each in arrays), OUTER, AXIS_LEN, count, inner, x_step, ids_step)
        library[f"{name}_{index}_e4m3"](*map(ctypes.c_uint64, words))
        assert np.array_equal(out.astype(float), want.ravel()), layout
