"""Says in a sentence how some ops fare in one version of a target."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from sqlalchemy.orm import Session

from fp8matrix.core.formats.dtypes import I64
from fp8matrix.core.report import wording
from fp8matrix.core.report.view import count
from fp8matrix.core.results.cells import grouped, listed, suite_of
from fp8matrix.core.results.result import FAILED, Evidence, Verdict
from fp8matrix.core.results.variants import op_of, parts_of, row_of
from fp8matrix.core.text.safe import clipped
from fp8matrix.service.db.tables import StoredCell
from fp8matrix.service.matrix import alternatives, columns
from fp8matrix.service.matrix.ask.records import Conclusion, Stance
from fp8matrix.service.matrix.columns import Column

_MOST_CELLS = 24
_MOST_CLAUSES = 4
_MOST_EXPLAINED = 3  # Of the ways in which the ops of one answer fail.
_WORKS = (Verdict.PASS, Verdict.REACHABLE)

# For one op, and for several.
_DOES = {
    Verdict.PASS: ("gives the right bits", "give the right bits"),
    Verdict.REACHABLE: (
        "builds, but its values were not checked",
        "build, but their values were not checked",
    ),
    Verdict.WRONG: ("gives wrong bits", "give wrong bits"),
    Verdict.UNREACHABLE: ("cannot be called", "cannot be called"),
    Verdict.CRASHED: ("crashes", "crash"),
    Verdict.ERROR: ("could not be checked", "could not be checked"),
    None: ("is untested", "are untested"),
}


def of(
    session: Session, chosen: Iterable[Column], ops: Sequence[str], every: Sequence[Column], tag: str | None
) -> Iterator[Conclusion]:
    """One for each set of the chosen columns that fare alike. Alternatives come from `every` column."""
    for alike in grouped(chosen, lambda column: tuple(_outcome(column, op) for op in ops)).values():
        yield _conclusion(session, alike, ops, every, tag)


def _outcome(column: Column, op: str) -> object:
    cell = column.stored.get(op)
    return cell and (cell.verdict, cell.evidence, cell.causes, bool(cell.fallback), bool(cell.dissent))


def _stance(cells: Sequence[StoredCell], asked: int) -> Stance:
    judged = [cell for cell in cells if cell.verdict is not Verdict.ERROR]
    working = [cell for cell in judged if cell.verdict in _WORKS]
    if not judged:
        return Stance.UNTESTED
    if not working:
        return Stance.NO if len(judged) == asked else Stance.NO_WHERE_TESTED
    if len(working) < len(judged):
        return Stance.PARTLY
    if any(cell.verdict is Verdict.REACHABLE for cell in judged):
        return Stance.BUILDS
    if any(cell.fallback for cell in judged):
        return Stance.FALLBACK
    return Stance.YES if len(judged) == asked else Stance.WHERE_TESTED


def _subject(some: Sequence[str], ops: Sequence[str]) -> str:
    """Some of the ops that were asked about, by the parts in which those differ."""
    if len(ops) <= 2:
        return " and ".join(f"`{op}`" for op in some)
    if len(some) == len(ops):
        return f"`{some[0]}` and {len(ops) - 1} more ops"
    shared = set.intersection(*(set(op_of(op).split(".")) for op in ops))

    def name(row: str) -> str:
        op, variant = parts_of(row)
        return row_of(".".join(part for part in op.split(".") if part not in shared) or op, variant)

    return f"{len(some)} of {len(ops)} ops ({listed((f'`{name(row)}`' for row in some), 3)})"


def _clause(column: Column, some: Sequence[str], ops: Sequence[str]) -> str:
    cell = column.stored.get(some[0])
    is_unrun = cell and cell.verdict is Verdict.WRONG and cell.evidence is Evidence.COMPILED
    does = "cannot be right" if is_unrun else _DOES[cell.verdict if cell else None][len(some) > 1]
    said = f"{_subject(some, ops)} {does}"
    if not cell:
        return said
    reason = f", as {wording.because(cell.causes)}" if cell.causes else ""
    disputed = "; another GPU or toolchain disagrees" if cell.dissent else ""
    return f"{said}{reason} ({wording.how(cell.evidence, cell.fallback)}{disputed})"


def _urgency(column: Column, op: str) -> tuple[bool, ...]:
    cell = column.stored.get(op)
    # Libraries refuse the narrow index types whatever the format, which hides the cause that matters.
    is_unusual = suite_of(op) == "index" and I64.name not in op.split(".")
    return (
        (True, True, True, is_unusual)
        if cell is None
        else (not cell.fault, cell.verdict in _WORKS, False, is_unusual)
    )


def _conclusion(
    session: Session, alike: Sequence[Column], asked: Sequence[str], every: Sequence[Column], tag: str | None
) -> Conclusion:
    column, archs = alike[0], [each.key.arch for each in alike]
    ops = sorted(asked, key=lambda op: _urgency(column, op))
    tested = [op for op in ops if op in column.stored]
    groups = list(grouped(ops, lambda op: _outcome(column, op)).values())
    clauses = [_clause(column, some, ops) for some in groups[:_MOST_CLAUSES]]
    if rest := sum(map(len, groups[_MOST_CLAUSES:])):
        clauses.append(f"{rest} more fare otherwise")
    stance = _stance([column.stored[op] for op in tested], len(ops))
    failing = [some for some in groups if some[0] in tested and column.stored[some[0]].verdict in FAILED]
    explained = failing[:_MOST_EXPLAINED] or groups[:1]
    firsts = [some[0] for some in explained]
    results = {op: cell.result for op, cell in columns.resolved(session, column.stored, firsts).items()}
    messages = {op: results[op].message if op in results else column.gaps.get(op) for op in firsts}
    lines = [
        f"`{op}`: {clipped(said)}" if ops[1:] else clipped(said) for op, said in messages.items() if said
    ]
    needs_another = stance not in (Stance.YES, Stance.WHERE_TESTED, Stance.FALLBACK)
    ways_out = [
        alternatives.of(column, some, results.get(some[0]), every) for some in explained if needs_another
    ]
    return Conclusion(
        target=column.key.target,
        version=column.key.version,
        tag=tag,
        archs=archs,
        ops=ops,
        stance=stance,
        sentence=f"On {', '.join(archs)}, {'; '.join(clauses)}.",
        diagnosis="\n".join(lines) or None,
        caveats=list(dict.fromkeys(caveat for each in ways_out for caveat in each.caveats)),
        count=count([column.stored], ops),
        cells=[*islice((each.summary(op) for op in tested for each in alike), _MOST_CELLS)],
        alternatives=list(
            {other.sentence: other for each in ways_out for other in each.alternatives}.values()
        ),
    )
