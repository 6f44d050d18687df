"""A target may have several implementations of an op. Each is a row of its own, whose id is `op@variant`.

Whatever is kept for each op, from a baseline to a stored column, is kept by that id. With no variant it is
the op's own. Only records that leave the product give the two apart.
"""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

RESOLVE = "resolve."  # Starts the id of a name with no op behind it.
_LONGEST = 48
_RESERVED = "@,*?[]{}`"  # They mean something in a filter or in a message.
NAME_RULE = f"1 to {_LONGEST} printable characters, with no space at either end and none of {_RESERVED}"


def is_name(text: str) -> bool:
    is_plain = text.isprintable() and text == text.strip() and set(text).isdisjoint(_RESERVED)
    return is_plain and 0 < len(text) <= _LONGEST


def row_of(op: str, variant: str | None) -> str:
    return f"{op}@{variant}" if variant else op


@lru_cache(maxsize=8192)
def parts_of(row: str) -> tuple[str, str | None]:
    """The op and the variant, of a row or of a pattern. A bare kernel name may hold any character."""
    op, at, variant = row.partition("@")
    return (op or "*", variant) if at and not op.startswith(RESOLVE) else (row, None)


def op_of(row: str) -> str:
    return parts_of(row)[0]


def variant_of(row: str) -> str | None:
    return parts_of(row)[1]


def has_variant(row: str, pattern: str) -> bool:
    """Whether a pattern takes a row's variant. With no `@` it takes any, and with a bare `@` only none."""
    wanted = variant_of(pattern)
    return wanted is None or fnmatchcase(variant_of(row) or "", wanted)


def kept_by(known: Iterable[str]) -> Callable[[str], bool]:
    """Which rows a target with these has. An op that it has only as variants is no untested row of it."""
    own = set(known)
    varied = {op_of(row) for row in own if variant_of(row)}
    return lambda row: row in own or not (variant_of(row) or row in varied)
