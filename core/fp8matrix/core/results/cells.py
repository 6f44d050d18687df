"""How cells are named, grouped and counted in prose."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import NamedTuple, TypeVar

from fp8matrix.core.formats.dtypes import FP8
from fp8matrix.core.results.archs import CPU, in_order, number
from fp8matrix.core.results.result import Result
from fp8matrix.core.results.variants import op_of, variant_of

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

CUSTOM = "custom"  # The suite of the ops that manifests define.
FORMATS = frozenset(fmt.name for fmt in FP8)

# The ops that people meet first. Where one of them shows a finding, it is the example.
EVERYDAY_OPS = ("cast.f32.e4m3fn", "cast.f32.e5m2")


class CellId(NamedTuple):
    target: str
    row: str  # An op, or `op@variant`.
    arch: str

    @property
    def op(self) -> str:
        return op_of(self.row)


def cell_id(result: Result) -> CellId:
    return CellId(result.target, result.row, result.arch)


def skipped_cases(result: Result) -> frozenset[str]:
    return frozenset(case for skipped in result.skipped for case in skipped.cases)


def suite_of(op: str) -> str:
    return op.partition(".")[0]


@cache
def format_of(op: str) -> str:
    """The FP8 format whose dialect an op follows: the last one in its id."""
    return next((part for part in reversed(op_of(op).split(".")) if part in FORMATS), op)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Groups in the order in which they first appear."""
    groups: defaultdict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = 4) -> str:
    """Each once. A long list is cut short, and says by how much."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) <= most + 1:
        return ", ".join(distinct)
    return f"{', '.join(distinct[:most])} and {len(distinct) - most:,} more"


def named_ops(ops: Iterable[str]) -> str:
    """One op by its id, and more by their number: `3 cast ops`, or `9 ops` across suites."""
    first, *others = distinct = list(dict.fromkeys(ops))
    if not others:
        return f"`{first}`"
    in_one_suite = all(suite_of(op) == suite_of(first) for op in others)
    variant, *more = set(map(variant_of, distinct))
    of_variant = f" of variant `{variant}`" if variant and not more else ""
    return counted(len(distinct), f"{suite_of(first)} op" if in_one_suite else "op") + of_variant


def availability(refused: Iterable[Result]) -> str:
    """Where all of these cells' ops can be had: `from sm_89`, `on sm_80, sm_90`, or nothing."""
    cells = list(refused)
    shared = set.intersection(*(set(cell.exists_on) for cell in cells))
    gpus = in_order(shared - {CPU})
    if len(gpus) > 1 and all(0 < number(cell.arch) < number(gpus[0]) for cell in cells):
        return f"from {gpus[0]} (on {', '.join(gpus)})"
    return f"on {', '.join(in_order(shared))}" if shared else ""
