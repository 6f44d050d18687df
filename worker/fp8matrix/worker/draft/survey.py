"""What `init` finds before it tries anything: the top of the manifest, and the routines."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path, PurePosixPath

from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.core.formats.symbols import FP8_WORD
from fp8matrix.core.kernelset.files import SUFFIXES, Module, module_name, read_source
from fp8matrix.core.kernelset.modules import modules_of
from fp8matrix.core.kernelset.profiles import PROFILES
from fp8matrix.core.kernelset.tree import Tree
from fp8matrix.core.manifest.entries import Lookup
from fp8matrix.core.manifest.functions import TORCH_OPS
from fp8matrix.core.manifest.model import Manifest, read_manifest
from fp8matrix.core.results.archs import DEFAULT_ARCHS, in_order
from fp8matrix.core.results.cells import counted, listed
from fp8matrix.worker.build.toolchain import Toolchain, compilers
from fp8matrix.worker.draft import scan
from fp8matrix.worker.draft.cuda import launchers
from fp8matrix.worker.draft.python import functions, torch_ops
from fp8matrix.worker.draft.routines import Routine
from fp8matrix.worker.machine import Machine

_NO_LIBRARY = re.compile(r"(.*/)?(tests?/.*|test_.*|.*_test|conftest|setup|bench\w*(/.*)?)\.py")


@dataclass(frozen=True)
class Survey:
    head: dict[str, object] = field(default_factory=dict)  # The keys above the first table, but `name`.
    routines: list[Routine] = field(default_factory=list)
    launched: frozenset[Routine] = frozenset()  # The kernels that their modules' host code launches.
    problems: tuple[str, ...] = ()  # Files that are left out or do not compile, each with the reason.


def _modules(root: Path, head: dict[str, object]) -> dict[str, Module]:
    return modules_of(Tree(), root, Manifest.model_validate({"name": "draft"} | head))


def _checkouts(root: Path, sources: Sequence[PurePosixPath]) -> Iterator[tuple[dict[str, object], set[str]]]:
    """A profile fits when its look-ups find their files, and one folder has all of its modules."""
    for name, path in PROFILES.items():
        profile = read_manifest(path)
        files = {token.file for token in profile.tokens.values() if isinstance(token, Lookup)}
        modules = {entry.module for entry in profile.kernel if entry.module}
        for top in (top for top in (root, *root.parents) if all((top / f).is_file() for f in files)):
            for folder in dict.fromkeys(source.parent for source in sources):
                beside = [source for source in sources if source.parent == folder]
                if modules <= {module_name(str(source)) for source in beside}:
                    host = {"host_root": os.path.relpath(top, root)} if top != root else {}
                    yield {"name": name, "sources": scan.globs(beside, ()), "profile": name, **host}, modules


def _sources(root: Path, sources: list[PurePosixPath], files: list[PurePosixPath]) -> Survey:
    """With the real build's commands, if some compile these files."""
    about = scan.about_fp8(root, sources)
    stubs = scan.stubs(about)
    chosen = [file for file in about if str(file) not in stubs]
    names = listed(f"`{PurePosixPath(file).name}`" for file in stubs)
    problems = [f"Left out as stubs: {names}. If your build takes them for some GPUs, add a `swap`."] * bool(
        stubs
    )
    if others := len(sources) - len(about):
        problems.append(f"Left out, with no mention of FP8: {counted(others, 'source')}.")
    head: dict[str, object] = {"sources": scan.globs(chosen, files)}
    for database in scan.databases(root) if chosen[0].suffix == ".cu" else ():
        with suppress(UsageError):  # It is another project's.
            _modules(root, real := head | {"compile_commands": database})
            return Survey(real, problems=tuple(problems))
    problems += (
        f"`{file}` is excluded: another file has its stem. Give it a manifest of its own."
        for file in scan.namesakes(chosen)
    )
    return Survey(head | {"exclude": scan.namesakes(chosen)}, problems=tuple(problems))


def _of_cuda(root: Path, sources: list[PurePosixPath], toolchain: Toolchain) -> Survey:
    archs, files = [arch for arch in DEFAULT_ARCHS if arch in toolchain.archs], list(scan.walk(root))
    with compilers() as pool:
        scanner = scan.Scanner(toolchain, root, files, pool)
        for head, needed in _checkouts(root, sources):
            options = scanner.options(each for name, each in _modules(root, head).items() if name in needed)
            return Survey(head | options.keys | {"archs": archs})
        found = _sources(root, sources, files)
        modules = _modules(root, found.head)
        declared = scanner.kernels(modules, options := scanner.options(modules.values()))
        errors = scanner.errors(modules.values(), options)
    kernels = [each for each in declared if each.is_for_fp8] or declared
    routines = [each.routine for each in kernels]
    for name, module in modules.items():
        if module.is_source:
            routines += launchers(name, read_source(root / module.files[0]))
    head = found.head | options.keys
    if "compile_commands" not in head:
        head["archs"] = list(in_order((*archs, *(k.arch for k in kernels if k.arch in toolchain.archs))))
    broken = (
        f"`{module.files[0]}` does not compile: {error.placed_summary}" for module, error in errors.items()
    )
    launched = frozenset(each.routine for each in kernels if each.is_launched)
    return Survey(head, routines, launched, (*found.problems, *broken))


def of_files(root: Path, files: list[PurePosixPath], machine: Machine, loads: tuple[str, ...]) -> Survey:
    python = [
        str(file)
        for file in files
        if file.suffix == ".py"
        and (not files[1:] or (scan.is_own(file) and not _NO_LIBRARY.fullmatch(str(file))))
        and (not files[1:] or FP8_WORD.search(read_source(root / file)))
    ]
    if not (sources := scan.find_sources(files)) and not python:
        raise UsageError(f"there is no {', '.join(SUFFIXES)} file in {root}, and no .py file about FP8.")
    found = Survey()
    if sources:
        if machine.toolchain is None:
            raise MachineError(machine.toolchain_problem)
        found = _of_cuda(root, sources, machine.toolchain)
    for file in () if "profile" in found.head else python:
        try:
            found = replace(found, routines=[*found.routines, *functions(root, file, loads)])
        except UsageError as error:
            found = replace(found, problems=(*found.problems, str(error)))
    return found


def of_name(root: Path, name: str, loads: tuple[str, ...]) -> Survey:
    """For a module or a `torch.ops` namespace."""
    if not all(part.isidentifier() for part in name.split(".")):
        raise UsageError(f"there is no `{name}`. Name a folder, a file, a module or `torch.ops.namespace`.")
    if name.startswith(TORCH_OPS) and name.count(".") == 2:
        routines, top = (
            list(torch_ops(root, name, loads)),
            re.split(r"\W", (*loads, name[len(TORCH_OPS) :])[0])[0],
        )
    else:
        routines, top = functions(root, name, loads), name.partition(".")[0]
    return Survey({"packages": [top] * any(metadata.distributions(name=top or "?"))}, routines)
