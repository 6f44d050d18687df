"""Builds and assembles modules for architectures, on all cores and through the cache."""

import os
import re
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from fp8matrix.core.archs import evidence_on, in_order, number, suffix
from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.core.results import Evidence
from fp8matrix.worker.build import ptx
from fp8matrix.worker.build.cache import Cache, digest
from fp8matrix.worker.build.lines import Lines, read_lines
from fp8matrix.worker.build.toolchain import Toolchain, run_tool
from fp8matrix.worker.kernelset.files import read_source
from fp8matrix.worker.kernelset.target import Module

PTX, CUBIN = "module.ptx", "module.cubin"

_SOURCE_ERROR = re.compile(
    r"^(?P<file>[^\n]+?)(?:\((?P<line>\d+)\)|:(?P<gcc_line>\d+)(?::\d+)?): (?:fatal |catastrophic )?error[^:\n]*: (?P<what>.*)",
    re.MULTILINE,
)
_PTXAS_ERROR = re.compile(
    r"^ptxas (?:.*, line (?P<line>\d+); )?(?:error|fatal)\s*: (?P<what>.*)", re.MULTILINE
)
_CANARY = '#include <cuda_fp8.h>\nextern "C" __global__ void canary(float *x) { *x = 1; }\n'


@dataclass(frozen=True)
class CompileError:
    summary: str  # The first real error.
    location: str | None
    log: str


@dataclass(frozen=True)
class Build:
    """One module for one architecture."""

    kernels: dict[str, ptx.Kernel] = field(default_factory=dict)
    error: CompileError | None = None
    has_code: bool = True  # False when no built image fits the architecture.
    has_ptx: bool = True
    built_for: tuple[str, ...] = ()  # The architectures of a module's built images.
    folder: Path = Path()


_BUILD, _LINES = TypeAdapter(Build), TypeAdapter(Lines)


def cores() -> int:
    return len(os.sched_getaffinity(0))


def _fits(image: Path, built_for: str, arch: str) -> bool:
    """Whether the driver on `arch` would take this image."""
    same_major = number(built_for) // 10 == number(arch) // 10
    return evidence_on(arch, built_for) is not Evidence.COMPILED and (image.suffix == ".ptx" or same_major)


