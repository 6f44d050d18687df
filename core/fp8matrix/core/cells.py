"""How cells are named, grouped and counted in prose."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import NamedTuple, TypeVar

from fp8matrix.core.dtypes import FP8
from fp8matrix.core.results import Result

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

_FORMATS = {fmt.name for fmt in FP8}


class CellId(NamedTuple):
    target: str
    op: str
    arch: str


def cell_id(result: Result) -> CellId:
    return CellId(result.target, result.op, result.arch)


def suite_of(op: str) -> str:
    return op.partition(".")[0]


@cache
def format_of(op: str) -> str:
    """The FP8 format whose dialect an op follows: the last one in its id."""
    return next((part for part in reversed(op.split(".")) if part in _FORMATS), op)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Groups in the order in which they first appear."""
    groups: defaultdict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 4) -> str:
    """Each once. A long list is cut short, and says by how much."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) <= most + 1:
        return ", ".join(distinct)
    return f"{', '.join(distinct[:most])} and {len(distinct) - most:,} more"
