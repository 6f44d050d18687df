"""Groups the cells of one target by root cause. A cell with two causes is in two findings."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from fp8matrix.core.archs import in_order
from fp8matrix.core.cells import CellId, cell_id, counted, grouped, listed, suite_of
from fp8matrix.core.divergence import Difference, Divergence, cast_dtypes, divergences
from fp8matrix.core.dtypes import DType
from fp8matrix.core.results import Cause, Evidence, Result, Verdict
from fp8matrix.core.symbols import is_mangled, source_name, spelled_dtypes

_RANGES_SHOWN = 6
_FAILED_RUN = (Verdict.WRONG, Verdict.CRASHED)


class Severity(StrEnum):
    """Findings are listed in this order."""

    FAULT = "fault"
    ERROR = "error"
    DIVERGENCE = "divergence"
    LIMIT = "limit"


class Kind(StrEnum):
    COMPILE_ERROR = "compile_error"
    SPELLING = "spelling"
    MANGLING = "mangling"
    WRONG_MODULE = "wrong_module"
    NOT_DECLARED = "not_declared"
    CRASHED = "crashed"
    WRONG = "wrong"
    BEHIND_NAME = "behind_name"
    ERROR = "error"
    DIVERGENCE = "divergence"
    ARCH_GUARD = "arch_guard"
    NOT_IMPLEMENTED = "not_implemented"
    DTYPE_REJECTED = "dtype_rejected"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Severity
    title: str
    details: tuple[str, ...]
    cells: tuple[Result, ...]
    witnesses: tuple[Result, ...]  # The fewest cells that show it, all of one op.
    location: str | None = None
    differences: tuple[Difference, ...] = ()


Cells = Sequence[Result]
Show = Callable[[DType, int], object]


def _kernels(cells: Cells) -> str:
    return counted(len({(cell.module, cell.symbol or cell.op) for cell in cells}), "kernel")


def _ops(cells: Cells) -> str:
    ops = {cell.op for cell in cells}
    return f"`{cells[0].op}`" if len(ops) == 1 else f"{len(ops):,} {suite_of(cells[0].op)} ops"


def _archs(cells: Iterable[Result]) -> str:
    return ", ".join(in_order(cell.arch for cell in cells))


def _quoted(names: Iterable[str | None]) -> str:
    return listed(f"`{name}`" for name in names if name)


@lru_cache(maxsize=4096)
def _respellings(symbol: str, near_miss: str) -> dict[str, tuple[DType, str]]:
    """Each spelling in the kernel's name that the host does not use, with its dtype and the host's."""
    pairs = zip(spelled_dtypes(symbol), spelled_dtypes(near_miss), strict=False)
    return {ours: (dtype, hosts) for (hosts, dtype), (ours, same) in pairs if dtype is same and hosts != ours}


def _name_keys(cell: Result) -> Iterator[tuple[Kind, Hashable]]:
    symbol, near_miss = cell.symbol or "", cell.near_miss or ""
    if is_mangled(near_miss):
        yield Kind.MANGLING, None
        if source_name(near_miss) == symbol:
            return
    for spelling in _respellings(symbol, near_miss) or [None]:
        yield Kind.SPELLING, spelling


def _keys(cell: Result) -> Iterator[tuple[Kind, Hashable]]:
    """Cells that share a key share a root cause."""
    if cell.verdict is Verdict.ERROR:
        yield Kind.ERROR, cell.message
    elif cell.verdict in _FAILED_RUN:
        yield Kind(cell.verdict), (suite_of(cell.op), cell.causes)
    elif cell.verdict is Verdict.UNREACHABLE:
        for cause in cell.causes:
            if cause is Cause.NAME_MISMATCH:
                yield from _name_keys(cell)
            elif cause in (Cause.ARCH_GUARD, Cause.COMPILE_ERROR):
                yield Kind(cause), cell.location or (cell.module or suite_of(cell.op), cell.exists_on)
            elif cause in (Cause.WRONG_MODULE, Cause.NOT_DECLARED):
                yield Kind(cause), cell.module
            else:
                yield Kind(cause), suite_of(cell.op)
        if cell.if_renamed in _FAILED_RUN:
            yield Kind.BEHIND_NAME, (suite_of(cell.op), cell.if_renamed, cell.if_renamed_causes)


def _spelling(cells: Cells, spelling: Hashable) -> str:
    if not isinstance(spelling, str):
        return f"A name that differs from the host's hides {_kernels(cells)}"
    pairs = [_respellings(cell.symbol or "", cell.near_miss or "")[spelling] for cell in cells]
    return (
        f"One spelling hides {_kernels(cells)}: {pairs[0][0]} is `{spelling}` in the kernels, "
        f"and the host asks for {_quoted(hosts for _, hosts in pairs)}"
    )


def _compile_error(cells: Cells, _key: Hashable) -> str:
    what = _quoted(cell.module for cell in cells) or _ops(cells)
    return f"A compile error in {what} takes out {_kernels(cells)} on {_archs(cells)}"


def _guard(cells: Cells, _key: Hashable) -> str:
    return f"An architecture guard leaves out {_kernels(cells)} on {_archs(cells)}"


def _behind_name(cells: Cells, _key: Hashable) -> str:
    first = cells[0]
    return f"After a rename, {_ops(cells)} would be {first.if_renamed}: {', '.join(first.if_renamed_causes)}"


_TITLES: dict[Kind, Callable[[Cells, Hashable], str]] = {
    Kind.COMPILE_ERROR: _compile_error,
    Kind.SPELLING: _spelling,
    Kind.MANGLING: lambda cells, _: f'C++ name mangling hides {_kernels(cells)}: `extern "C"` is missing',
    Kind.WRONG_MODULE: lambda cells, module: (
        f"The host looks in module `{module}` for {_kernels(cells)} that another module has"
    ),
    Kind.NOT_DECLARED: lambda cells, module: f"Module `{module}` lacks {_kernels(cells)} that the host names",
    Kind.CRASHED: lambda cells, _: f"{_ops(cells)} crashed: {', '.join(cells[0].causes)}",
    Kind.WRONG: lambda cells, _: f"{_ops(cells)} gave wrong bits: {', '.join(cells[0].causes)}",
    Kind.BEHIND_NAME: _behind_name,
    Kind.ERROR: lambda cells, _: f"{counted(len({cell.op for cell in cells}), 'op')} could not be checked",
    Kind.ARCH_GUARD: _guard,
    Kind.NOT_IMPLEMENTED: lambda cells, _: f"Not implemented: {_ops(cells)}",
    Kind.DTYPE_REJECTED: lambda cells, _: f"The dtype is rejected by {_ops(cells)}",
}
_SEVERITIES = {
    Kind.ERROR: Severity.ERROR,
    Kind.ARCH_GUARD: Severity.LIMIT,
    Kind.NOT_IMPLEMENTED: Severity.LIMIT,
    Kind.DTYPE_REJECTED: Severity.LIMIT,
}


def _after_rename(cells: Cells) -> list[str]:
    """What the near misses gave, for each level of evidence apart."""
    levels = []
    for evidence in reversed(Evidence):
        verdicts = Counter(cell.if_renamed for cell in cells if cell.if_renamed and cell.evidence is evidence)
        if verdicts:
            counts = ", ".join(f"{number:,} {verdict}" for verdict, number in verdicts.items())
            levels.append(f"{counts} ({evidence.label})")
    return [f"Cells after a rename: {'; '.join(levels)}."] if levels else []


def _near_miss_failure(cell: Result) -> str:
    if not cell.examples:
        return f"`{cell.near_miss}` on {cell.arch}: {cell.message}"
    example = cell.examples[0]
    inputs = ", ".join(f"{name} = {value}" for name, value in example.input.items())
    return (
        f"`{cell.near_miss}` on {cell.arch}: {cell.mismatches:,} of {cell.checked:,} wrong. "
        f"{inputs} gave {example.got}; right is {example.want}."
    )


def _details(kind: Kind, cells: Cells, witness: Result) -> list[str]:
    if kind is Kind.BEHIND_NAME:
        return [_near_miss_failure(witness)]
    if kind in (Kind.WRONG, Kind.CRASHED):
        return [f"`{witness.op}` on {witness.arch}: {witness.message}"]
    if kind in (Kind.SPELLING, Kind.MANGLING):
        return [witness.message, *_after_rename(cells)]
    if kind is Kind.NOT_DECLARED and len({cell.symbol for cell in cells}) > 1:
        return [witness.message, f"Missing: {_quoted(cell.symbol for cell in cells)}."]
    return [witness.message]


def _finding(kind: Kind, key: Hashable, cells: Cells, news: Container[CellId]) -> Finding:
    witness = min(
        cells, key=lambda cell: (cell_id(cell) not in news, len(cell.causes), -cell.evidence.strength)
    )
    return Finding(
        kind,
        _SEVERITIES.get(kind, Severity.FAULT),
        _TITLES[kind](cells, key),
        tuple(filter(None, _details(kind, cells, witness))),
        tuple(cells),
        (witness,),
        witness.location if kind in (Kind.ARCH_GUARD, Kind.COMPILE_ERROR) else None,
    )


def _range(difference: Difference, show: Show) -> str:
    source, destination = cast_dtypes(difference.op)
    ends = " to ".join(str(show(source, bits)) for bits in sorted({difference.first, difference.last}))
    outputs = ", ".join(f"{show(destination, bits)} on {arch}" for arch, bits in difference.outputs.items())
    return f"`{difference.op}` of {ends} gives {outputs}."


def _divergence(found: Divergence, show: Show) -> Finding:
    def choice(cell: Result) -> str:
        return cell.dialect[found.axis]

    sides = "; ".join(f"{name} on {_archs(side)}" for name, side in grouped(found.results, choice).items())
    op = found.differences[0].op if found.differences else found.results[0].op
    ranges = [difference for difference in found.differences if difference.op == op]
    details = [_range(difference, show) for difference in ranges[:_RANGES_SHOWN]]
    if more := len(found.differences) - len(details):
        details.append(f"The JSON report has {counted(more, 'more range')}.")
    witnesses = grouped((cell for cell in found.results if cell.op == op), choice)
    return Finding(
        Kind.DIVERGENCE,
        Severity.DIVERGENCE,
        f"{found.format} `{found.axis}` depends on the architecture: {sides}",
        tuple(details),
        found.results,
        tuple(side[0] for side in witnesses.values()),
        differences=found.differences,
    )


def _bits(dtype: DType, bits: int) -> str:
    return f"0x{bits:0{2 * dtype.size}X}"


def find(results: Sequence[Result], show: Show = _bits, news: Container[CellId] = ()) -> list[Finding]:
    """Faults first and honest limits last.

    `show` writes a dtype's bits for people. A finding is shown by one of the cells in `news`, if it has any.
    """
    groups: dict[tuple[Kind, Hashable], list[Result]] = {}
    for result in results:
        for key in _keys(result):
            groups.setdefault(key, []).append(result)
    findings = [_finding(kind, key, cells, news) for (kind, key), cells in groups.items()]
    findings += [_divergence(found, show) for found in divergences(results)]
    return sorted(findings, key=lambda finding: (list(Kind).index(finding.kind), -len(finding.cells)))
