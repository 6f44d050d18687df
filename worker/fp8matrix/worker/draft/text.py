"""Writes TOML as a person would lay it out. No library writes it with comments and inline tables."""

import json
import textwrap
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

WIDTH = 100


def comment(sentences: str) -> list[str]:
    printable = "".join(each if each.isprintable() else " " for each in sentences)
    return [f"# {line}" for line in textwrap.wrap(printable, WIDTH - 2, break_long_words=False)]


def _value(value: object) -> str:
    match value:
        case BaseModel():
            return _value(value.model_dump(exclude_defaults=True))
        case Mapping():
            return f"{{ {', '.join(f'{key} = {_value(each)}' for key, each in value.items())} }}"
        case list() | tuple():
            return f"[{', '.join(map(_value, value))}]"
        case _:
            return json.dumps(value, ensure_ascii=False)


def _wrapped(items: Sequence[object]) -> list[str]:
    lines: list[str] = []
    for item in (f"{_value(item)}," for item in items):
        if lines and len(lines[-1]) + len(item) < WIDTH:
            lines[-1] += f" {item}"
        else:
            lines.append(f"    {item}")
    return lines


def table(heading: str | None, keys: Mapping[str, object]) -> list[str]:
    """Leaves out keys that are empty or false."""
    lines = [heading] if heading else []
    for key, value in ((key, value) for key, value in keys.items() if value):
        if len(line := f"{key} = {_value(value)}") > WIDTH and isinstance(value, list | tuple):
            lines += (f"{key} = [", *_wrapped(value), "]")
        else:
            lines.append(line)
    return lines