class Builder:
    def __init__(
        self,
        toolchain: Toolchain,
        root: Path,
        flags: Iterable[str] = (),
        includes: Iterable[str] = (),
        *,
        pool: ThreadPoolExecutor,
        on_start: Callable[[Future[Any]], None] = lambda future: None,
    ) -> None:
        self.toolchain, self.root = toolchain, root
        self._flags, self._includes = tuple(flags), tuple(includes)
        self._pool, self._on_start = pool, on_start
        self._cache = Cache(root)
        self._builds: dict[tuple[str, str], Future[Build]] = {}
        self._loadable: dict[tuple[Path, str], Future[Path]] = {}
        self._healthy = cache(self._check_health)
        self.lines = cache(self._lines)

    def start(self, modules: Iterable[Module], archs: Iterable[str]) -> None:
        """The largest go first, so that the cores finish together."""
        archs = list(archs)
        for module in sorted(modules, key=lambda module: -(self.root / module.files[0]).stat().st_size):
            for arch in archs:
                if (module.name, arch) not in self._builds:
                    self._builds[module.name, arch] = future = self._pool.submit(self._build, module, arch)
                    self._on_start(future)

    def get(self, module: Module, arch: str) -> Build:
        if (module.name, arch) not in self._builds:
            self.start([module], [arch])
        return self._builds[module.name, arch].result()

    def _lines(self, folder: Path) -> Lines:
        return _LINES.validate_json((folder / "lines.json").read_bytes())

    def start_image(self, build: Build, arch: str, gpu_arch: str) -> Future[Path]:
        if (key := (build.folder, gpu_arch)) not in self._loadable:
            self._loadable[key] = future = self._pool.submit(self._image, build, arch, gpu_arch)
            self._on_start(future)
        return self._loadable[key]

    def image(self, build: Build, arch: str, gpu_arch: str) -> Path:
        """What a GPU loads to run a build: its cubin, or its PTX assembled for that GPU."""
        return self.start_image(build, arch, gpu_arch).result()

    def _image(self, build: Build, arch: str, gpu_arch: str) -> Path:
        if number(arch) == number(gpu_arch) or build.error or not build.has_ptx:
            return build.folder / CUBIN
        if gpu_arch not in self.toolchain.archs:
            return build.folder / PTX  # Only the driver knows this GPU.

        def assemble(folder: Path) -> tuple[()]:
            if log := self._assemble(build.folder / PTX, folder, gpu_arch):
                raise MachineError(f"Code for {arch} cannot be forwarded to {gpu_arch}.\n{log}")
            return ()

        key = digest("forward", self.toolchain.version, self._cache.hash(str(build.folder / PTX)), gpu_arch)
        return self._cache.get(key, assemble) / CUBIN

    def _build(self, module: Module, arch: str) -> Build:
        def make(folder: Path) -> Iterable[str] | None:
            build, read = (self._compile if module.is_source else self._choose_image)(module, arch, folder)
            (folder / "build.json").write_bytes(_BUILD.dump_json(build))
            return read

        files = [(file, self._cache.hash(file)) for file in module.files]
        folder = self._cache.get(
            digest(self.toolchain.version, self._flags, arch, files), make, self._includes
        )
        return replace(_BUILD.validate_json((folder / "build.json").read_bytes()), folder=folder)

    def _nvcc(self, source: str, arch: str, folder: Path, *flags: str) -> str | None:
        """The log, if it failed."""
        virtual = arch.replace("sm_", "compute_")
        command = ("-ptx", f"-arch={virtual}", *flags, "-o", str(folder / PTX), source)
        done = run_tool(self.toolchain.nvcc, *command, cwd=self.root)
        return done.stdout.strip() if done.returncode else None

    def _assemble(self, source: Path, folder: Path, arch: str) -> str | None:
        """The log, if it failed. nvcc's -ptx does not assemble, so it accepts what the architecture lacks."""
        options = (f"-arch={arch}", "-o", str(folder / CUBIN))
        done = run_tool(self.toolchain.tool("ptxas"), *options, source.name, cwd=source.parent)
        return done.stdout.strip() if done.returncode else None

    def _compile(self, module: Module, arch: str, folder: Path) -> tuple[Build, list[str] | None]:
        (source,) = module.files
        (kept := folder / "kept").mkdir()
        log = self._nvcc(source, arch, folder, *self._flags, "--keep", "--keep-dir", str(kept))
        build = Build(error=self._source_error(log, arch, folder)) if log is not None else None
        if build is None and (log := self._assemble(folder / PTX, folder, arch)):
            self._nvcc(source, arch, folder, *self._flags, "-lineinfo")
            located = self._assemble(folder / PTX, folder, arch) or log
            build = Build(error=self._assembler_error(located, read_source(folder / PTX), None))
        build = build or Build(ptx.ptx_kernels(read_source(folder / PTX)))
        # The preprocessor leaves no output when it fails, and then what it read is unknown.
        lines = None
        for preprocessed in kept.glob("*.cpp1.ii"):
            lines = read_lines(preprocessed.read_bytes(), build.kernels, self._is_own)
            (folder / "lines.json").write_bytes(_LINES.dump_json(lines))
        shutil.rmtree(kept)
        return build, lines.files if lines else None

    def _is_own(self, file: str) -> bool:
        return not file.startswith(("/", "<")) or file.startswith(self._includes or ("\0",))

    def _check_health(self, arch: str) -> None:
        """A compiler that cannot build a trivial kernel must not blame anyone's."""

        def make(folder: Path) -> tuple[()]:
            (source := folder / "canary.cu").write_text(_CANARY)
            if log := self._nvcc(str(source), arch, folder):
                raise MachineError(
                    f"nvcc cannot build a trivial kernel on this machine. Repair this first:\n{log}"
                )
            return ()

        self._cache.get(digest("canary", self.toolchain.version, str(self.toolchain.nvcc)), make)

    def _source_error(self, log: str, arch: str, folder: Path) -> CompileError:
        self._healthy(self.toolchain.archs[0])
        if first := _SOURCE_ERROR.search(log):
            return CompileError(
                first["what"], f"{os.path.normpath(first['file'])}:{first['line'] or first['gcc_line']}", log
            )
        if re.search(r"^nvcc fatal|unrecognized command.line option", log, re.MULTILINE):
            raise UsageError(f"`flags`: nvcc refuses them: {log}")
        if re.search(r"Killed|No space left|[Oo]ut of memory|Cannot allocate", log) or not log:
            raise MachineError(f"nvcc was stopped before it finished: {log}")
        return CompileError(log.partition("\n")[0], None, log.replace(f"{folder}/", ""))

    def _assembler_error(self, log: str, text: str, file: str | None) -> CompileError:
        first = _PTXAS_ERROR.search(log)
        if not first or "Unsupported .version" in log:
            raise MachineError(f"ptxas cannot assemble this module; it may need a newer CUDA: {log}")
        location = None
        if first["line"]:
            location = f"{file}:{first['line']}" if file else ptx.ptx_source_line(text, int(first["line"]))
        return CompileError(first["what"], location and location.removeprefix(f"{self.root}/"), log)

    def _images(self, module: Module, folder: Path) -> Iterable[tuple[Path, str, str, str]]:
        """Each image in the module's files: its path, its file, its architecture and its text."""
        for position, file in enumerate(module.files):
            paths = [self.root / file]
            if file.endswith(".fatbin"):
                (unpacked := folder / str(position)).mkdir(parents=True)
                run_tool(
                    self.toolchain.tool("cuobjdump"), "-xelf", "all", "-xptx", "all", paths[0], cwd=unpacked
                )
                paths = sorted(unpacked.iterdir()) or paths
            for path in paths:
                is_ptx = path.suffix == ".ptx"
                text = (
                    read_source(path)
                    if is_ptx
                    else run_tool(self.toolchain.tool("cuobjdump"), "-elf", path).stdout
                )
                if (arch := (ptx.ptx_arch if is_ptx else ptx.cubin_arch)(text)) is None:
                    raise UsageError(
                        f"`sources`: `{file}` holds no CUDA code that can be read. Build it again."
                    )
                yield path, file, arch, text

    def _choose_image(self, module: Module, arch: str, folder: Path) -> tuple[Build, list[str]]:
        """As the driver does: the newest cubin that fits, or else the newest PTX."""
        images = list(self._images(module, folder / "unpacked"))
        fitting = [image for image in images if _fits(image[0], image[2], arch)]
        build = Build(has_code=False, has_ptx=False)
        if fitting:
            path, file, built_for, text = max(
                fitting, key=lambda image: (image[0].suffix != ".ptx", number(image[2]), image[2])
            )
            if path.suffix == ".ptx":
                (folder / PTX).write_text(text, encoding="utf-8")
                # Only plain PTX forwards, so what was built for one chip is not offered to another.
                build = Build(ptx.ptx_kernels(text), has_ptx=not suffix(built_for))
                if log := self._assemble(folder / PTX, folder, f"sm_{number(arch)}{suffix(built_for)}"):
                    build = Build(error=self._assembler_error(log, text, file))
            else:
                shutil.copyfile(path, folder / CUBIN)
                build = Build(ptx.cubin_kernels(text), has_ptx=False)
        shutil.rmtree(folder / "unpacked", ignore_errors=True)
        return replace(build, built_for=tuple(in_order(image[2] for image in images))), []
