"""Puts a draft together, and writes it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from fp8matrix.core.errors import UsageError
from fp8matrix.core.formats.symbols import FP8_WORD, source_name
from fp8matrix.core.kernelset.tree import work_tree
from fp8matrix.core.manifest.bundled import BUNDLED
from fp8matrix.core.manifest.model import FILE_NAME, Manifest
from fp8matrix.core.results.archs import NATIVE
from fp8matrix.worker.draft import survey, text
from fp8matrix.worker.draft.candidates import Family, families
from fp8matrix.worker.draft.entries import entries, resolve_entries, unbound
from fp8matrix.worker.draft.names import library_prefixes, possible_ops
from fp8matrix.worker.draft.routines import Kind, Routine, Takes
from fp8matrix.worker.draft.scan import walk
from fp8matrix.worker.draft.search import Finding, search
from fp8matrix.worker.draft.trials import trials
from fp8matrix.worker.machine import Machine
from fp8matrix.worker.run.runner import OnProgress


@dataclass(frozen=True)
class Draft:
    path: Path
    profile: str | None = None
    findings: tuple[Finding, ...] = ()
    names: int = 0  # Kernels that are only looked up.
    problems: tuple[str, ...] = ()


def _name(typed: str) -> str:
    name = " ".join(typed.replace("\\", " ").split())[:60].strip() or "kernels"
    return f"my-{name}" if name.lower() in BUNDLED else name


def _families(found: survey.Survey) -> list[Family]:
    """What a launcher calls or launches is checked through it, with its real dispatch."""
    prefixes = library_prefixes([each.name for each in found.routines if each.kind is Kind.KERNEL])
    every = [family for each in found.routines for family in families(each, prefixes)]
    outer = {family.routine for family in every if family.routine.kind is Kind.LAUNCHER}

    def is_inner(routine: Routine) -> bool:
        word = re.compile(rf"\b{re.escape(name := source_name(routine.name))}\b")
        beside = [each for each in outer if each.where == routine.where and source_name(each.name) != name]
        return any(routine in found.launched or word.search(each.body) for each in beside)

    return [family for family in every if not is_inner(family.routine)]


def _left_over(found: survey.Survey, findings: Sequence[Finding]) -> tuple[list[Routine], list[Routine]]:
    """The kernels that nothing runs, and the routines that look like ops and have no entry."""
    drafted = {each.candidate.routine for each in findings}
    active = {each.candidate.routine for each in findings if each.is_active}
    hosts = {each.where for each in active if each.kind is Kind.LAUNCHER}
    kernels = [
        each
        for each in found.routines
        if each.kind is Kind.KERNEL
        and each not in active
        and not (each in found.launched and each.where in hosts)
    ]

    def is_of_note(routine: Routine) -> bool:
        if routine.kind is Kind.KERNEL:
            return routine in kernels and routine not in found.launched
        arrays = sum(slot.takes in (Takes.POINTER, Takes.TENSOR, Takes.ANYTHING) for slot in routine.slots)
        is_plain = arrays > routine.is_cuda and "<" not in routine.name
        return is_plain and bool(FP8_WORD.search(routine.signature) and possible_ops(routine))

    return kernels, [each for each in found.routines if each not in drafted and is_of_note(each)]


def write_draft(
    what: str | Path, machine: Machine, loads: Sequence[str] = (), progress: OnProgress | None = None
) -> Draft:
    """For a module or a namespace, the manifest goes in the current folder."""
    given = Path(what).expanduser()
    folder = given if given.is_dir() else given.parent if given.is_file() else Path()
    root, path = folder.resolve(), folder / FILE_NAME
    if os.path.lexists(path):
        raise UsageError(f"`{path}` already exists. Move it away to have a new one drafted.")
    if given.exists():
        files = list(walk(root)) if given.is_dir() else [PurePosixPath(given.name)]
        name, found = work_tree(root).name, survey.of_files(root, files, machine, tuple(loads))
    else:
        name, found = str(what), survey.of_name(root, str(what), tuple(loads))
    head = {"name": _name(name)} | found.head
    with trials(root, Manifest.model_validate(head), machine, progress) as trying:
        findings = search(trying, _families(found))
    kernels, unknown = _left_over(found, findings)
    if not (findings or kernels or "profile" in head):
        said = f"nothing in `{what}` has the name and the parameters of an op."
        raise UsageError("\n".join((said, *found.problems[:5])))
    if machine.gpus and "sources" not in head and any(each.was_run for each in findings):
        head["archs"] = [NATIVE]  # Nothing showed that it runs on the host.
    lines = [
        *text.table(None, head),
        *(line for problem in found.problems for line in text.comment(f"CHECK: {problem}")),
        "",
        *entries(findings),
        *unbound(unknown),
        *resolve_entries(kernels),
    ]
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join(lines).rstrip() + "\n")
    except OSError as error:
        raise UsageError(f"cannot write `{path}`: {error.strerror}.") from None
    profile = str(head["profile"]) if "profile" in head else None
    return Draft(path, profile, tuple(findings), len(kernels), found.problems)
