"""Lays a table's ops out on a page: a row each if they are few, and else as tiles under each suite."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fp8matrix.core.formats.dtypes import DTYPES
from fp8matrix.core.results.cells import grouped, suite_of
from fp8matrix.service.matrix.explorer import CAST
from fp8matrix.service.matrix.table import Table
from fp8matrix.suites import catalog

FEW_OPS = 40  # Up to this many get a row each, with their verdicts spelled out.
_DTYPES = [dtype.name for dtype in DTYPES]


@dataclass(frozen=True)
class Tiles:
    """Ops by their last dtype, and by the rest of their id. For casts that is destination and source."""

    dtypes: list[str]
    rows: dict[str, list[str | None]]


@dataclass(frozen=True)
class Section:
    suite: str
    size: int
    is_open: bool
    ops: Sequence[str]  # Those that get a row each.
    tiles: Tiles | None


@dataclass(frozen=True)
class Grid:
    sections: list[Section]
    is_short: bool  # Each op has a row, and no suite folds.
    casts: Tiles | None  # They get a card of their own, below the table.
    omitted: int  # Ops that are untested in every column, and have no row.


def _tiles(ops: Sequence[str]) -> Tiles | None:
    """Only for the catalogue's ops, with no variants: a project names its own as it likes."""
    ends = {op.rpartition(".")[2] for op in ops}
    if not (ends.issubset(_DTYPES) and all(op in catalog.OPS for op in ops)):
        return None
    dtypes = sorted(ends, key=_DTYPES.index)
    stems = grouped(ops, lambda op: op.rpartition(".")[0])
    rows = {
        stem.partition(".")[2]: [op if (op := f"{stem}.{dtype}") in own else None for dtype in dtypes]
        for stem, own in stems.items()
    }
    return Tiles(dtypes, rows)


def arrange(table: Table, unfolded: Collection[str]) -> Grid:
    tested = set(table.tested_ops)
    is_short = len(tested) <= FEW_OPS
    listed = set(table.ops) if len(table.ops) <= FEW_OPS else tested
    suites = grouped(table.ops, suite_of)
    sections, casts = [], None
    for suite, ops in suites.items():
        rows = [op for op in ops if op in listed]
        if is_short and not rows:
            continue
        tiles = None if is_short else _tiles(ops)
        is_open = is_short or suite in unfolded or (not unfolded and len(suites) == 1)
        if tiles and suite == CAST:
            casts, is_open = tiles if rows else None, False
        sections.append(Section(suite, len(ops), is_open, [] if tiles else rows, tiles))
    return Grid(sections, is_short, casts, len(table.ops) - len(listed) if is_short else 0)
