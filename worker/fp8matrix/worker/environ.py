"""The environment of compilers and of code under test: what they need, and none of the worker's secrets."""

import os
import re

_PASSED = re.compile(
    r"PATH|HOME|TMPDIR|LANG|LD_LIBRARY_PATH|PYTHON(PATH|HOME|USERBASE|NOUSERSITE)|CONDA_PREFIX|NVCC_CCBIN|CC|CXX"
    r"|CUDA_(VISIBLE_DEVICES|DEVICE_ORDER|HOME|PATH|MPS_PIPE_DIRECTORY)|OPENBLAS_(CORETYPE|L2_SIZE)"
)


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _PASSED.fullmatch(name)}
