"""Counts the cells of a table, with each level of evidence apart."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from fp8matrix.core.archs import CARDS, in_order, number
from fp8matrix.core.cells import grouped
from fp8matrix.core.gist import gist
from fp8matrix.core.results import Verdict
from fp8matrix.service.query.records import ColumnSummary, Count, Gap, Summary, Tally
from fp8matrix.service.store.matrix import Table
from fp8matrix.service.store.sheets import Sheet
from fp8matrix.suites import catalog

OTHER_OPS = "other"
_VERDICTS = list(Verdict)


def cards(arch: str) -> list[str]:
    return list(CARDS.get(f"sm_{number(arch)}", ()))


def by_suite(ops: Iterable[str]) -> dict[str, list[str]]:
    return grouped(ops, lambda op: catalog.OPS[op].suite if op in catalog.OPS else OTHER_OPS)


def count(sheets: Iterable[Sheet], ops: Sequence[str]) -> Count:
    cells = (cell for sheet in sheets for cell in map(sheet.stored.get, ops))
    kinds = Counter(cell and (cell.verdict, cell.evidence, cell.fault, bool(cell.fallback)) for cell in cells)
    tallies = [
        Tally(verdict=kind[0], evidence=kind[1], fault=kind[2], fallback=kind[3], count=total)
        for kind, total in kinds.items()
        if kind
    ]
    tallies.sort(key=lambda t: (not t.fault, _VERDICTS.index(t.verdict), -t.evidence.strength, t.fallback))
    return Count(tallies=tallies, untested=kinds[None])


def gaps(table: Table) -> Iterator[Gap]:
    reasons = (
        (sheet.column, op, sheet.gaps[op])
        for sheet in table.sheets
        for op in table.ops
        if op in sheet.gaps and op not in sheet.stored
    )
    for (target, _), alike in grouped(reasons, lambda gap: (gap[0].target, gist(gap[2], gap[1]))).items():
        columns, ops, texts = zip(*alike, strict=True)
        archs = in_order(column.arch for column in columns)
        yield Gap(target=target, reason=texts[0], ops=list(dict.fromkeys(ops)), archs=archs)


def summary(table: Table) -> Summary:
    suites = by_suite(table.ops)
    columns = [
        ColumnSummary(
            target=sheet.column.target,
            version=sheet.column.version,
            arch=sheet.column.arch,
            cards=cards(sheet.column.arch),
            total=count([sheet], table.ops),
            suites={suite: count([sheet], ops) for suite, ops in suites.items()},
        )
        for sheet in table.sheets
    ]
    return Summary(columns=columns, gaps=list(gaps(table)))
