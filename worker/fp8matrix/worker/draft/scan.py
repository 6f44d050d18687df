"""Finds a folder's CUDA sources, what they need in order to build, and the routines that they declare."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, replace
from glob import escape
from pathlib import Path, PurePosixPath

from fp8matrix.core.formats.symbols import FP8_WORD
from fp8matrix.core.kernelset.files import SUFFIXES, Module, module_name, read_source
from fp8matrix.core.results.archs import DEFAULT_ARCHS, in_order
from fp8matrix.worker.build.builder import Builder
from fp8matrix.worker.build.missing import package_of
from fp8matrix.worker.build.names import is_for_fp8, spelled
from fp8matrix.worker.build.packages import headers_of
from fp8matrix.worker.build.ptx import Kernel, ptx_bodies
from fp8matrix.worker.build.record import PTX, CompileError
from fp8matrix.worker.build.toolchain import Toolchain
from fp8matrix.worker.diagnosis.conditionals import other_kinds
from fp8matrix.worker.draft.cuda import kernel_routine
from fp8matrix.worker.draft.routines import Routine

FIRST_ARCH = "sm_90"
DATABASE = "compile_commands.json"
MOST_LEVELS = 5  # Of the folders above, in which headers and the real build's commands are looked for.
_FOREIGN_FOLDERS = {"third_party", "thirdparty", "3rdparty", "external", "vendor", "build", "target"}
_NEVER_SEARCHED = re.compile(r"\..*|node_modules|site-packages")
_MISSING_HEADER = re.compile(r"(.+): No such file or directory")
_LAUNCH = re.compile(r"\b(\w+)[\s\\]*(?:<[^;{}]*?>[\s\\]*)?<<<")
_UNKNOWN = re.compile(r'(?:identifier|no member) "(\w+)"')
_SWITCH = re.compile(r"(?:\bifdef\s+|(?<!!)\bdefined[\s(]+)(\w*(?:ENABLE|USE|WITH|HAS)_FP8)\b")
_STUB = re.compile(r"_(dummy|stubs?)(?=\.cu$)")
# Each flag, and what nvcc says when it is needed.
_REMEDIES = {
    "--expt-relaxed-constexpr": re.compile("expt-relaxed-constexpr"),
    "--extended-lambda": re.compile("extended-lambda"),
    "-std=c++20": re.compile(r'identifier "(concept|requires|consteval)"|C\+\+20|"std" has no member'),
    "-DUSE_CUDA": re.compile(r'identifier "(aoti_)?torch_\w*cuda\w*" is undefined'),
}


@dataclass(frozen=True)
class Options:
    includes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()  # Whose headers it needs.

    def __or__(self, other: "Options") -> "Options":
        return Options(
            *(tuple(dict.fromkeys(a + b)) for a, b in zip(astuple(self), astuple(other), strict=True))
        )

    @property
    def keys(self) -> dict[str, object]:
        includes = [*self.includes, *({"package": name} for name in self.packages)]
        return {"includes": includes, "flags": list(self.flags)}


@dataclass(frozen=True)
class Declared:
    routine: Routine
    arch: str  # One that has it.
    is_for_fp8: bool
    is_launched: bool  # By its module's own host code.


def walk(root: Path) -> Iterator[PurePosixPath]:
    """The files under a folder, as paths that start there."""
    for folder, inner, files in os.walk(root):
        inner[:] = sorted(name for name in inner if not _NEVER_SEARCHED.fullmatch(name))
        yield from (PurePosixPath(Path(folder, name).relative_to(root)) for name in sorted(files))


def is_own(file: PurePosixPath) -> bool:
    return _FOREIGN_FOLDERS.isdisjoint(file.parts[:-1])


def find_sources(files: Sequence[PurePosixPath]) -> list[PurePosixPath]:
    """Source files if there are any, or else one kind of built image. The project's own come first."""
    own = list(filter(is_own, files))
    kinds = ([file for file in among if file.suffix == each] for among in (own, files) for each in SUFFIXES)
    return next(filter(None, kinds), [])


def about_fp8(root: Path, sources: Sequence[PurePosixPath]) -> list[PurePosixPath]:
    """Those that mention FP8, since a library's others may take long to build. If none does, all of them."""
    return [f for f in sources if f.suffix == ".cu" and FP8_WORD.search(read_source(root / f))] or [*sources]


def stubs(sources: Sequence[PurePosixPath]) -> list[str]:
    """The files whose names say that they stand in for another."""
    return [
        str(f) for f in sources if (real := PurePosixPath(_STUB.sub("", str(f)))) != f and real in sources
    ]


def globs(sources: Sequence[PurePosixPath], files: Iterable[PurePosixPath]) -> list[str]:
    """One for each folder, unless it would also take others of `files`."""
    mixed = {(file.parent, file.suffix) for file in {*files} - {*sources}}
    patterns = (
        str(f) if (f.parent, f.suffix) in mixed else str(PurePosixPath(escape(str(f.parent)), f"*{f.suffix}"))
        for f in sources
    )
    return list(dict.fromkeys(patterns))


def namesakes(sources: Iterable[PurePosixPath]) -> list[str]:
    """Source files whose module's name an earlier one has taken."""
    first: dict[str, PurePosixPath] = {}
    return [
        str(file)
        for file in sources
        if file.suffix == ".cu" and first.setdefault(module_name(str(file)), file) != file
    ]


def _above(root: Path) -> Iterator[Path]:
    """The folder and those that hold it, as far as the top of its checkout."""
    for folder in (root, *root.parents[:-1][:MOST_LEVELS]):
        yield folder
        if (folder / ".git").exists():
            return


