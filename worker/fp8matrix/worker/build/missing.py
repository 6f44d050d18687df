"""Tells whose a missing header is: the kernel set's own, which is its fault, or the machine's."""

import os
import re
from contextlib import suppress
from difflib import get_close_matches
from importlib import metadata
from pathlib import Path, PurePosixPath

from fp8matrix.core.kernelset.files import read_source
from fp8matrix.core.kernelset.flags import include_folders
from fp8matrix.core.kernelset.modules import commands_of
from fp8matrix.worker.bindings.target import Target
from fp8matrix.worker.build.logs import missing_header
from fp8matrix.worker.build.toolchain import Toolchain

# NVIDIA's wheel for each part of the toolkit, which nvcc's own wheel finds.
_TOOLKIT = {
    r"(cublas(_v2|Lt|Xt|_api)?|nvblas)\.h": "cublas",
    r"(cublas|cufft|cusolver|curand)dx\.hpp": "mathdx",
    r"cusparseLt\.h": "cusparselt-cu13",
    r"cusparse(_v2)?\.h": "cusparse",
    r"cusolver([A-Z]\w|_common)\.h": "cusolver",
    r"cufft(Xt|w)?\.h": "cufft",
    r"curand(_kernel|_philox4x32_x|_normal|_uniform|_mtgp32\w*)?\.h": "curand",
    r"npp([is]|core|defs)?\.h": "npp",
    r"nvjpeg\.h": "nvjpeg",
    r"nvJitLink\.h": "nvjitlink",
    r"cufile\.h": "cufile",
    r"nvrtc\.h": "cuda-nvrtc",
    r"cupti\.h": "cuda-cupti",
    r"nvml\.h": "nvml-dev",
    r"nvtx3/.*|nvToolsExt\w*\.h": "nvtx",
    r"cuda_profiler_api\.h|cudaProfiler\.h": "cuda-profiler-api",
    r"(cub|thrust|nv|cuda/std)/.*|cuda/\w+": "cuda-cccl",
    r"cuda(_(fp\d+|bf16|runtime(_api)?|pipeline|awbarrier)|Typedefs)?\.h": "cuda-runtime",
    r"cooperative_groups[./].*": "cuda-runtime",
    r"nccl(_device)?\.h": "nccl-cu13",
    r"cudnn(_(backend|graph|ops|adv|cnn|version)\w*)?\.h": "cudnn-cu13",
    r"nvshmemx?\.h": "nvshmem-cu13",
}
# The package that brings each.
_PACKAGES = {
    r"torch/(all|extension|torch|script|library|types|python|version|cuda|custom_class)\.h"
    r"|(ATen|c10|torch/(csrc|headeronly|nn))/.*": "torch",
    r"pybind11/.*": "pybind11",
    r"nanobind/.*": "nanobind",
    r"numpy/.*": "numpy",
    r"(cutlass|cute)/.*": "nvidia-cutlass",
    r"(tvm/ffi|dlpack)/.*": "apache-tvm-ffi",
    r"xla/ffi/.*": "jaxlib",
    r"cudnn_frontend\.h": "nvidia-cudnn-frontend",
    r"cutensor\.h": "cutensor-cu13",
}
_SYSTEM = re.compile(
    r"(mpi|omp|zlib|numa|NvInfer\w*|helper_(cuda|math))\.h|"
    r"(boost|Eigen|fmt|gtest|glog|absl|hip|sys|linux)/.*"
)
_TEMPLATES = (".in", ".cmake", ".cmake.in", ".j2", ".jinja", ".template")
_ADD = "add its folder to `includes`"


def package_of(header: str) -> str | None:
    return next((found for pattern, found in _PACKAGES.items() if re.fullmatch(pattern, header)), None)


def _known_remedy(name: str, toolchain: Toolchain) -> str | None:
    for wheel in (wheel for pattern, wheel in _TOOLKIT.items() if re.fullmatch(pattern, name)):
        if toolchain.is_wheel:
            return f"It is NVIDIA's: pip install nvidia-{wheel}"
        return f"It is NVIDIA's: install {wheel.removesuffix('-cu13')} for {toolchain.nvcc}, or {_ADD}."
    if package := package_of(name):
        install = "" if any(metadata.distributions(name=package)) else f"pip install {package}, and "
        return f"""It is {package}'s: {install}put `{{ package = "{package}" }}` in `includes`."""
    if name == "Python.h":
        return """It is Python's: put `{ package = "python" }` in `includes`. It may need python3-dev."""
    return f"Install the development package that has it, or {_ADD}." if _SYSTEM.fullmatch(name) else None


def _is_in_the_set(root: Path, path: str) -> bool:
    inside = path[0] != "/" or Path(path).is_relative_to(root)
    return inside and {"site-packages", "dist-packages"}.isdisjoint(Path(path.removeprefix(str(root))).parts)


def _looks_own(name: PurePosixPath, is_quoted: bool, folders: list[Path]) -> bool:
    """By its quotes, by the folders of its path, or as a slip for a name that is there."""
    if any((folder / f"{name}{suffix}").exists() for folder in folders for suffix in _TEMPLATES):
        return False  # The project's own build makes it.
    top, *inner = map(PurePosixPath, name.parts)
    if (inner or is_quoted) and any((folder / name.parent).is_dir() for folder in folders):
        return True
    deepest = (next(filter(Path.is_dir, (folder / name).parents)) for folder in folders)
    if not all(any(each.iterdir()) for each in deepest):
        return False  # As a submodule that was not checked out.
    there = [each.stem for folder in folders for each in folder.iterdir() if each.suffix == top.suffix]
    return bool(get_close_matches(top.stem, there, cutoff=0.8))


def _is_own(name: str, file: str, log: str, target: Target, *, is_known: bool) -> bool:
    root = target.root
    if name[0] == "/" or not _is_in_the_set(root, file):
        return False
    is_quoted = f"<{name}>" not in log + read_source(root / file)
    flags = (*(flag for command in commands_of(target.modules) for flag in command.flags), *target.flags)
    searched = dict.fromkeys((*[str(Path(file).parent)] * is_quoted, *include_folders(flags)))
    folders = [root / each for each in searched if _is_in_the_set(root, each) and (root / each).is_dir()]
    if is_known:  # Only a copy of the library that the kernel set carries makes it its own.
        return name.count("/") > 1 and any((folder / name).parent.is_dir() for folder in folders)
    return _looks_own(PurePosixPath(name), is_quoted, folders)


def machines_lack(log: str, target: Target, toolchain: Toolchain) -> str | None:
    """What to do, if a module's first error is a missing header that need not be the kernel set's own."""
    if not (missing := missing_header(log)):
        return None
    name, file, line = missing
    remedy = _known_remedy(name, toolchain)
    with suppress(OSError):
        if _is_own(name, file, log, target, is_known=bool(remedy)):
            return None
    remedy = remedy or f"Install or generate it, or {_ADD}. If it is the kernel set's own, restore it."
    return f"The header `{name}`, which {os.path.normpath(file)}:{line} includes, was not found. {remedy}"
