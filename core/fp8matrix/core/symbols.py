"""Kernel names: the dtypes that they spell, and the source name inside a mangled one."""

import re

from fp8matrix.core.dtypes import DTYPES, FP8, FP8_PREFIXES, DType, find_dtype


def _spellings(dtype: DType) -> list[str]:
    names = (dtype.name, dtype.array_name, *dtype.spellings)
    if dtype not in FP8:
        return list(names)
    stems = {variant for name in names for variant in (name, name.replace("fn", "_fn"))}
    return [
        prefix + joint + stem
        for prefix in FP8_PREFIXES
        for joint in ("", "_"[: len(prefix)])
        for stem in stems
    ]


_LONGEST_FIRST = sorted(
    {name for dtype in DTYPES for name in _spellings(dtype)}, key=lambda name: (-len(name), name)
)
_SPELLING = re.compile("|".join(_LONGEST_FIRST), re.IGNORECASE)


def spelled_dtypes(symbol: str) -> list[tuple[str, DType]]:
    """Each dtype in a name, with its spelling there."""
    return [(text, dtype) for text in _SPELLING.findall(source_name(symbol)) if (dtype := find_dtype(text))]


def is_mangled(symbol: str) -> bool:
    return source_name(symbol) != symbol


def source_name(symbol: str) -> str:
    """`cast` for `_ZN2ns4castEPKfPh`; any other name is returned as it is."""
    start = re.match(r"_Z(N?)L?(?=\d)", symbol)
    if not start:
        return symbol
    rest, name = symbol[start.end() :], symbol
    while length := re.match(r"L?(\d+)", rest):
        end = length.end() + int(length[1])
        name, rest = rest[length.end() : end], rest[end:] if start[1] else ""
    return name


def meaning(symbol: str) -> str:
    """Equal for two names that differ only in mangling, case, underscores and how dtypes are spelled."""
    marked = _SPELLING.sub(lambda found: f"<{find_dtype(found[0])}>", source_name(symbol))
    return marked.lower().replace("_", "")
