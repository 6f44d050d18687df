"""Folds a report's cells into a table that fits a screen: like ops share a row, like archs a column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from fp8matrix.core.archs import in_order
from fp8matrix.core.cells import grouped, suite_of
from fp8matrix.core.results import Cause, Evidence, Result, Verdict
from fp8matrix.core.runs import Report
from fp8matrix.core.states import RAN

UNTESTED = "untested"
SKIPS_MARK = "*"

# Up to this many ops of a suite that fail alike keep a row each.
_OWN_ROWS = 6


class Tone(Enum):
    GOOD = auto()
    UNCHECKED = auto()
    LIMIT = auto()
    FAULT = auto()
    ERROR = auto()
    ABSENT = auto()


class Entry(NamedTuple):
    text: str
    tone: Tone
    causes: tuple[Cause, ...] = ()  # They keep apart columns that would look alike.


@dataclass(frozen=True)
class Column:
    archs: tuple[str, ...]
    evidence: str  # That of most of its cells. The others say theirs.
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Matrix:
    labels: tuple[str, ...]
    causes: tuple[str, ...]
    columns: tuple[Column, ...]
    legend: tuple[str, ...]


_TONES = {Verdict.PASS: Tone.GOOD, Verdict.REACHABLE: Tone.UNCHECKED, Verdict.ERROR: Tone.ERROR}
_MARKS = {Evidence.NATIVE: "[n]", Evidence.FORWARDED: "[f]", Evidence.COMPILED: "[b]"}

Row = dict[str, Result]


def _label(ops: Sequence[str]) -> str:
    """What the ops have in common, as `arith.*.e4m3fn (28 ops)`."""
    if len(ops) == 1:
        return ops[0]
    parts = [op.split(".") for op in ops]
    if len(set(map(len, parts))) > 1:
        return f"{parts[0][0]}.* ({len(ops)} ops)"
    common = [column[0] if len(set(column)) == 1 else "*" for column in zip(*parts, strict=True)]
    kept = [part for part, last in zip(common, ["", *common], strict=False) if not part == last == "*"]
    return f"{'.'.join(kept)} ({len(ops)} ops)"


def _fold(results: Sequence[Result], archs: Sequence[str]) -> list[dict[str, Row]]:
    rows: dict[str, Row] = {}
    for result in results:
        rows.setdefault(result.op, {})[result.arch] = result

    def pattern(op: str) -> tuple[object, ...]:
        cells = map(rows[op].get, archs)
        return tuple(cell and (cell.verdict, cell.evidence, cell.causes, cell.if_renamed) for cell in cells)

    folded = []
    for suite in grouped(rows, suite_of).values():
        clean: list[list[str]] = []
        others: list[list[str]] = []
        for ops in grouped(suite, pattern).values():
            cells = rows[ops[0]].values()
            if all(cell.verdict in (Verdict.PASS, Verdict.REACHABLE) for cell in cells):
                clean.append(ops)
            elif len(ops) <= _OWN_ROWS and any(cell.is_fault for cell in cells):
                others += [[op] for op in ops]
            else:
                others.append(ops)
        folded += [{op: rows[op] for op in ops} for ops in (*clean, *others)]
    return folded


def _entry(cells: Sequence[Result], usual: Evidence | None) -> Entry:
    if not cells:
        return Entry(UNTESTED, Tone.ABSENT)
    first = cells[0]
    tone = Tone.FAULT if first.is_fault else _TONES.get(first.verdict, Tone.LIMIT)
    text = first.verdict.upper() if tone in (Tone.FAULT, Tone.ERROR) else first.verdict.value
    if tone in (Tone.GOOD, Tone.UNCHECKED) and any(cell.skipped for cell in cells):
        text += SKIPS_MARK
    return Entry(text if first.evidence is usual else f"{text} {_MARKS[first.evidence]}", tone, first.causes)


def _causes(row: Row) -> str:
    """A cause that only some of the failing cells have says which, or a name would pass for a guard."""
    failing = in_order(arch for arch, cell in row.items() if cell.causes)
    having = {cause: tuple(arch for arch in failing if cause in row[arch].causes) for cause in Cause}
    alike = grouped(filter(having.get, Cause), having.__getitem__)
    parts = [
        ", ".join(causes) + (f" on {', '.join(archs)}" if len(archs) < len(failing) else "")
        for archs, causes in sorted(alike.items(), key=lambda pair: -len(pair[0]))
    ]
    if renamed := [verdict for verdict in RAN if any(cell.if_renamed is verdict for cell in row.values())]:
        parts.append(f"if renamed: {', '.join(renamed)}")
    return "; ".join(parts)


def _legend(columns: Sequence[Column]) -> tuple[str, ...]:
    entries = {entry for column in columns for entry in column.entries}
    tones, texts = {entry.tone for entry in entries}, " ".join(entry.text for entry in entries)
    legend = {
        "reachable: builds and resolves, values not checked": Tone.UNCHECKED in tones,
        "unreachable in lower case: an honest limit": Tone.LIMIT in tones,
        f"{SKIPS_MARK} some cases were skipped": SKIPS_MARK in texts,
        **{f"{mark} {evidence.label}": mark in texts for evidence, mark in _MARKS.items()},
    }
    return tuple(line for line, needed in legend.items() if needed)


def fold(report: Report) -> Matrix:
    by_arch = grouped(report.results, lambda result: result.arch)
    archs = in_order([*by_arch, *(each.arch for each in report.untested)])
    groups = _fold(report.results, archs)

    def column(arch: str) -> tuple[str, tuple[Entry, ...]]:
        levels = Counter(result.evidence for result in by_arch.get(arch, ()))
        usual = max(levels, key=levels.__getitem__, default=None)
        rows = ([row[arch] for row in group.values() if arch in row] for group in groups)
        return usual.label if usual else "no evidence", tuple(_entry(cells, usual) for cells in rows)

    columns = [Column(tuple(alike), *shared) for shared, alike in grouped(archs, column).items()]
    return Matrix(
        tuple(_label(list(group)) for group in groups),
        tuple(_causes(next(iter(group.values()))) for group in groups),
        tuple(columns),
        _legend(columns),
    )
