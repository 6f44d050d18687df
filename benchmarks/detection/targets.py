"""Writes the kernels out as fp8matrix targets, and builds the same sources for the usual check."""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from faults import Kernel

from fp8matrix.worker.build.toolchain import cores, find_toolchain

TEMPLATES = Path(__file__).parent / "kernels"
HEADERS = sorted(TEMPLATES.glob("*.cuh"))
FLAGS = ["-std=c++17"]
THREADS = 256
OPS_IN_A_TARGET = 16  # Targets are built and checked side by side, so several small ones finish sooner.
PLAIN, BOUNDS_CHECKED = "plain.cubin", "bounds-checked.cubin"


def share_out(kernels: list[Kernel]) -> dict[str, list[Kernel]]:
    """A target binds an op once. Twins have targets of their own, out of reach of a fault's stray writes."""
    targets = {}
    for prefix in dict.fromkeys(map(_prefix, kernels)):
        members = [kernel for kernel in kernels if _prefix(kernel) == prefix]
        members.sort(key=lambda kernel: kernel.op_id)
        ops = [kernel.op_id for kernel in members]
        count = max(*map(ops.count, ops), -(-len(ops) // OPS_IN_A_TARGET))
        targets |= {f"{prefix}-{i}": members[i::count] for i in range(count)}
    return targets


def _prefix(kernel: Kernel) -> str:
    return ("host-" if kernel.on_host else "") + ("twins" if kernel == kernel.twin else "faults")


def _definition(kernel: Kernel) -> str:
    op, family = kernel.op, kernel.op.family
    types = {name: f"{'const ' * (name not in family.outputs)}{dtype}" for name, dtype in op.dtypes.items()}
    parameters = ", ".join(f"{types[arg]} *{arg}" if arg in types else f"i64 {arg}" for arg in op.args)
    operands = [
        f"Matrix<{types[name]}>{{{name}, "
        + (", ".join(family.fields(name)) if family.pitched else f"1, {name}_numel, {name}_numel")
        + "}"
        for name in types
    ]
    return (
        f'extern "C" __global__ void __launch_bounds__({THREADS}) {kernel.symbol}({parameters}) {{\n'
        f"    {family.template}<Fault::{kernel.switch}, {kernel.n}, Mode::{op.mode}>"
        f"({', '.join([*operands, *family.sizes])});\n}}"
    )


def source(kernels: list[Kernel]) -> str:
    switches = {
        name for header in HEADERS for name in re.findall(r"(?<!define )FAULT\((\w+)\)", header.read_text())
    }
    includes = (f'#include "{header.name}"' for header in HEADERS)
    declaration = f"enum class Fault {{ none, {', '.join(sorted(switches))} }};"
    return "\n".join([declaration, *includes, *map(_definition, kernels), ""])


def _entry(kernel: Kernel) -> str:
    op = kernel.op
    if kernel.on_host:
        return (
            f'[[function]]\nops = ["{kernel.op_id}"]\ncall = "host.py:quantize"\nout = true\n'
            f'kwargs = {{ mode = "{op.mode}", fault = "{kernel.switch}" }}\n'
        )
    args = [arg if arg in op.dtypes else f"{arg}:i64" for arg in op.args]
    grid = [f"max({blocks}, 1)" for blocks in kernel.blocks]  # As the usual check and the witness launch it.
    return (
        f'[[kernel]]\nops = ["{kernel.op_id}"]\nsymbol = "{kernel.symbol}"\nargs = {json.dumps(args)}\n'
        f"grid = {json.dumps(grid)}\nblock = {THREADS}\n{op.manifest}\n"
    )


def write(folder: Path, kernels: list[Kernel], arch: str) -> None:
    shutil.copytree(TEMPLATES, folder, ignore=shutil.ignore_patterns("__pycache__"))
    if kernels[0].on_host:
        top = 'archs = ["cpu"]'
    else:
        top = f'archs = ["{arch}"]\nsources = ["kernels.cu"]\nflags = {json.dumps(FLAGS)}'
        (folder / "kernels.cu").write_text(source(kernels))
    entries = "\n".join(map(_entry, kernels))
    (folder / "fp8matrix.toml").write_text(f'name = "{folder.name}"\n{top}\n\n{entries}')


def build(folders: list[Path], arch: str) -> None:
    """Leaves two images in each folder that has CUDA: as fp8matrix builds it, and with bounds checked."""
    commands = [
        [*FLAGS, *defines, "-cubin", f"-arch={arch}", "-o", folder / image, folder / "kernels.cu"]
        for folder in folders
        if (folder / "kernels.cu").exists()
        for image, defines in ((PLAIN, []), (BOUNDS_CHECKED, ["-DCHECK_BOUNDS"]))
    ]
    if commands:
        nvcc = find_toolchain().nvcc
        with ThreadPoolExecutor(cores()) as threads:
            list(threads.map(lambda command: subprocess.run([nvcc, *command], check=True), commands))
