"""What the preprocessor kept of a kernel set's own files, for one architecture."""

import codecs
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from fp8matrix.core.symbols import source_name

Place = tuple[str, int]

_MARKER = re.compile(rb'^# (\d+) "((?:[^"\\\n]|\\.)*)"( 1)?[ \d]*\n', re.MULTILINE)
_CALLED = re.compile(r"([\w$]+)\s*[(<]")
_KERNEL_HEAD = re.compile(rb"\(\(global\)\)[^;{]*")


@dataclass
class Lines:
    files: list[str] = field(default_factory=list)  # Every file that was read, the toolchain's too.
    own_files: list[str] = field(default_factory=list)
    live: dict[str, list[int]] = field(default_factory=dict)  # Own lines with code, or with an #include.
    included_at: dict[str, Place] = field(default_factory=dict)
    declared_at: dict[str, Place] = field(default_factory=dict)  # By a kernel's symbol.
    kernel_names: list[str] = field(default_factory=list)  # All that its kernels have, and a few more.


def read_lines(preprocessed: bytes, symbols: Iterable[str], is_own: Callable[[str], bool]) -> Lines:
    lines = Lines()
    by_name: dict[str, list[str]] = {}
    for symbol in symbols:
        by_name.setdefault(source_name(symbol), []).append(symbol)
    parts = _MARKER.split(preprocessed)
    names = {raw: os.path.normpath(os.fsdecode(codecs.escape_decode(raw)[0])) for raw in set(parts[2::4])}
    own = {name for name in names.values() if is_own(name)}
    files: dict[str, None] = {}
    place: Place | None = None
    for first, raw, entered, code in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
        file = names[raw]
        if entered or not files:
            files[file] = None
            if place:
                lines.included_at.setdefault(file, place)
                lines.live.setdefault(place[0], []).append(place[1])
        place = None
        if file in own:
            for number, text in enumerate(code.decode(errors="replace").split("\n"), int(first)):
                place = (file, number)
                if text.strip():
                    lines.live.setdefault(file, []).append(number)
                    for name in _CALLED.findall(text):
                        lines.declared_at |= dict.fromkeys(by_name.get(name, ()), place)
    lines.files, lines.own_files = list(files), [file for file in files if file in own]
    heads = b" ".join(_KERNEL_HEAD.findall(preprocessed)).decode(errors="replace")
    lines.kernel_names = sorted(set(_CALLED.findall(heads)))
    return lines
