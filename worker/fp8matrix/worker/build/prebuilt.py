"""Modules that come as PTX, cubins or fatbins from the user's own build."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fp8matrix.core.archs import evidence_on, in_order, number, suffix
from fp8matrix.core.errors import UsageError
from fp8matrix.core.kernelset.files import Module, read_source
from fp8matrix.core.results import Evidence
from fp8matrix.worker.build import ptx
from fp8matrix.worker.build.compiler import assemble
from fp8matrix.worker.build.logs import assembler_error
from fp8matrix.worker.build.record import CUBIN, PTX, Build, CompileError
from fp8matrix.worker.build.toolchain import Toolchain, run_tool


@dataclass(frozen=True)
class _Image:
    path: Path
    file: str  # The source that holds it.
    arch: str
    text: str  # PTX, or a cubin's dump.

    @property
    def is_ptx(self) -> bool:
        return self.path.suffix == ".ptx"

    def fits(self, arch: str) -> bool:
        same_major = number(self.arch) // 10 == number(arch) // 10
        return evidence_on(arch, self.arch) is not Evidence.COMPILED and (self.is_ptx or same_major)


def _images(toolchain: Toolchain, root: Path, module: Module, scratch: Path) -> Iterator[_Image]:
    for position, file in enumerate(module.files):
        paths = [root / file]
        if file.endswith(".fatbin"):
            (unpacked := scratch / str(position)).mkdir(parents=True)
            run_tool(toolchain.tool("cuobjdump"), "-xelf", "all", "-xptx", "all", paths[0], cwd=unpacked)
            paths = sorted(unpacked.iterdir()) or paths
        for path in paths:
            if path.suffix == ".ptx":
                arch = ptx.ptx_arch(text := read_source(path))
            else:
                arch = ptx.cubin_arch(text := run_tool(toolchain.tool("cuobjdump"), "-elf", path).stdout)
            if arch is None:
                raise UsageError(f"`sources`: `{file}` holds no CUDA code that can be read. Build it again.")
            yield _Image(path, file, arch, text)


def _load(toolchain: Toolchain, image: _Image, images: list[_Image], arch: str, folder: Path) -> Build:
    # A cubin does not show an empty body, and does not forward. The PTX beside it in a fatbin does both.
    twins = (each for each in images if each.is_ptx and (each.file, each.arch) == (image.file, image.arch))
    text = next((twin.text for twin in twins), None)
    if not image.is_ptx:
        shutil.copyfile(image.path, folder / CUBIN)
    if text is None:
        return Build(ptx.cubin_kernels(image.text), has_ptx=False)
    (folder / PTX).write_text(text, encoding="utf-8")
    if image.is_ptx and (log := assemble(toolchain, folder, f"sm_{number(arch)}{suffix(image.arch)}")):
        summary, line = assembler_error(log)
        location = f"{image.file}:{line}" if line and image.file.endswith(".ptx") else None
        return Build(error=CompileError(summary, location, log))
    return Build(ptx.ptx_kernels(text), has_ptx=not suffix(image.arch))


def choose_image(toolchain: Toolchain, root: Path, module: Module, arch: str, folder: Path) -> Build:
    """As the driver does: the newest cubin that fits, or else the newest PTX."""
    images = list(_images(toolchain, root, module, scratch := folder / "unpacked"))
    fitting = (image for image in images if image.fits(arch))
    best = max(fitting, key=lambda image: (not image.is_ptx, number(image.arch), image.arch), default=None)
    build = _load(toolchain, best, images, arch, folder) if best else Build(has_code=False, has_ptx=False)
    shutil.rmtree(scratch, ignore_errors=True)
    return replace(build, built_for=tuple(in_order(image.arch for image in images)))
