"""Builds a module's host code too, as a shared library with an entry point for each launcher."""

import re
import shutil
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from fp8matrix.core.errors import MachineError
from fp8matrix.core.formats.cpp import parse_name
from fp8matrix.core.kernelset.files import Module
from fp8matrix.core.kernelset.flags import host_flags
from fp8matrix.core.results.archs import number, suffix
from fp8matrix.worker.build import instances
from fp8matrix.worker.build.builder import Builder
from fp8matrix.worker.build.cache import digest
from fp8matrix.worker.build.objects import Symbols, read_symbols
from fp8matrix.worker.build.record import CompileError
from fp8matrix.worker.build.toolchain import run_tool

HEADER, RUNTIME = (Path(__file__).with_name(name) for name in ("launcher.cuh", "launcher_runtime.cpp"))

# What nothing leads to is dropped, so a library needs no more than its launchers do.
_SECTIONS = "-Xcompiler=-fPIC,-fvisibility=hidden,-ffunction-sections,-fdata-sections,-fno-lto"
_WRAPPED = (*re.findall(r"^WRAP\((\w+)", RUNTIME.read_text(), re.M), "cudaGetDeviceProperties_v2", "exit")
_LINKER = ",".join(("--gc-sections", "-Bsymbolic", "-z", "lazy", *(f"--wrap={name}" for name in _WRAPPED)))
LINK_FLAGS = ("-shared", "--no-device-link", _SECTIONS, f"-Xlinker={_LINKER}")

_OBJECT, _LIBRARY, _RECORD, _NEEDS = "host.o", "host.so", "host.json", "needs.txt"


@dataclass(frozen=True)
class HostObject:
    symbols: Symbols = field(default_factory=Symbols)
    error: CompileError | None = None
    refused: dict[str, CompileError] = field(default_factory=dict)  # The launchers that it was built without.
    folder: Path = Path()


@dataclass(frozen=True)
class Library:
    file: Path
    needs: frozenset[str]  # The names that neither it nor the system's libraries define.


_HOST_OBJECT = TypeAdapter(HostObject)


def entry_point(symbol: str) -> str:
    return f"fp8matrix_{digest(symbol)}"


def _entry_points(symbols: Sequence[str]) -> str:
    """The compiler looks each name up, instantiates it, and converts its arguments."""
    lines = []
    for symbol in symbols:
        address = f"&{(name := parse_name(symbol)).callee}"
        if name.parameters is not None:
            address = f"fp8matrix::Overload<{name.parameters.strip()}>::of({address})"
        lines.append(f"FP8M_LAUNCHER({entry_point(symbol)}, {address})")
    return "\n".join((*lines, ""))


class HostBuilder:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._toolchain = builder, builder.toolchain

    def compile(
        self, module: Module, arch: str, gpu_arch: str | None, symbols: tuple[str, ...]
    ) -> Future[HostObject]:
        """Its kernels are those of `arch`, assembled for the GPU that is to run them."""
        return self._builder.once(self._host_object, module.on(arch), arch, gpu_arch, symbols)

    def link(self, module: Module, arch: str, objects: Sequence[HostObject]) -> Future[Library]:
        return self._builder.once(self._library, module.on(arch), arch, tuple(o.folder for o in objects))

    def _device_code(self, arch: str, gpu_arch: str | None) -> list[str]:
        if gpu_arch in self._toolchain.archs:
            return [f"-code={arch if number(arch) == number(str(gpu_arch)) else gpu_arch}"]
        # Only the driver knows this GPU; or nothing will run, and the module's own build has the kernels.
        unused = gpu_arch is None and self._toolchain.release >= (13, 0)
        return [f"-code={arch.replace('sm_', 'compute_')}", *["-fdevice-syntax-only"] * unused]

    def _host_object(
        self, unit: Module, arch: str, gpu_arch: str | None, symbols: tuple[str, ...]
    ) -> HostObject:
        compiler, arch = self._builder.compiler(unit), unit.arch or arch
        if gpu_arch and suffix(arch) == "a" and number(arch) != number(gpu_arch):
            gpu_arch = None  # Such code runs on its own chip only.
        ours: tuple[str, ...] = ("-c", "-w", "-rdc=false", _SECTIONS, *self._device_code(arch, gpu_arch))
        if self._toolchain.release >= (13, 0):  # A kernel that is only declared would stop the linker.
            ours += ("-device-entity-has-hidden-visibility=false",)

        def build(folder: Path, wanted: Sequence[str]) -> HostObject:
            (source := folder / instances.FILE).write_text(_entry_points(wanted))
            first = ("-include", str(shutil.copy(HEADER, folder)), "-include", unit.files[0])
            if not (
                log := compiler.nvcc(str(source), arch, folder / _OBJECT, *compiler.flags, *ours, *first)
            ):
                return HostObject(read_symbols(run_tool("objdump", "-rt", folder / _OBJECT).stdout))
            if re.search(r"^ptxas.*\b(error|fatal)", log := log.replace(f"{folder}/", ""), re.MULTILINE):
                raise MachineError(f"Code for {arch} cannot be assembled for {gpu_arch}.\n{log}")
            if not (blamed := instances.errors(log, wanted)):
                return HostObject(error=compiler.source_error(log, arch))
            rest = build(folder, [symbol for symbol in wanted if symbol not in blamed])
            refused = {symbol: compiler.source_error(error, arch) for symbol, error in blamed.items()}
            return replace(rest, refused=rest.refused | refused)

        def fill(folder: Path) -> bool:
            (folder / _RECORD).write_bytes(_HOST_OBJECT.dump_json(build(folder, symbols)))
            return True

        folder = self._builder.cached(("host", HEADER.read_text(), ours, symbols), unit, arch, fill)
        return replace(_HOST_OBJECT.validate_json((folder / _RECORD).read_bytes()), folder=folder)

    def _library(self, unit: Module, arch: str, folders: tuple[Path, ...]) -> Library:
        compiler = self._builder.compiler(unit)
        # NVIDIA's wheels keep the runtime in `lib`, where nvcc looks in `lib64`.
        wheel = [f"-L{self._toolchain.nvcc.parents[1] / 'lib'}"] * self._toolchain.is_wheel
        flags = (*host_flags(compiler.flags), *LINK_FLAGS, *wheel, f"-DTESTED_SM={number(arch)}")

        def fill(folder: Path) -> bool:
            # Copies, since what lies in the scratch folder is no part of a build's state.
            copies = [shutil.copy(each / _OBJECT, folder / f"{n}.o") for n, each in enumerate(folders)]
            runtime = str(shutil.copy(RUNTIME, folder))
            if log := compiler.nvcc(runtime, arch, folder / _LIBRARY, *flags, *map(str, copies)):
                raise MachineError(f"The host code of module `{unit.name}` cannot be linked here.\n{log}")
            for copy in copies:
                Path(copy).unlink()
            listed = run_tool("nm", "--dynamic", "--undefined-only", folder / _LIBRARY).stdout
            # Those of the system's libraries have a version.
            (folder / _NEEDS).write_text("\n".join(re.findall(r"^ +U ([^@\s]+)$", listed, re.MULTILINE)))
            return True

        kind = ("library", RUNTIME.read_text(), flags, [each.parts[-2:] for each in folders])
        folder = self._builder.cached(kind, unit, arch, fill)
        return Library(folder / _LIBRARY, frozenset((folder / _NEEDS).read_text().split()))
