"""Puts a draft together, and writes it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from fp8matrix.core.errors import UsageError
from fp8matrix.core.formats.symbols import mentions_fp8
from fp8matrix.core.kernelset.files import SUFFIXES, find_modules, module_name
from fp8matrix.core.kernelset.profiles import PROFILES
from fp8matrix.core.manifest.entries import Lookup
from fp8matrix.core.manifest.model import FILE_NAME, read_manifest
from fp8matrix.core.results.archs import DEFAULT_ARCHS, in_order
from fp8matrix.worker.build.toolchain import Toolchain, compilers
from fp8matrix.worker.draft import text
from fp8matrix.worker.draft.entries import guesses, kernel_entries, resolve_entries
from fp8matrix.worker.draft.scan import Declared, Options, Scanner, find_sources, globs, namesakes, walk
from fp8matrix.worker.targets.load import bundled


@dataclass(frozen=True)
class Draft:
    lines: tuple[str, ...]
    profile: str | None = None
    ops: int = 0
    names: int = 0  # Kernels that are only looked up.
    broken: tuple[str, ...] = ()  # Files that are left out or do not compile, each with the reason.


@dataclass(frozen=True)
class _Checkout:
    profile: str
    host_root: Path
    modules: frozenset[str]
    sources: list[PurePosixPath]


def _checkouts(root: Path, sources: Sequence[PurePosixPath]) -> Iterator[_Checkout]:
    """A profile fits when its look-ups find their files, and one folder has all of its modules."""
    for name, path in PROFILES.items():
        profile = read_manifest(path)
        files = {token.file for token in profile.tokens.values() if isinstance(token, Lookup)}
        modules = frozenset(entry.module for entry in profile.kernel if entry.module)
        for top in (top for top in (root, *root.parents) if all((top / f).is_file() for f in files)):
            for folder in dict.fromkeys(source.parent for source in sources):
                beside = [source for source in sources if source.parent == folder]
                if modules <= {module_name(str(source)) for source in beside}:
                    yield _Checkout(name, top, modules, beside)


def _name(root: Path) -> str:
    name = " ".join(root.name.replace("\\", " ").split())[:60].strip() or "kernels"
    return f"my-{name}" if name.lower() in bundled() else name


def _head(name: str, sources: Sequence[PurePosixPath], options: Options, **more: object) -> list[str]:
    keys = {"name": name, "sources": globs(sources), "exclude": namesakes(sources)}
    return text.table(None, keys | {"includes": options.includes, "flags": options.flags} | more)


def _is_fp8(each: Declared) -> bool:
    return any(map(mentions_fp8, (each.symbol, *(real.c_type for real in each.kernel.parameters))))


def _draft(root: Path, toolchain: Toolchain, scanner: Scanner, sources: list[PurePosixPath]) -> Draft:
    archs = [arch for arch in DEFAULT_ARCHS if arch in toolchain.archs]
    if checkout := next(_checkouts(root, sources), None):
        modules = find_modules(root, globs(checkout.sources), ())
        options = scanner.options(modules[name] for name in sorted(checkout.modules))
        host_root = os.path.relpath(checkout.host_root, root) if checkout.host_root != root else None
        more = {"archs": archs, "profile": checkout.profile, "host_root": host_root}
        return Draft(tuple(_head(checkout.profile, checkout.sources, options, **more)), checkout.profile)

    modules = find_modules(root, globs(sources), namesakes(sources))
    kernels = scanner.kernels(modules, options := scanner.options(modules.values()))
    broken = tuple(
        f"`{file}` is excluded: another file has its stem. Give it a manifest of its own."
        for file in namesakes(sources)
    )
    broken += tuple(
        f"`{module.files[0]}` does not compile: {error.placed_summary}"
        for module, error in scanner.errors(modules.values(), options).items()
    )
    if not kernels:
        raise UsageError("\n".join((f"no kernel was found in {root}.", *broken[:5])))
    found = list(guesses(kernels := list(filter(_is_fp8, kernels)) or kernels))
    active = {guess.declared for guess in found if not guess.doubts}
    rest = [each for each in kernels if each not in active]
    archs = in_order((*archs, *(each.arch for each in kernels if each.arch in toolchain.archs)))
    lines = [
        *_head(_name(root), sources, options, archs=archs),
        *(line for problem in broken for line in text.comment(f"CHECK: {problem}")),
        "",
        *kernel_entries(found),
        *resolve_entries(rest, found),
    ]
    return Draft(tuple(lines), ops=len(active), names=len(rest), broken=broken)


def write_draft(folder: Path, toolchain: Toolchain) -> Draft:
    root, path = folder.resolve(), folder / FILE_NAME
    if not root.is_dir():
        raise UsageError(f"`{folder}` is not a folder. Name the one that holds your kernels.")
    if os.path.lexists(path):
        raise UsageError(f"`{path}` already exists. Move it away to have a new one drafted.")
    if not (sources := find_sources(files := list(walk(root)))):
        raise UsageError(f"there is no {', '.join(SUFFIXES)} file under `{folder}`.")
    with compilers() as pool:
        draft = _draft(root, toolchain, Scanner(toolchain, root, files, pool), sources)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join(draft.lines).rstrip() + "\n")
    except OSError as error:
        raise UsageError(f"cannot write `{path}`: {error.strerror}.") from None
    return draft
