"""What a report says around its matrix, as plain text that the terminal and Markdown both lay out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fp8matrix.cli.report.outcome import Outcome, Status
from fp8matrix.core.archs import in_order
from fp8matrix.core.cells import CellId, counted, format_of, grouped, listed
from fp8matrix.core.diff import Change, ChangeKind
from fp8matrix.core.findings import Finding, Severity
from fp8matrix.core.results import Evidence, Result, Verdict
from fp8matrix.core.runs import Report

_MOST_LINES = 12

_HEADINGS = {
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


@dataclass(frozen=True)
class Section:
    heading: str
    items: tuple[Item, ...]
    alarming: bool = False


def where(cells: Iterable[Result | CellId]) -> str:
    """Which ops on which architectures, without claiming a cell that is not among them."""
    rows = grouped(cells, lambda cell: cell.op)
    alike = grouped(rows, lambda op: frozenset(cell.arch for cell in rows[op]))
    return "; ".join(f"{listed(ops, 3)} on {', '.join(in_order(archs))}" for archs, ops in alike.items())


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
    levels = grouped(report.results, lambda result: result.evidence)
    lines = []
    for evidence in reversed(Evidence):
        counts = Counter(result.verdict for result in levels.get(evidence, ()))
        if counts:
            shown = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])
            lines.append(f"{evidence.label}: {shown}")
    return lines


def _untested(report: Report) -> Iterator[str]:
    for reason, alike in grouped(report.untested, lambda each: each.reason).items():
        yield f"{', '.join(each.arch for each in alike)}: {reason}"


def _skips(report: Report) -> Iterator[str]:
    skips = ((skipped, result) for result in report.results for skipped in result.skipped)
    for reason, alike in grouped(skips, lambda pair: pair[0].reason).items():
        cases = listed((case for skipped, _ in alike for case in skipped.cases), 2)
        yield f"{reason} ({cases}; in {counted(len({result.op for _, result in alike}), 'op')})"


def _dialects(report: Report) -> Iterator[str]:
    formats: dict[str, dict[str, dict[str, set[str]]]] = {}
    for result in report.results:
        for axis, choice in result.dialect.items():
            axes = formats.setdefault(format_of(result.op), {})
            axes.setdefault(axis, {}).setdefault(choice, set()).add(result.op)

    def chosen(choices: dict[str, set[str]]) -> str:
        if len(choices) == 1:
            return next(iter(choices))
        return " or ".join(f"{name} ({counted(len(ops), 'op')})" for name, ops in sorted(choices.items()))

    def line(fmt: str) -> str:
        return ", ".join(f"{axis} = {chosen(choices)}" for axis, choices in sorted(formats[fmt].items()))

    for text, alike in grouped(formats, line).items():
        yield f"{', '.join(alike)}: {text}"


def _unreached(report: Report) -> Iterator[str]:
    for module, kernels in grouped(report.unreached, lambda kernel: kernel.module).items():
        yield f"`{module}`: {listed((f'`{kernel.symbol}`' for kernel in kernels), 8)}"


def _capped(items: Sequence[Item]) -> tuple[Item, ...]:
    if len(items) <= _MOST_LINES + 1:
        return tuple(items)
    return (*items[:_MOST_LINES], Item(f"and {len(items) - _MOST_LINES:,} more, all in the JSON report"))


def _facts(report: Report) -> Iterator[Section]:
    facts = {
        "Untested": _untested(report),
        "Skipped cases": _skips(report),
        "Dialects": _dialects(report),
        "Kernels that no host name reaches": _unreached(report),
        "Notes": iter(report.notes),
    }
    for heading, lines in facts.items():
        yield Section(heading, _capped([Item(line) for line in lines]))


def headline(finding: Finding) -> str:
    return f"{finding.title} ({finding.location})" if finding.location else finding.title


def _item(outcome: Outcome, finding: Finding) -> Item:
    cells = f"Cells: {where(finding.cells)}"
    if outcome.accepts(finding):
        reason = outcome.reason(finding.cells)
        return Item(headline(finding), (f"Reason: {reason}",) if reason else ())
    if finding.severity is Severity.LIMIT and outcome.baseline is None:
        return Item(headline(finding), (*finding.details, cells))
    return Item(headline(finding), (*finding.details, cells), outcome.command(finding.witnesses))


def _findings(outcome: Outcome) -> Iterator[Section]:
    def heading(finding: Finding) -> str:
        return "Accepted by the baseline" if outcome.accepts(finding) else _HEADINGS[finding.severity]

    for name, findings in grouped(sorted(outcome.findings, key=outcome.accepts), heading).items():
        items = [_item(outcome, finding) for finding in findings]
        brief = name == _HEADINGS[Severity.LIMIT]
        yield Section(name, _capped(items) if brief else tuple(items), name == _HEADINGS[Severity.FAULT])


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
    every = (*_facts(outcome.report), *_findings(outcome), *_changes(outcome))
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
    if untested := in_order(each.arch for each in outcome.report.untested):
        gaps.append(f" Untested: {', '.join(untested)}.")
    return ("No fault beyond the baseline." if outcome.baseline else "No fault.") + "".join(gaps)
