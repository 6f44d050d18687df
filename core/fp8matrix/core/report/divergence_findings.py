"""Gathers the splits of many ops into a few findings: one for each aspect of each comparison."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from fp8matrix.core.formats.dtypes import DType
from fp8matrix.core.report.caveats import Columns, columns_of
from fp8matrix.core.report.divergence import Aspect, Between, Pairing, Side, Split, across_archs
from fp8matrix.core.report.findings import Finding, Kind, Severity, warned
from fp8matrix.core.results.archs import in_order
from fp8matrix.core.results.cells import (
    EVERYDAY_OPS,
    availability,
    cell_id,
    counted,
    format_of,
    grouped,
    listed,
    named_ops,
    suite_of,
)
from fp8matrix.core.results.ranges import Difference, cast_dtypes
from fp8matrix.core.results.runs import Report
from fp8matrix.core.results.variants import op_of

_LINES_SHOWN = 4
_LINES_WITH_RANGES = 2
_RANGES_SHOWN = 4

Show = Callable[[DType, int], object]
Splits = Sequence[Split]


def _places(sides: Iterable[Side]) -> str:
    return " and ".join(
        f"{f'in {source} ' if source else ''}on {', '.join(dict.fromkeys(side.place for side in alike))}"
        for source, alike in grouped(sides, lambda side: side.source).items()
    )


def _line(splits: Splits, between: Between) -> str:
    """What the splits of one op say. Two reports give a split for each architecture."""
    if between is Between.ARCHS:
        return "; ".join(f"{camp.behaviour} {_places(camp.sides)}" for camp in splits[0].camps)
    sides = ((camp.behaviour, side) for split in splits for camp in split.camps for side in camp.sides)
    camps = grouped(sides, lambda pair: (pair[0], pair[1].source))
    parts = [f"{words} {_places(side for _, side in alike)}" for (words, _), alike in camps.items()]
    stopped = [side for split in splits if split.aspect is Aspect.REACH for side in split.camps[0].sides]
    if stopped and (where := availability(side.result for side in stopped)):
        parts.append(f"{stopped[0].source} has it {where}")
    return "; ".join(parts)


def _range(difference: Difference, show: Show) -> str:
    source, destination = cast_dtypes(difference.op)
    ends = " to ".join(str(show(source, bits)) for bits in sorted({difference.first, difference.last}))
    outputs = "; ".join(
        f"{show(destination, bits)} {'in' if ' on ' in names[0] else 'on'} {', '.join(names)}"
        for bits, names in grouped(difference.outputs, difference.outputs.__getitem__).items()
    )
    return f"  {ends} gives {outputs}"


def _ranges(split: Split, most: int, show: Show) -> Iterator[str]:
    if ranges := split.differences:
        inputs = counted(sum(difference.count for difference in ranges), "input")
        more = f" (the first {most} of {len(ranges):,} ranges)" if len(ranges) > most else ""
        yield f"  `{split.op}` differs on {inputs}{more}:"
        yield from (_range(difference, show) for difference in ranges[:most])


def _telling(split: Split) -> tuple[bool, bool, bool]:
    """Sorts first the everyday ops, and then those that have their exact inputs."""
    return op_of(split.op) not in EVERYDAY_OPS, not split.differences, suite_of(split.op) != "cast"


def _stand_ins(splits: Splits) -> Iterator[str]:
    """Says so where a cell was set against another architecture's."""
    pairs = [split.sides for split in splits if len({side.result.arch for side in split.sides}) > 1]
    if pairs:
        asked, had = (", ".join(in_order(pair[end].result.arch for pair in pairs)) for end in (0, 1))
        yield f"{pairs[0][1].source} has no result on {asked}, so it is shown on {had}."


def _title(splits: Splits, pairing: Pairing | None) -> str:
    first, ops = splits[0], named_ops(split.op for split in splits)
    if first.aspect is Aspect.REACH and pairing:
        stopped, works = (camp.sides[0].source for camp in first.camps)
        return f"{ops} can be reached in {works}, and not in {stopped}"
    where = "between {} and {}".format(*pairing.names) if pairing else "between architectures"
    if first.aspect is Aspect.REACH:
        return f"{ops} can be reached on only some architectures"
    if first.aspect is Aspect.BITS:
        return f"The bits of {ops} differ {where}"
    formats = listed(sorted(format_of(split.op) for split in splits))
    axes = listed(f"`{axis}`" for split in splits for axis in split.axes)
    return f"The dialect of {formats} differs {where}: {axes}"


def _finding(splits: Splits, pairing: Pairing | None, show: Show) -> Finding:
    between = pairing.between if pairing else Between.ARCHS
    by_op = grouped(sorted(splits, key=_telling), lambda split: split.op)
    lines = grouped(by_op, lambda op: _line(by_op[op], between))
    shown = sorted(lines, key=lambda line: (_telling(by_op[lines[line][0]][0]), -len(lines[line])))
    details = []
    for place, line in enumerate(shown[:_LINES_SHOWN]):
        details.append(f"{listed(lines[line], 2)}: {line}")
        if place < _LINES_WITH_RANGES:
            details += _ranges(
                by_op[lines[line][0]][0], _RANGES_SHOWN // len(shown[:_LINES_WITH_RANGES]), show
            )
    if rest := sum(len(lines[line]) for line in shown[_LINES_SHOWN:]):
        details.append(f"It also covers {counted(rest, 'more op')}.")
    details += _stand_ins(splits) if pairing else ()

    def in_this_run(side: Side) -> bool:
        return not (pairing and between is Between.VERSIONS and side.source == pairing.names[0])

    cells = {cell_id(side.result): side.result for s in splits for side in s.sides if in_this_run(side)}
    witnesses = (camp.sides[0] for camp in by_op[lines[shown[0]][0]][0].camps)
    return Finding(
        Kind.DIVERGENCE,
        Severity.DIVERGENCE,
        _title(splits, pairing),
        tuple(details),
        tuple(cells.values()),
        tuple(side.result for side in witnesses if in_this_run(side)),
        between=between,
        splits=tuple(splits),
    )


def _topic(split: Split) -> Hashable:
    """Reach goes by who lacks it. Casts to integers, whose edges C leaves undefined, are kept apart."""
    if split.aspect is Aspect.REACH:
        return split.aspect, split.camps[0].sides[0].source
    return split.aspect, any(axis.startswith("integer_") for axis in split.axes)


def divergences(
    report: Report, pairings: Iterable[Pairing], show: Show, every: Columns | None = None
) -> list[Finding]:
    """Between the report's architectures, and in each pairing. `show` writes bits for people.

    If the reports are selections, `every` has all cells, so that no filter hides a caveat.
    """
    compared = [(None, across_archs(report)), *((pairing, pairing.splits()) for pairing in pairings)]
    peers = (
        side.result
        for pairing, splits in compared
        if pairing and pairing.between is Between.TARGETS
        for split in splits
        for side in split.sides
    )
    columns = every or columns_of((*peers, *report.results))
    return [
        warned(_finding(alike, pairing, show), report.target, columns)
        for pairing, splits in compared
        for alike in grouped(splits, _topic).values()
    ]
