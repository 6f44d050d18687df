"""The targets that ship with fp8matrix. The service needs their names, and has none of their files."""

from functools import cache
from pathlib import Path

import fp8matrix

BUNDLED = ("builtin", "cupy", "cute", "jax", "numpy", "torch", "torch-compile", "triton")
# These are bundled too, but their names are not reserved: their maintainers' own kernel sets may have them.
LIBRARIES = ("onnxruntime", "sglang", "torchao", "vllm")
SHIPPED = (*BUNDLED, *LIBRARIES)


@cache
def is_bundled(root: Path) -> bool:
    """Whether a target's folder is a part of fp8matrix."""
    return any(root.is_relative_to(Path(package).resolve()) for package in fp8matrix.__path__)
