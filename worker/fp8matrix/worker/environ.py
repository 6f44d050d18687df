"""The environment of compilers and of code under test: what they need, and none of the worker's secrets."""

import os
import re
from pathlib import Path

_PASSED = re.compile(
    r"PATH|HOME|USER|TMPDIR|LANG|LD_LIBRARY_PATH|PYTHON(PATH|HOME|USERBASE|NOUSERSITE)|CONDA_PREFIX"
    r"|NVCC_CCBIN|CC|CXX"
    r"|CUDA_(VISIBLE_DEVICES|DEVICE_ORDER|HOME|PATH|MPS_PIPE_DIRECTORY)|OPENBLAS_(CORETYPE|L2_SIZE)"
)
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH")


def _anchored(search_path: str) -> str:
    """Tools run in a kernel set's folder, where an empty or relative entry would find its libraries."""
    return os.pathsep.join(str(Path(entry).absolute()) for entry in search_path.split(os.pathsep) if entry)


def clean_environment() -> dict[str, str]:
    passed = {name: value for name, value in os.environ.items() if _PASSED.fullmatch(name)}
    return passed | {name: _anchored(passed[name]) for name in _SEARCH_PATHS if name in passed}
