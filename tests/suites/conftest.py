import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Builds a C++ file of this folder. Gives a way to call its functions on an array."""
    if shutil.which("g++") is None:
        pytest.skip("needs g++")

    def build(name, *flags):
        path = tmp_path_factory.mktemp("compiled") / "library.so"
        source = Path(__file__).with_name(name)
        subprocess.run(["g++", "-shared", "-fPIC", *flags, source, "-o", path], check=True)
        library = ctypes.CDLL(str(path))

        def call(function, x, out, *settings):
            x = np.ascontiguousarray(x)
            pointers = (ctypes.c_void_p(array.ctypes.data) for array in (x, out))
            library[function](*pointers, ctypes.c_int64(x.size), *settings)
            return out

        return call

    return build
