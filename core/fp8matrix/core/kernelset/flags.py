"""What nvcc's flags say about headers and macros."""

import re
from collections.abc import Iterable


def _values(flags: Iterable[str], joined: str, apart: str) -> list[str]:
    """nvcc takes `-Ia`, `-I=a` and `-I a` for its short options, and lists with commas."""
    option = re.compile(rf"^(?:(?:{joined})[=\n ]?|(?:{apart})[=\n ])(.+)", re.MULTILINE)
    return [value for listed in option.findall("\n".join(flags)) for value in listed.split(",") if value]


def include_folders(flags: Iterable[str]) -> list[str]:
    """The folders that the flags add to the search for headers."""
    return _values(flags, "-I|-isystem", "--include-path|--system-include")


def first_headers(flags: Iterable[str]) -> list[str]:
    """Those that are read before each source."""
    return _values(flags, "-include", "--pre-include")


def macros(flags: Iterable[str]) -> list[tuple[str, str]]:
    """The name and the text of each."""
    split = (each.partition("=") for each in _values(flags, "-D", "--define-macro"))
    return [(name, text.replace('\\"', '"')) for name, _, text in split]
