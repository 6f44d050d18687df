"""Builds modules for architectures: each once, on all cores, and through the cache."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from fp8matrix.core.errors import MachineError
from fp8matrix.core.kernelset.files import Module, read_source
from fp8matrix.core.results.archs import in_order, number, suffix
from fp8matrix.core.results.forwarding import loads_ptx
from fp8matrix.worker.build.cache import Cache, Seen, digest
from fp8matrix.worker.build.compiler import Compiler, code_of
from fp8matrix.worker.build.forwarding import forward
from fp8matrix.worker.build.lines import Lines
from fp8matrix.worker.build.prebuilt import choose_image
from fp8matrix.worker.build.ptx import ptx_arch
from fp8matrix.worker.build.record import CUBIN, PTX, Build, Outline, Runnable
from fp8matrix.worker.build.toolchain import Toolchain, cores
from fp8matrix.worker.build.trace import take_seen
from fp8matrix.worker.system.environ import build_variables

T = TypeVar("T")

_BUILD, _LINES, _OUTLINE = TypeAdapter(Build), TypeAdapter(Lines), TypeAdapter(Outline)
_BUILD_FILE, _LINES_FILE, _OUTLINE_FILE = "build.json", "lines.json", "outline.json"
_NEEDS, _NEEDS_FILE = TypeAdapter(dict[str, str]), "needs.json"


def _unit(module: Module, arch: str) -> tuple[Module, str]:
    """Architectures that load one image of the real build share one compilation."""
    return (unit := module.on(arch)), unit.arch or arch


class Builder:
    def __init__(
        self,
        toolchain: Toolchain,
        root: Path,
        flags: Iterable[str] = (),
        includes: Iterable[str] = (),
        *,
        pool: ThreadPoolExecutor,
        on_start: Callable[[str, Future[Any]], None] = lambda stage, future: None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.toolchain, self._root, self._pool, self._on_start = toolchain, root, pool, on_start
        self._flags, self._includes = tuple(flags), tuple(includes)
        self._variables = build_variables() if variables is None else variables
        self._compilers = cache(self._new_compiler)
        self._compilers((), ())  # What is wrong with the environment's flags is said at once.
        self._cache = Cache(root)
        self._started: dict[tuple[object, ...], Future[Any]] = {}
        self.lines = cache(self._lines)

    def _new_compiler(self, flags: tuple[str, ...], installed: tuple[str, ...]) -> Compiler:
        flags = (*flags, *self._flags)
        return Compiler(self.toolchain, self._root, flags, self._includes, self._variables, installed)

    def compiler(self, unit: Module) -> Compiler:
        """For a module as `Module.on` gives it."""
        return self._compilers(unit.flags, unit.installed)

    def once(
        self, work: Callable[..., T], *arguments: object, key: object = None, stage: str = "building"
    ) -> Future[T]:
        if (known := (work.__name__, key or arguments)) not in self._started:
            self._started[known] = future = self._pool.submit(work, *arguments)
            self._on_start(stage, future)
        return self._started[known]

    def start(self, modules: Iterable[Module], archs: Iterable[str]) -> None:
        """The largest go first, so that the cores finish together.

        Modules take turns, since a build may wait for the same code of an older architecture. The fewer
        the cores, the more an idle one costs, and so the more modules do.
        """
        archs, turns = in_order(archs), max(2, 16 // cores())
        modules = sorted(modules, key=lambda module: -(self._root / module.files[0]).stat().st_size)
        for group in (modules[first : first + turns] for first in range(0, len(modules), turns)):
            for unit, arch in (_unit(module, arch) for arch, module in product(archs, group)):
                if unit.files:
                    self.once(self._build, unit, arch)

    def get(self, module: Module, arch: str) -> Build:
        unit, compiled_for = _unit(module, arch)
        if not unit.files:
            return Build(has_code=False, has_ptx=False, built_for=tuple(in_order(module.built_for)))
        return self.once(self._build, unit, compiled_for).result()

    def survey(self, module: Module, arch: str) -> Future[Lines]:
        """What a source declares, without compiling it. It lists no files if that cannot be told."""
        unnamed = replace(module, kernels=(), launchers=())
        return self.once(self._survey, *_unit(unnamed, arch), stage="preprocessing")

    def declared(self, module: Module, arch: str) -> Lines:
        """The same, from the build if there is one."""
        is_started = (self._build.__name__, _unit(module, arch)) in self._started
        return self.lines(self.get(module, arch).folder) if is_started else self.survey(module, arch).result()

    def outline(self, module: Module, arch: str, conditions: tuple[str, ...]) -> Outline:
        return self.once(self._outline, *_unit(module, arch), conditions, stage="preprocessing").result()

    def image(self, build: Build, arch: str, gpu_arch: str) -> Future[Runnable]:
        """What a GPU loads to run a build: its cubin, or its PTX assembled for that GPU."""
        arch = build.arch or arch
        is_shared = build.code and number(arch) != number(gpu_arch)
        same = (build.code, suffix(arch), loads_ptx(gpu_arch, arch)) if is_shared else build.folder
        return self.once(self._image, build, arch, gpu_arch, key=(same, gpu_arch))

    def _lines(self, folder: Path) -> Lines:
        return _LINES.validate_json((folder / _LINES_FILE).read_bytes())

    def _keep(self, lines: Lines | None, folder: Path) -> bool:
        """Stores the lines. What could not be preprocessed is tried again by each run."""
        (folder / _LINES_FILE).write_bytes(_LINES.dump_json(lines or Lines()))
        return lines is not None

    def cached(self, kind: object, module: Module, arch: str, fill: Callable[[Path], bool]) -> Path:
        """`fill` says whether what it made may be reused."""

        def make(folder: Path) -> Seen | None:
            may_reuse, seen = fill(folder), take_seen(folder, self._root)
            if not module.is_source:
                return dict.fromkeys(module.files, True)
            return seen if may_reuse else None

        files = [(file, self._cache.hash(file)) for file in module.files]
        return self._cache.get(digest(kind, self.compiler(module).settings, arch, files), make)

    def _survey(self, module: Module, arch: str) -> Lines:
        def fill(folder: Path) -> bool:
            return self._keep(self.compiler(module).survey(module.files[0], arch, folder), folder)

        return self._lines(self.cached("survey", module, arch, fill)) if module.is_source else Lines()

    def _outline(self, module: Module, arch: str, conditions: tuple[str, ...]) -> Outline:
        def fill(folder: Path) -> bool:
            outline = self.compiler(module).outline(module.files[0], arch, conditions, folder)
            (folder / _OUTLINE_FILE).write_bytes(_OUTLINE.dump_json(outline or Outline()))
            return outline is not None

        if not module.is_source:
            return Outline()
        folder = self.cached(("outline", conditions), module, arch, fill)
        return _OUTLINE.validate_json((folder / _OUTLINE_FILE).read_bytes())

    def _build(self, module: Module, arch: str) -> Build:
        def fill(folder: Path) -> bool:
            if module.is_source:
                build, lines = self.compiler(module).compile(module, arch, folder)
            else:
                build, lines = choose_image(self.toolchain, self._root, module, arch, folder), Lines()
                if build.error and arch in self.toolchain.archs:
                    self.compiler(module).check_health(arch)
            (folder / _BUILD_FILE).write_bytes(_BUILD.dump_json(build))
            return self._keep(lines, folder)

        if module.arch and arch not in self.toolchain.archs:
            raise MachineError(
                f"The real build compiles `{module.name}` for {arch}. {self.toolchain.cannot_target(arch)}"
            )
        folder = self.cached(("build", module.kernels, module.launchers), module, arch, fill)
        return replace(_BUILD.validate_json((folder / _BUILD_FILE).read_bytes()), folder=folder)

    def _image(self, build: Build, arch: str, gpu_arch: str) -> Runnable:
        """A driver takes the cubins of a newer toolkit of its major release, but not its PTX."""
        is_native = number(arch) == number(gpu_arch)
        if (is_native and (build.folder / CUBIN).exists()) or build.error or not build.has_ptx:
            return Runnable(build.folder / CUBIN)
        own = ptx_arch(text := read_source(build.folder / PTX)) or arch

        def make(folder: Path) -> Seen:
            (folder / _NEEDS_FILE).write_bytes(
                _NEEDS.dump_json(forward(self.toolchain, text, gpu_arch, folder))
            )
            return {}

        code = code_of(text)
        header = own if loads_ptx(gpu_arch, own) else suffix(own)  # All of it that counts.
        folder = self._cache.get(digest("forwarded", self.toolchain.version, code, header, gpu_arch), make)
        cubin = folder / CUBIN if (folder / CUBIN).exists() else None
        if not cubin and gpu_arch not in self.toolchain.archs and loads_ptx(gpu_arch, own):
            return Runnable(build.folder / PTX)  # Only the driver knows this GPU.
        return Runnable(
            cubin,
            _NEEDS.validate_json((folder / _NEEDS_FILE).read_bytes()),
            code,
        )
