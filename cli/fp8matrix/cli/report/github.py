"""Annotations for GitHub Actions, as workflow commands on standard output."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fp8matrix.cli.report import prose
from fp8matrix.cli.report.outcome import Outcome, Status
from fp8matrix.cli.report.sections import conclusion
from fp8matrix.core.report.findings import Finding, Severity
from fp8matrix.core.results.cells import grouped
from fp8matrix.core.text.safe import clipped, one_line, printable

_KEPT = 10  # Of each level, in one step. GitHub drops the others without a word.
_SUMMARY_LENGTH = 100
_LEVELS = {Severity.FAULT: "error", Severity.ERROR: "warning", Severity.DIVERGENCE: "warning"}
_DATA = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_MESSAGE = str.maketrans(_DATA)
_IN_PROPERTY = str.maketrans(_DATA | {":": "%3A", ",": "%2C"})


class _Annotation(NamedTuple):
    level: str
    title: str
    message: str
    place: dict[str, str]


@contextmanager
def commands_stopped() -> Iterator[None]:
    """What is printed inside stays text, though a compiler's message may look like a command."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"::{token}::", flush=True)


def _command(level: str, message: str, **properties: str) -> str:
    pairs = ",".join(f"{name}={printable(text).translate(_IN_PROPERTY)}" for name, text in properties.items())
    return f"::{level} {pairs}::{printable(message).translate(_IN_MESSAGE)}"


def _place(outcome: Outcome, finding: Finding, workspace: Path) -> dict[str, str]:
    found = re.fullmatch(r"(.+?):(\d+)(?::\d+)?", finding.location or "")
    if not found or outcome.folder is None:
        return {}
    file, root = (outcome.folder / found[1]).resolve(), workspace.resolve()
    if not (file.is_relative_to(root) and file.is_file()):
        return {}
    return {"file": file.relative_to(root).as_posix(), "line": found[2]}


def stopped(message: str) -> str:
    return _command("error", message, title="fp8matrix")


def _of(outcome: Outcome, workspace: Path) -> Iterator[_Annotation]:
    """One for each root cause that is not accepted. An honest limit gets one only when it fails the run."""
    target = outcome.report.target
    for finding in outcome.findings:
        level = "error" if outcome.baseline and any(map(outcome.fails, finding.cells)) else None
        if (level := level or _LEVELS.get(finding.severity)) and not outcome.accepts(finding):
            lines = (*prose.details(finding), outcome.command(finding.witnesses, finding.between))
            place = _place(outcome, finding, workspace)
            yield _Annotation(level, f"{target}: {finding.title}", "\n".join(lines), place)
    for item in prose.change_items(change for change in outcome.changes if change.fails):
        yield _Annotation("error", f"{target}: baseline", "\n".join((item.headline, *item.details)), {})
    if outcome.status is Status.UNKNOWN:
        yield _Annotation("error", target, conclusion(outcome), {})


def annotations(outcomes: Sequence[Outcome], workspace: Path) -> Iterator[str]:
    """No more than GitHub keeps. Those that mark a line come first, and the last one names the rest."""
    found = (each for outcome in outcomes for each in _of(outcome, workspace))
    for level, alike in grouped(found, lambda each: each.level).items():
        if len(alike) > _KEPT:
            ranked = sorted(alike, key=lambda each: not each.place)
            shown, rest = ranked[: _KEPT - 1], ranked[_KEPT - 1 :]
            lines = (f"{each.title}: {clipped(one_line(each.message), _SUMMARY_LENGTH)}" for each in rest)
            alike = [
                *shown,
                _Annotation(level, f"fp8matrix: {len(rest)} more {level}s", "\n".join(lines), {}),
            ]
        yield from (_command(level, each.message, **each.place, title=each.title) for each in alike)
