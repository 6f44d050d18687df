"""Finds, by calling them, the torch functions that launch Triton though their source does not show it."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec

from fp8matrix.core.kernelset.defaults import own_archs
from fp8matrix.core.kernelset.python_files import imported
from fp8matrix.core.manifest.bundled import is_bundled
from fp8matrix.core.manifest.model import read_manifest
from fp8matrix.core.manifest.stacks import STACKS
from fp8matrix.core.results.archs import CPU
from fp8matrix.core.results.result import Result, Verdict
from fp8matrix.core.results.variants import op_of
from fp8matrix.suites.op import Exchange
from fp8matrix.worker.bindings.functions import FunctionBinding
from fp8matrix.worker.child.compilers import SURVEY
from fp8matrix.worker.processes.process import Outcome
from fp8matrix.worker.targets.selection import Selection

TRIAL_ARCH = "sm_90"  # It has every format, so a function is least likely to turn it down.
_NO_KERNELS = {"torch", "numpy", "ml_dtypes", *sys.stdlib_module_names}


def candidates(selection: Selection) -> Iterator[tuple[str, FunctionBinding]]:
    """The selected rows that are taken for eager, each with the binding that it would have as Triton."""
    target = selection.target
    if is_bundled(target.root) or target.missing or not find_spec("triton"):
        return
    for row, binding in target.functions.items():
        if (
            isinstance(binding, FunctionBinding)
            and binding.stack.name == "torch"
            and any(row in rows for rows in selection.cells.values())
            and not isinstance(target.catalog[op_of(row)].rule, Exchange)
        ):
            yield row, replace(binding, compiler="triton")


def gave_values(outcome: Outcome | None) -> bool:
    return isinstance(outcome, Result) and outcome.verdict in (Verdict.PASS, Verdict.WRONG)


def needs_a_trial(
    selection: Selection, row: str, binding: FunctionBinding, seen: Mapping[str, Outcome]
) -> bool:
    """On the host a function may refuse, or take another path, before it comes to its kernels."""
    asked = {arch for arch, rows in selection.cells.items() if row in rows}
    has_settled = any(gave_values(seen.get(arch)) for arch in asked - {CPU} or asked)
    if has_settled or binding.native_only or not archs_for(selection, row):
        return False
    root = selection.target.root
    return not binding.is_file or not _NO_KERNELS.issuperset(imported(root / binding.file, root)[1])


def has_launched(trial: Outcome | None) -> bool:
    """A trial that did not come to its end still has what it was sent with."""
    return isinstance(trial, Result) and SURVEY not in trial.configurations and not trial.fallback


def archs_for(selection: Selection, row: str) -> list[str]:
    """Those that a row would have had as Triton from the start."""
    archs = [arch for arch, rows in selection.cells.items() if row in rows and arch != CPU]
    if not selection.request.archs:
        archs += own_archs(read_manifest(selection.target.manifest), False, [STACKS["triton"]])
    return [arch for arch in dict.fromkeys(archs) if arch != CPU]
