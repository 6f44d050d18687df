"""Prints a mangled name as it is written in source, and finds a C++ name among built symbols."""

import ctypes
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

from fp8matrix.core.formats.cpp import CppName, find_name, tidy
from fp8matrix.core.formats.symbols import FP8_WORD, is_mangled, mentions_fp8

Enums = Mapping[str, Mapping[int, str]]  # The enumerators of each, by its name without its scope.

_ENUMERATOR = re.compile(r"\(((?:\w+::)*(\w+))\)(-?\d+)")
_NUMBER = re.compile(r"(?:\([\w :]+\))?(?<!\w)(-?\d+)[ul]*\b", re.IGNORECASE)
# Built images have no typedefs, so these are the ones that their names can be written with.
_TYPEDEFS = {
    "half": "__half",
    "half2": "__half2",
    "nv_bfloat16": "__nv_bfloat16",
    "nv_bfloat162": "__nv_bfloat162",
    "__nv_fp8_storage_t": "unsigned char",
    "size_t": "unsigned long",
    "int8_t": "signed char",
    "uint8_t": "unsigned char",
    **{f"int{bits}_t": name for bits, name in ((16, "short"), (32, "int"), (64, "long"))},
    **{f"uint{bits}_t": f"unsigned {name}" for bits, name in ((16, "short"), (32, "int"), (64, "long"))},
}


@cache
def demangled(symbol: str) -> str:
    """Without its return type. Anything else is returned as it is."""
    if not is_mangled(symbol):
        return symbol
    library = ctypes.CDLL("libstdc++.so.6")
    (demangle := library["__cxa_demangle"]).restype = ctypes.c_char_p
    text = demangle(symbol.encode(), None, None, None)
    return tidy(text.decode().removeprefix("void ")) if text else symbol


def with_enumerators(text: str, enums: Enums, *, scoped: bool = True) -> str:
    """A mangled name has only their numbers."""

    def spell(cast: re.Match[str]) -> str:
        name = enums.get(cast[2], {}).get(int(cast[3]))
        return (f"{cast[1]}::{name}" if scoped else name) if name else cast[0]

    return _ENUMERATOR.sub(spell, text)


def spelled(symbol: str, enums: Enums | None = None, among: Iterable[str] = ()) -> str:
    """What `symbol` in a manifest would be. It has parameters only if `among` has an overload of it."""
    if not is_mangled(symbol) or not (name := find_name(demangled(symbol))):
        return demangled(symbol)
    start = f"{name.callee}("
    if not any(other != symbol and demangled(other).startswith(start) for other in among):
        name = replace(name, parameters=None)
    return with_enumerators(
        str(name if name.scope or name.arguments else replace(name, scope="::")), enums or {}
    )


def is_for_fp8(symbol: str, enums: Enums) -> bool:
    """By its name or its arguments. `Fp8Mode::kOff` is not, although the name of its type is."""
    name = find_name(demangled(symbol))
    arguments = with_enumerators(f"{name.arguments} {name.parameters}", enums, scoped=False) if name else ""
    return mentions_fp8(symbol) or bool(FP8_WORD.search(arguments))


def _words(text: str) -> list[str]:
    text = re.sub(r"(?:std::)?(\w+)", lambda word: _TYPEDEFS.get(word[1], word[0]), _NUMBER.sub(r"\1", text))
    return [word for word in re.findall(r"\w+|\S", text) if word not in ("const", "__restrict__")]


def _is_named(built: CppName, asked: CppName, *, whole: bool) -> bool:
    """Unless `whole`, further template arguments may follow those given, as defaults do."""
    has, given = _words(built.arguments[1:-1]), _words(asked.arguments[1:-1])
    return (
        (built.scope, built.name) == (asked.scope.removeprefix("::"), asked.name)
        and (has == given or (not whole and bool(given) and has[: len(given) + 1] == [*given, ","]))
        and (asked.parameters is None or _words(asked.parameters) == _words(built.parameters or ""))
    )


def matching(asked: CppName, symbols: Iterable[str]) -> list[str]:
    """For built images, about which no compiler can be asked."""
    built = {symbol: name for symbol in symbols if (name := find_name(demangled(symbol)))}
    exact, longer = ([s for s, n in built.items() if _is_named(n, asked, whole=w)] for w in (True, False))
    return exact or longer
