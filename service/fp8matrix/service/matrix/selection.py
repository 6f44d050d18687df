"""The ops that a filter selects, of the catalog and beyond it."""

import fnmatch
from collections.abc import Collection

from fp8matrix.core.errors import UsageError
from fp8matrix.core.results.cells import CUSTOM, suite_of
from fp8matrix.core.results.variants import NAME_RULE, RESOLVE, has_variant, is_name, op_of, parts_of, row_of
from fp8matrix.service.common.filters import Filter, printable
from fp8matrix.suites import catalog

_POSITION = {op: position for position, op in enumerate(catalog.OPS)}


def select_ops(wanted: Filter, uncatalogued: Collection[str]) -> list[str]:
    """In display order."""
    patterns, suites = wanted.ops, wanted.suites
    chosen = catalog.OPS.named_suites(suites, CUSTOM, suite_of(RESOLVE))
    allowed = {op for op in (*catalog.OPS, *uncatalogued) if not chosen or suite_of(op) in chosen}
    matched = {op for pattern in patterns for op in _matching(pattern, uncatalogued)} if patterns else allowed
    if not (selected := allowed & matched) and patterns:
        raise UsageError(f"no op of {', '.join(suites)} matches {', '.join(patterns)}.")
    return sorted(selected, key=op_order)


def one_op(typed: str, uncatalogued: Collection[str] = ()) -> str:
    """The row that a path names. Unlike in a filter, an op does not stand for its variants."""
    if typed in catalog.OPS or typed in uncatalogued:
        return typed
    op, variant = parts_of(printable(typed))
    found, *more = select_ops(Filter(ops=(op,)), set(map(op_of, uncatalogued)))
    if more:
        raise UsageError(f"this takes one op, and `{typed}` matches {len(more) + 1}.")
    if variant and not is_name(variant):
        raise UsageError(f"`{typed}` names no one variant. A variant has {NAME_RULE}.")
    return row_of(found, variant)


def op_order(row: str) -> tuple[int, str]:
    return _POSITION.get(op_of(row), len(_POSITION)), row


def _matching(pattern: str, uncatalogued: Collection[str]) -> list[str]:
    is_asked, wanted = catalog.op_filter([pattern], ()), op_of(pattern)
    # Unlike in a run, any pattern takes the bare names that it matches.
    others = [
        row
        for row in uncatalogued
        if is_asked(row) or (fnmatch.fnmatchcase(op_of(row), wanted) and has_variant(row, pattern))
    ]
    try:
        plain = [op.id for op in catalog.OPS.matching(wanted) if has_variant(op.id, pattern)]
    except UsageError:
        if not others:
            raise
        return others
    if not plain and not others:
        raise UsageError(
            f"no variant with results matches `{pattern}`. Leave out `@` and what follows to see all."
        )
    return [*plain, *others]
