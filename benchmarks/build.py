"""Times `fp8matrix run` on a kernel set against a plain loop of nvcc and ptxas. It uses no GPU.

python benchmarks/build.py examples/drift [--edit kernels/common.cuh]
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fp8matrix.core.manifest.model import read_manifest
from fp8matrix.worker.bindings.kernels import KernelBinding
from fp8matrix.worker.bindings.target import Target
from fp8matrix.worker.build.toolchain import Toolchain, cores, find_toolchain
from fp8matrix.worker.targets.load import load_target

REPEATS = 3


def copied(target: Target, scratch: Path) -> Target:
    """With as much of the folders above it as its look-ups and includes reach."""
    reached = (".", read_manifest(target.manifest).host_root, *target.includes)
    top = Path(os.path.commonpath([(target.root / each).resolve() for each in reached if each[0] != "/"]))
    shutil.copytree(top, scratch, symlinks=True, ignore=shutil.ignore_patterns(".*", "target"))
    return load_target(str(scratch / target.manifest.relative_to(top)))


def plain_loop(toolchain: Toolchain, target: Target, source: str, archs: list[str], scratch: Path) -> float:
    """Seconds for one source, one architecture after another."""
    ptx, cubin, start = scratch / "plain.ptx", scratch / "plain.cubin", time.perf_counter()
    for arch in archs:
        nvcc = [toolchain.nvcc, "-ptx", f"-arch={arch}", *target.flags, "-o", ptx, source]
        if not subprocess.run(nvcc, cwd=target.root, capture_output=True).returncode:
            subprocess.run([toolchain.tool("ptxas"), f"-arch={arch}", "-o", cubin, ptx], capture_output=True)
    return time.perf_counter() - start


def run(target: Target, data_dir: Path) -> tuple[float, list[str]]:
    """Seconds, and the sources that were compiled."""
    before = set(data_dir.rglob("build.json"))
    command = [sys.executable, "-m", "fp8matrix.cli", "run", str(target.manifest)]
    environment = os.environ | {"FP8MATRIX_DATA_DIR": str(data_dir), "CUDA_VISIBLE_DEVICES": ""}
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode not in (0, 1):
        sys.exit(f"it did not reach a verdict:\n{done.stdout}{done.stderr}")
    added = (path.with_name("lines.json") for path in set(data_dir.rglob("build.json")) - before)
    return seconds, sorted({file for path in added for file in json.loads(path.read_bytes())["files"][:1]})


def measure(target: Target, edit: str | None, scratch: Path) -> None:
    toolchain = find_toolchain()
    archs = [arch for arch in target.archs if arch in toolchain.archs]
    sources = {name: module.files[0] for name, module in target.modules.items() if module.is_source}
    used = {each.module for each in target.kernels.values() if isinstance(each, KernelBinding)} & {*sources}
    if not used:
        sys.exit("its ops use no .cu source, so there is nothing to build.")
    edit = edit or sources[min(used)]
    if not (edited := (target.root / edit).resolve()).is_file() or not edited.is_relative_to(scratch):
        sys.exit(f"--edit: there is no `{edit}` in the manifest's folder.")
    print(f"{target.name}: {', '.join(archs)}; {toolchain.version}; {cores()} cores")

    loops = {name: plain_loop(toolchain, target, source, archs, scratch) for name, source in sources.items()}
    whole, needed = sum(loops.values()), sum(loops[name] for name in used)
    print(f"plain loop, all {len(sources)} sources: {whole:.1f} s")
    print(f"plain loop, the {len(used)} that ops use: {needed:.1f} s")

    def show(label: str, seconds: float, compiled: list[str]) -> None:
        speeds = f"{whole / seconds:.1f} and {needed / seconds:.1f} times as fast"
        print(f"{label}: {seconds:.2f} s, {speeds}; compiled {', '.join(compiled) or 'nothing'}")

    show("cold", *run(target, data_dir := scratch / "data"))
    warm = [run(target, data_dir) for _ in range(REPEATS)]
    show("unchanged", statistics.median(seconds for seconds, _ in warm), warm[0][1])
    edited.write_bytes(edited.read_bytes() + b"\n// An edit.\n")
    show(f"after editing {edit}", *run(target, data_dir))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="A folder with a fp8matrix.toml.")
    parser.add_argument("--edit", help="The file to edit in a temporary copy. Default: a module's source.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        measure(copied(load_target(arguments.path), scratch / "set"), arguments.edit, scratch)


if __name__ == "__main__":
    main()