def databases(root: Path) -> Iterator[str]:
    """The nearest first."""
    for folder in _above(root):
        found = (
            each for inner in ("", "build*/", "build*/*/") for each in sorted(folder.glob(inner + DATABASE))
        )
        yield from (os.path.relpath(each, root) for each in found)


class Scanner:
    def __init__(
        self, toolchain: Toolchain, root: Path, files: Iterable[PurePosixPath], pool: ThreadPoolExecutor
    ) -> None:
        self._toolchain, self._root, self._pool = toolchain, root, pool
        self._headers = sorted(files, key=lambda file: len(file.parts))

    def _builder(self, options: Options) -> Builder:
        flags = (*options.flags, *(f"-I{folder}" for folder in options.includes))
        return Builder(self._toolchain, self._root, flags, options.includes, pool=self._pool)

    def _installed(self, module: Module, options: Options) -> Module:
        return replace(
            module, installed=tuple(each for name in options.packages for each in headers_of(name))
        )

    def errors(self, modules: Iterable[Module], options: Options) -> dict[Module, CompileError]:
        units = {module: self._installed(module, options) for module in modules}
        (builder := self._builder(options)).start(units.values(), [FIRST_ARCH])
        return {m: error for m, unit in units.items() if (error := builder.get(unit, FIRST_ARCH).error)}

    def _holders(self, header: PurePosixPath) -> Iterator[str]:
        tail = header.parts
        yield from (str(f.parents[len(tail) - 1]) for f in self._headers if f.parts[-len(tail) :] == tail)
        folders = (each for folder in _above(self._root) for each in (folder, folder / "include"))
        yield from (os.path.relpath(each, self._root) for each in folders if (each / header).is_file())

    def _switches(self, module: Module, options: Options, error: CompileError) -> Iterator[str]:
        """Macros such as `ENABLE_FP8`, in the files that spell a name which the compiler did not find."""
        if unknown := _UNKNOWN.search(error.summary):
            build = (builder := self._builder(options)).get(self._installed(module, options), FIRST_ARCH)
            for file in builder.lines(build.folder).own_files:
                text = read_source(self._root / file)
                yield from _SWITCH.findall(text) if unknown[1] in text else ()

    def _remedy(self, module: Module, options: Options, error: CompileError) -> Options:
        if missing := _MISSING_HEADER.fullmatch(error.summary):
            folders, package = [*self._holders(PurePosixPath(missing[1]))][:1], package_of(missing[1])
            is_installed = not folders and package and headers_of(package)
            return Options(packages=(str(package),)) if is_installed else Options(includes=tuple(folders))
        needed = (flag for flag, asked in _REMEDIES.items() if asked.search(error.log))
        return Options(flags=(*needed, *(f"-D{macro}" for macro in self._switches(module, options, error))))

    def options(self, modules: Iterable[Module]) -> Options:
        """Follows the compiler's complaints until none has a known remedy."""
        options, tried = Options(), None
        while options != tried:
            modules = failed = self.errors(modules, tried := options)
            for module, error in failed.items():
                options |= self._remedy(module, tried, error)
        return options

    def _archs(self, builder: Builder, module: Module) -> list[str]:
        """One of each kind that its guards tell apart. Kernels behind a launcher need no such search."""
        candidates = [arch for arch in in_order((*DEFAULT_ARCHS, "sm_90a")) if arch in self._toolchain.archs]
        build = builder.get(module, FIRST_ARCH)
        if not build.error and _launched(self._root, module):
            return [FIRST_ARCH]
        own = builder.lines(build.folder).own_files if build.has_code else ()
        texts = (read_source(self._root / file) for file in own)
        others = candidates if build.error else other_kinds(texts, [FIRST_ARCH], candidates)
        return [FIRST_ARCH, *others, *build.built_for]

    def kernels(self, modules: Mapping[str, Module], options: Options) -> list[Declared]:
        builder, archs = self._builder(options), dict[Module, list[str]]()
        builder.start(units := [self._installed(each, options) for each in modules.values()], [FIRST_ARCH])
        for module in units:
            archs[module] = self._archs(builder, module)
            builder.start([module], archs[module])
        found: dict[tuple[str, str], tuple[Kernel, Declared]] = {}
        for module, its_archs in archs.items():
            for arch in its_archs:
                for symbol, kernel, each in _declared(builder, module, arch, _launched(self._root, module)):
                    known = found.get(key := (module.name, symbol))
                    if known is None or (known[0].inert and not kernel.inert):
                        found[key] = kernel, each
        return [each for _, each in found.values()]


def _launched(root: Path, module: Module) -> set[str]:
    """The names of the kernels that its own host code launches."""
    return set(_LAUNCH.findall(read_source(root / module.files[0]))) if module.is_source else set()


def _declared(
    builder: Builder, module: Module, arch: str, launched: set[str]
) -> Iterator[tuple[str, Kernel, Declared]]:
    if not (build := builder.get(module, arch)).kernels:
        return
    code = ptx_bodies(read_source(path)) if (path := build.folder / PTX).exists() else {}
    lines = builder.lines(build.folder)
    for symbol, kernel in build.kernels.items():
        name = spelled(symbol, lines.enums, build.kernels)
        routine = kernel_routine(module.name, name, kernel, code.get(symbol, ""))
        has_fp8 = is_for_fp8(symbol, lines.enums) or bool(FP8_WORD.search(routine.signature))
        is_launched = routine.signature.partition("(")[0] in launched
        yield symbol, kernel, Declared(routine, arch, has_fp8, is_launched)
