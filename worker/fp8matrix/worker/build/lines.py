"""What the preprocessor kept of a kernel set's own files, for one architecture."""

import codecs
import hashlib
import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from fp8matrix.core.formats.symbols import FP8_WORD
from fp8matrix.worker.build import instances

Place = tuple[str, int]

LITERAL = r""""(?:[^"\\\n]|\\.)*"|(?<!\d)'(?:[^'\\\n]|\\.){1,4}'"""

# At the start of a line. A pattern that begins with plain text is found far sooner than one with `^`.
_MARKER = re.compile(rb'# (?<![^\n]# )(\d+) "([^"\\\n]*(?:\\.[^"\\\n]*)*)"([ \d]*)\n')
_NOT_CODE = re.compile(rf"{LITERAL}|^#.*", re.MULTILINE)
_ATTRIBUTE = re.compile(r"\b__attribute__\s*(?=\()")
_KERNEL_HEAD = re.compile(r"@[^;{(]*?([\w$]+)\s*(?:<[^;{(]*>\s*)?(?=\()")
_BODY = re.compile(r"[^;{]*(?=\{)")
_BRACKETS = {"(": re.compile(r"[()]"), "{": re.compile(r"[{}]")}
_SCOPE = re.compile(r"\bnamespace\b[\w\s:]*$|\bextern\s*$")
_SPECIFIERS = {"template": r"\btemplate\b", "static": r"\bstatic\b", "__global__": "@", "__device__": "`"}
_NAMESPACE = re.compile(r"\bnamespace\s+(\w[\w\s:]*)\{")
_INSTANCE = re.compile(r"(?<!extern )\btemplate\s[^;{}<(]*?([\w$]+)\s*(?:<[^;{}]*>\s*)?\([^;{}]*;")
_ENUM = re.compile(r"\benum\s+(?:class\s+|struct\s+)?(\w+)[^;{}()]*\{([^{}]*)\}")
_NAME = re.compile(r"\b(?:struct|class)\s+(\w+)[^(]*$|(\w+)\s*[(=\[]")


@dataclass(frozen=True)
class Span:
    file: str
    first: int
    last: int


@dataclass(frozen=True)
class Definition(Span):
    is_function: bool = False
    words: tuple[str, ...] = ()  # Those of `_SPECIFIERS` that it has.


@dataclass(frozen=True)
class Declaration:
    span: Span
    included_at: tuple[Place, ...]  # From the module's own file inwards.
    parameters: tuple[str, ...]
    scope: str = ""  # Such as `lib::detail::`.
    mentions_fp8: bool = False


@dataclass(frozen=True)
class Lines:
    files: list[str] = field(default_factory=list)  # Every file that was read, the toolchain's too.
    own_files: list[str] = field(default_factory=list)
    kernels: dict[str, list[Declaration]] = field(default_factory=dict)  # By their names in the source.
    instances: dict[str, list[Declaration]] = field(default_factory=dict)  # Explicit instantiations.
    launched: list[str] = field(
        default_factory=list
    )  # The kernels that it launches, or passes to a function.
    enums: dict[str, dict[int, str]] = field(default_factory=dict)
    digest: str = ""  # Of the own code. It is equal on architectures that no guard tells apart.


def tidy(root: Path, file: str) -> str:
    """The path without `.` and `..`, unless a symbolic link makes that another file."""
    short = os.path.normpath(file)
    return file if ".." in file and (root / short).resolve() != (root / file).resolve() else short


def _end(text: str, start: int) -> int:
    """Just past the bracket that closes the one at `start`."""
    depth = 0
    for bracket in _BRACKETS[text[start]].finditer(text, start):
        depth += 1 if bracket[0] == text[start] else -1
        if not depth:
            return bracket.end()
    return len(text)


def _bare(code: str) -> str:
    """Without literals, pragmas and attributes, but for the marks of `_SPECIFIERS`. No line moves."""
    code, pieces, done = _NOT_CODE.sub("", code), list[str](), 0
    while attribute := _ATTRIBUTE.search(code, done):
        inside = code[attribute.start() : (end := _end(code, attribute.end()))]
        mark = "@" * ("((global))" in inside) + "`" * ("((device))" in inside)
        pieces += code[done : attribute.start()], mark, "\n" * inside.count("\n")
        done = end
    return "".join((*pieces, code[done:]))


def _without_arguments(text: str) -> str:
    """Without the arguments of templates."""
    shorter = re.sub(r"<[^<>]*>", " ", text)
    return text if shorter == text else _without_arguments(shorter)


def _enumerators(listed: str) -> dict[int, str]:
    """As far as their values are plain numbers."""
    found, value = dict[int, str](), -1
    for each in listed.split(","):
        if not (parts := re.fullmatch(r"\s*(\w+)\s*(?:=\s*(-?[1-9]\d*|0|0x[\da-fA-F]+)[uU]?\s*)?", each)):
            break
        value = int(parts[2], 0) if parts[2] else value + 1
        found.setdefault(value, parts[1])
    return found


