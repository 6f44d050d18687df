"""A table in brief: the counts of each column and suite, and why cells are untested."""

from collections.abc import Iterator

from fp8matrix.core.report.messages import template
from fp8matrix.core.report.wording import cards
from fp8matrix.core.results.archs import in_order
from fp8matrix.core.results.cells import grouped, suite_of
from fp8matrix.service.matrix.records import ColumnSummary, Gap, Summary
from fp8matrix.service.matrix.table import Table


def _gaps(table: Table) -> Iterator[Gap]:
    reasons = (
        (column.key, op, column.gaps[op])
        for column in table.columns
        for op in table.ops
        if op in column.gaps and op not in column.stored
    )
    for (target, _), alike in grouped(reasons, lambda gap: (gap[0].target, template(gap[2], gap[1]))).items():
        keys, ops, texts = zip(*alike, strict=True)
        archs = in_order(key.arch for key in keys)
        yield Gap(target=target, reason=texts[0], ops=list(dict.fromkeys(ops)), archs=archs)


def _columns(table: Table, target: str) -> Iterator[ColumnSummary]:
    ops = table.ops_of(target)
    suites = grouped(ops, suite_of)
    for column in table.of(target):
        yield ColumnSummary(
            target=target,
            version=column.key.version,
            arch=column.key.arch,
            cards=cards(column.key.arch),
            total=table.count([column], ops),
            suites={suite: table.count([column], own) for suite, own in suites.items()},
            is_clear=table.is_clear([column]),
        )


def summary(table: Table) -> Summary:
    columns = [column for version in table.versions for column in _columns(table, version.target)]
    return Summary(columns=columns, gaps=list(_gaps(table)))
