"""What a cell means for someone who came to use its op, and what was really done to learn that."""

from collections.abc import Mapping
from typing import NamedTuple

from fp8matrix.core.report.view import CellView
from fp8matrix.core.report.wording import EVIDENCE, because
from fp8matrix.core.results.cells import grouped, listed
from fp8matrix.core.results.result import RAN, Cause, Evidence, Result, Verdict

_OWN_KERNELS = "builtin"  # Not a library that anyone can switch to.


class Advice(NamedTuple):
    sentence: str  # Whether it is a fault or a limit, and what to do.
    caveat: str  # What to know beside its message.


def advise(
    result: Result, is_disputed: bool, on_archs: Mapping[str, CellView], in_targets: Mapping[str, CellView]
) -> Advice:
    """The mappings hold the same op's other cells."""
    return Advice(_sentence(result, is_disputed, on_archs, in_targets), _caveat(result, on_archs))


def _sound(cells: Mapping[str, CellView]) -> str:
    """Only a pass of the target's own code, which nothing disputes, is worth sending someone to."""
    return listed(
        name
        for name, cell in cells.items()
        if cell.verdict is Verdict.PASS and not (cell.fallback or cell.is_disputed)
    )


def _way_out(result: Result, on_archs: Mapping[str, CellView], in_targets: Mapping[str, CellView]) -> str:
    if result.workaround:
        return "use the workaround below"
    if targets := _sound({name: cell for name, cell in in_targets.items() if name != _OWN_KERNELS}):
        return f"use a target that passes there ({targets})"
    if archs := _sound(on_archs):
        return f"use it where it passes ({archs})"
    if _sound(in_targets):
        return f"adapt fp8matrix's own CUDA kernel (the target {_OWN_KERNELS}), which passes there"
    return "avoid it there"


def _sentence(
    result: Result, is_disputed: bool, on_archs: Mapping[str, CellView], in_targets: Mapping[str, CellView]
) -> str:
    target, arch = result.target, result.arch
    if result.verdict is Verdict.ERROR:
        return (
            f"This is no verdict on {target}: an error kept it from being checked on {arch}, so run it again."
        )
    if result.verdict is Verdict.REACHABLE:
        step = f"run it on a GPU of {arch}" if result.evidence is Evidence.COMPILED else "check them yourself"
        return (
            f"No fault was found, but its values were not checked on {arch}, so {step} before you rely on it."
        )
    if result.verdict is Verdict.PASS:
        caveats = {
            "only through an eager kernel": result.fallback,
            "as forwarded code on another GPU": result.evidence is Evidence.FORWARDED,
            "in the cases that were not skipped": result.skipped,
        }
        said = ", ".join(
            [f"It gives the right bits on {arch}", *(text for text, holds in caveats.items() if holds)]
        )
        return (
            f"{said}, but another GPU or toolchain disagrees, so check yours."
            if is_disputed
            else f"{said}, so you can use it."
        )
    why, step = because(result.causes), _way_out(result, on_archs, in_targets)
    if not result.is_fault:
        return f"This is a limit of {target} on {arch}, and no fault: {why}, so {step}."
    whose = f"the eager kernel that {target} falls back on" if result.fallback else target
    return f"This is a fault of {whose} on {arch}: {why}, so {step}, and report it to its maintainers."


def did_not_build(result: Result) -> bool:
    is_crash = result.verdict is Verdict.CRASHED  # With nothing run, what crashed is the compiler.
    return result.evidence is Evidence.COMPILED and (is_crash or Cause.COMPILE_ERROR in result.causes)


def _caveat(result: Result, on_archs: Mapping[str, CellView]) -> str:
    """A refusal's message names the architectures that accept the op, and not whether it works on them."""
    faulty = [arch for arch in result.exists_on if arch in on_archs and on_archs[arch].fault]
    alike = grouped(faulty, lambda arch: on_archs[arch].causes)
    return " ".join(f"But on {listed(archs)} it has a fault: {because(why)}." for why, archs in alike.items())


def grounds(result: Result) -> str:
    """Its evidence in a sentence. What did not build was not assembled, and what was refused did not run."""
    if did_not_build(result):
        return f"The build for {result.arch} failed, so nothing was run."
    if result.evidence is Evidence.COMPILED:
        is_built = result.verdict is Verdict.REACHABLE or result.is_empty
        return f"It was built for {result.arch}, and not run." if is_built else "Nothing was run."
    said = f"{result.evidence.label.capitalize()}: {EVIDENCE[result.evidence]}."
    return said if result.kernel_verdict in RAN else said.replace("run on", "tried on")