class Preprocessed:
    """The output of the preprocessor. Files of the toolkit and of the system are not a kernel set's own."""

    def __init__(self, output: bytes, root: Path, includes: Sequence[str]) -> None:
        name = cache(partial(self._name, root))
        self._files: dict[str, bool] = {}  # Whether each is the kernel set's own.
        self._places: list[tuple[Place, ...]] = []  # Of each own line, after those that include its file.
        parts, own_lines = _MARKER.split(output), list[str]()
        toolkit, stack, place = "<", tuple[Place, ...](), ("", 0)
        for first, raw, flags, code in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
            file = name(raw)
            if toolkit == "<" and file.endswith("/cuda_runtime.h"):
                toolkit = file.removesuffix("cuda_runtime.h")
            if file not in self._files and (b"1" in flags or not self._files):
                system = b"3" in flags and file[0] == "/" and not file.startswith(tuple(includes))
                self._files[file] = not (system or file.startswith(toolkit) or file.endswith(instances.FILE))
            stack = (*stack, place) if b"1" in flags else stack[:-1] if b"2" in flags else stack
            place = (file, int(first) + code.count(b"\n"))
            if self._files.get(file, file[0] not in "/<"):  # `#line` can name a file that was never read.
                own_lines += code.decode(errors="replace").split("\n")
                self._places += ((*stack, (file, line)) for line in range(int(first), place[1] + 1))
        self._code = _bare("\n".join(own_lines))
        self._breaks = [found.end() for found in re.finditer("\n", self._code)]

    @staticmethod
    def _name(root: Path, raw: bytes) -> str:
        return tidy(root, os.fsdecode(codecs.escape_decode(raw)[0]))

    def _chain(self, offset: int) -> tuple[Place, ...]:
        return self._places[bisect_right(self._breaks, offset)]

    def _span(self, start: int, end: int) -> Span:
        (file, first), (last_file, last) = self._chain(start)[-1], self._chain(end - 1)[-1]
        return Span(file, first, max(first, last) if file == last_file else first)

    def lines(self) -> Lines:
        code, kernels, made = self._code, dict[str, list[Declaration]](), dict[str, list[Declaration]]()
        spaces = [
            (m.end(), _end(code, m.end() - 1), "".join(m[1].split())) for m in _NAMESPACE.finditer(code)
        ]

        def declared(start: int, end: int, parameters: tuple[str, ...] = ()) -> Declaration:
            scope = "".join(f"{name}::" for first, last, name in spaces if first <= start < last)
            text = code[max(code.rfind(mark, 0, start) for mark in ";{}") + 1 : end]
            included_at = self._chain(start)[:-1]
            return Declaration(
                self._span(start, end), included_at, parameters, scope, bool(FP8_WORD.search(text))
            )

        for head in _KERNEL_HEAD.finditer(code):
            if body := _BODY.match(code, close := _end(code, head.end())):
                listed = _without_arguments(code[head.end() + 1 : close - 1]).split(",")
                parameters = (" ".join(each.partition("=")[0].split()) for each in listed)
                named = tuple(each for each in parameters if each not in ("", "void"))
                kernels.setdefault(head[1], []).append(declared(head.start(), _end(code, body.end()), named))
        for instance in (each for each in _INSTANCE.finditer(code) if each[1] in kernels):
            made.setdefault(instance[1], []).append(declared(*instance.span()))
        return Lines(
            list(self._files),
            [file for file, own in self._files.items() if own],
            kernels,
            made,
            sorted(kernels.keys() & re.findall(r"\b(\w+)\s*(?:<<<|[,);])", code)),
            {name: _enumerators(listed) for name, listed in _ENUM.findall(code)},
            hashlib.sha256(" ".join(code.split()).encode()).hexdigest(),
        )

    def _statements(self) -> Iterator[tuple[int, int]]:
        """Where each function, type or constant outside any other begins and ends."""
        code, start = self._code, 0
        while mark := re.compile(r"[{};]").search(code, start):
            head = code[start : mark.start()]
            opens = mark[0] == "{" and not _SCOPE.search(head)
            end = _end(code, mark.start()) if opens else mark.end()
            if opens or mark[0] == ";":
                yield mark.start() - len(head.lstrip()), end
            start = end

    def definitions(self) -> dict[str, list[Definition]]:
        found: dict[str, list[Definition]] = {}
        for start, end in self._statements():
            if name := _NAME.search(_without_arguments(self._code[start:end].partition("{")[0])):
                words = tuple(
                    w for w, mark in _SPECIFIERS.items() if re.search(mark, name.string[: name.end()])
                )
                span, is_function = self._span(start, end), name[0].endswith("(")
                definition = Definition(span.file, span.first, span.last, is_function, words)
                found.setdefault(name[1] or name[2], []).append(definition)
        return found
