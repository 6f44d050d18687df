"""What a report says around its matrix, as plain text that the terminal and Markdown both lay out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fp8matrix.cli.report.facts import facts
from fp8matrix.cli.report.outcome import Outcome, Status
from fp8matrix.core.archs import in_order
from fp8matrix.core.cells import CellId, counted, grouped, listed
from fp8matrix.core.diff import Change, ChangeKind
from fp8matrix.core.findings import Finding, Severity
from fp8matrix.core.results import Result, Verdict
from fp8matrix.core.runs import Report
from fp8matrix.core.text import clipped

_MOST_LINES = 12
_MOST_PLACES = 2
_LONGEST_DETAIL = 1000

HEADINGS = {
    Severity.FAULT: "Faults",
    Severity.ERROR: "Errors, which say nothing about the target",
    Severity.DIVERGENCE: "Divergences",
    Severity.LIMIT: "Honest limits",
}


@dataclass(frozen=True)
class Item:
    headline: str
    details: tuple[str, ...] = ()
    command: str | None = None
    reproducer: str | None = None


@dataclass(frozen=True)
class Section:
    heading: str
    items: tuple[Item, ...]
    alarming: bool = False


def where(cells: Iterable[Result | CellId]) -> str:
    """Which ops on which architectures, without claiming a cell that is not among them."""
    rows = grouped(cells, lambda cell: cell.op)
    alike = grouped(rows, lambda op: frozenset(cell.arch for cell in rows[op]))
    places = sorted(alike.items(), key=lambda place: -len(place[1]))
    shown = places if len(places) <= _MOST_PLACES + 1 else places[:_MOST_PLACES]
    parts = [
        f"{listed(ops, 3 if len(shown) == 1 else 2)} on {', '.join(in_order(archs))}" for archs, ops in shown
    ]
    rest = sum(len(ops) for _, ops in places[len(shown) :])
    return "; ".join([*parts, f"and {counted(rest, 'more op')}"] if rest else parts)


def setting(report: Report) -> str:
    environment = report.environment
    depths = sorted({result.depth for result in report.results if result.depth})
    parts = (
        environment.gpu and f"{environment.gpu} ({environment.gpu_arch})",
        environment.driver and f"driver {environment.driver}",
        environment.compiler,
        *(f"{name} {version}" for name, version in environment.packages.items()),
        depths and f"{' and '.join(depths)} depth, seed {environment.seed}",
    )
    return ", ".join(part for part in parts if isinstance(part, str) and part)


def tallies(report: Report) -> list[str]:
    """A line for each level of evidence: they are never added up."""
    levels = grouped(report.results, lambda result: (result.evidence, bool(result.fallback)))
    lines = []
    for (evidence, fell_back), results in sorted(
        levels.items(), key=lambda pair: (-pair[0][0].strength, pair[0][1])
    ):
        counts = Counter(result.verdict for result in results)
        shown = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])
        lines.append(f"{evidence.label}{', by an eager fallback' if fell_back else ''}: {shown}")
    return lines


def _capped(items: Sequence[Item]) -> tuple[Item, ...]:
    if len(items) <= _MOST_LINES + 1:
        return tuple(items)
    return (*items[:_MOST_LINES], Item(f"and {len(items) - _MOST_LINES:,} more, all in the JSON report"))


def _facts(outcome: Outcome) -> Iterator[Section]:
    for heading, lines in facts(outcome).items():
        yield Section(heading, _capped([Item(line) for line in lines]))


def headline(finding: Finding) -> str:
    return f"{finding.title} ({finding.location})" if finding.location else finding.title


def details(finding: Finding) -> tuple[str, ...]:
    """With its cells, unless the lines of a divergence have named them."""
    cells = () if finding.splits else (f"Cells: {where(finding.cells)}",)
    return (*(clipped(detail, _LONGEST_DETAIL) for detail in finding.details), *cells)


def _item(outcome: Outcome, finding: Finding) -> Item:
    if outcome.accepts(finding):
        reason = outcome.reason(finding.cells)
        return Item(headline(finding), (f"Reason: {reason}",) if reason else ())
    script = None if finding.splits else finding.witnesses[0].reproducer
    is_quiet = finding.severity is Severity.LIMIT and outcome.baseline is None
    command = None if is_quiet else outcome.command(finding.witnesses, finding.between)
    return Item(headline(finding), details(finding), command, script)


def _findings(outcome: Outcome) -> Iterator[Section]:
    def heading(finding: Finding) -> str:
        return "Accepted by the baseline" if outcome.accepts(finding) else HEADINGS[finding.severity]

    for name, findings in grouped(sorted(outcome.findings, key=outcome.accepts), heading).items():
        items = [_item(outcome, finding) for finding in findings]
        brief = name == HEADINGS[Severity.LIMIT]
        yield Section(name, _capped(items) if brief else tuple(items), name == HEADINGS[Severity.FAULT])


def change_items(changes: Iterable[Change]) -> list[Item]:
    return [
        Item(f"{kind.replace('_', ' ')}: {detail}", (f"Cells: {where(change.cell for change in alike)}",))
        for (kind, detail), alike in grouped(changes, lambda change: (change.kind, change.detail)).items()
    ]


def _changes(outcome: Outcome) -> Iterator[Section]:
    failing = [change for change in outcome.changes if change.fails]
    stale = [change for change in outcome.changes if change.kind is ChangeKind.FIXED]
    others = [
        change for change in outcome.changes if not change.fails and change.kind is not ChangeKind.FIXED
    ]
    yield Section("Changes that fail against the baseline", tuple(change_items(failing)), alarming=True)
    yield Section("Stale baseline entries, which --write-baseline updates", _capped(change_items(stale)))
    yield Section("Other changes against the baseline", _capped(change_items(others)))


def sections(outcome: Outcome) -> list[Section]:
    every = (*_facts(outcome), *_findings(outcome), *_changes(outcome))
    return [section for section in every if section.items]


def conclusion(outcome: Outcome) -> str:
    doubt = f" Also, {outcome.doubt}." if outcome.doubt else ""
    if outcome.status is Status.UNKNOWN:
        return f"Could not tell: {outcome.doubt}."
    if outcome.failing_changes:
        return f"Failed: the baseline does not accept {counted(len(outcome.failing_changes), 'cell')}.{doubt}"
    if outcome.status is Status.FAULT:
        faults = sum(finding.severity is Severity.FAULT for finding in outcome.findings)
        return f"Failed: {counted(faults, 'fault')}.{doubt}"
    results = outcome.report.results
    if not results:
        return "Nothing was tested."
    gaps = []
    if unchecked := in_order(result.arch for result in results if result.verdict is Verdict.REACHABLE):
        some = any(result.verdict is Verdict.PASS and result.arch in unchecked for result in results)
        gaps.append(f" {'Some values' if some else 'Values'} were not checked on {', '.join(unchecked)}.")
    for words, is_partial in (("Untested:", False), ("Some ops are untested on", True)):
        if archs := in_order(each.arch for each in outcome.report.untested if bool(each.ops) is is_partial):
            gaps.append(f" {words} {', '.join(archs)}.")
    if diverging := sum(bool(each.splits) and not outcome.accepts(each) for each in outcome.findings):
        gaps.append(f" {counted(diverging, 'divergence')}.")
    return ("No fault beyond the baseline." if outcome.baseline else "No fault.") + "".join(gaps)
