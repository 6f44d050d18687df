"""Architecture guards: which architectures they can tell apart, and which one hides a kernel."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from fp8matrix.core.archs import number, suffix
from fp8matrix.worker.build.lines import Lines, Place

Read = Callable[[str], str]

_COMPARISON = re.compile(r"\b__CUDA_ARCH__[ )]*([<>=!]=|[<>])[ (]*(\d+)\b(?![ )]*[-+*/%])")
_MERE_TEST = re.compile(r"(?:defined[ (]*|#\s*ifn?def\s+)__CUDA_ARCH__\b")
_CHIP_TEST = re.compile(r"__CUDA_ARCH_(?:FEAT|SPECIFIC|FAMILY|HAS)|\bNV_HAS_FEATURE")
_OPAQUE_TEST = re.compile(r"\b__CUDA_ARCH__\b|\bNV_(?:PROVIDES|IS_EXACTLY)_SM")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_DIRECTIVE = re.compile(r"\s*#\s*(if|elif|else|endif)")
_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def _without_comments(source: str) -> str:
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), source)


def _outcomes(comparisons: Iterable[tuple[str, str]], arch: str) -> tuple[bool, ...]:
    return tuple(_OPERATORS[sign](number(arch) * 10, int(bound)) for sign, bound in comparisons)


def other_kinds(sources: Iterable[str], known: Sequence[str], candidates: Sequence[str]) -> list[str]:
    """One candidate for each way in which the sources could be compiled and the known ones are not."""
    text = "\n".join(map(_without_comments, sources))
    comparisons = set(_COMPARISON.findall(text))
    by_chip = bool(_CHIP_TEST.search(text))
    opaque = bool(_OPAQUE_TEST.search(_MERE_TEST.sub("", _COMPARISON.sub("", text))))

    def kind(arch: str) -> object:
        return _outcomes(comparisons, arch), opaque and number(arch), by_chip and suffix(arch) and arch

    first_of_kind = {kind(arch): arch for arch in reversed((*known, *candidates))}
    return [arch for arch in candidates if arch in first_of_kind.values() and arch not in known]


@dataclass(frozen=True)
class Guard:
    """One branch of a conditional, or one line that tests the architecture."""

    file: str
    line: int  # Of the directive that holds its condition.
    text: str
    start: int
    end: int

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"

    def holds(self, place: Place) -> bool:
        return place[0] == self.file and self.start < place[1] < self.end


def _branches(file: str, lines: list[str]) -> Iterator[Guard]:
    opened: list[tuple[int, int]] = []  # The line of the condition, and of the branch's own directive.
    for at, text in enumerate(lines, 1):
        if not (directive := _DIRECTIVE.match(text)):
            continue
        condition = at
        if directive[1] != "if" and opened:
            before, start = opened.pop()
            yield Guard(file, before, lines[before - 1].strip(), start, at)
            condition = before if directive[1] == "else" else at
        if directive[1] != "endif":
            opened.append((condition, at))


class Guards:
    """Compares a module where its kernels are there (`good`) with the same where some are not (`bad`)."""

    def __init__(self, read: Read, good: Lines, bad: Lines, good_arch: str, bad_arch: str) -> None:
        self._good = good
        self._sources = {file: _without_comments(read(file)).split("\n") for file in good.own_files}
        self._closed: list[Guard] = []
        for file, lines in self._sources.items():
            there, here = good.live.get(file, ()), bad.live.get(file, ())
            branches = list(_branches(file, lines))
            for guard in branches:
                inside = range(guard.start + 1, guard.end)
                # A branch that only defines macros leaves no lines, so its condition must tell.
                has_code = any(line in inside for line in (*there, *here))
                dropped = any(line in inside for line in there) and not any(line in inside for line in here)
                if dropped or (not has_code and self._flips(guard.text, good_arch, bad_arch)):
                    self._closed.append(guard)
            for at, text in enumerate(lines, 1):
                if not _DIRECTIVE.match(text) and self._flips(text, good_arch, bad_arch):
                    self._closed.append(Guard(file, at, text.strip(" \t\\{"), at, at))
        self._closed.sort(key=lambda guard: guard.start)

    @staticmethod
    def _flips(text: str, one: str, other: str) -> bool:
        comparisons = _COMPARISON.findall(text)
        return _outcomes(comparisons, one) != _outcomes(comparisons, other)

    def hiding(self, symbol: str) -> Guard | None:
        """The guard around the kernel or its header; else one in its body; else one in what it uses."""
        if (declared := self._good.declared_at.get(symbol)) is None:
            return None
        chain = [declared]
        while (parent := self._good.included_at.get(chain[-1][0])) and parent not in chain:
            chain.append(parent)
        around = (guard for place in reversed(chain) for guard in self._closed if guard.holds(place))
        file, first = declared
        others = self._good.declared_at.values()
        end = min(
            (line for at, line in others if at == file and line > first), default=len(self._sources[file]) + 1
        )
        free = [guard for guard in self._closed if not any(guard.holds(place) for place in others)]
        body = self._body(self._sources[file][first - 1 : end - 1])
        inside = (guard for guard in free if guard.file == file and first <= guard.start < first + len(body))
        used = set(re.findall(r"\w+", "\n".join(body)))
        linked = (guard for guard in free if len(free) == 1 or used & self._names_behind(guard))
        return next((guard for guards in (around, inside, linked) for guard in guards), None)

    @staticmethod
    def _body(lines: list[str]) -> list[str]:
        """Up to where the brackets that the first line opens are closed."""
        depth = 0
        for count, text in enumerate(lines, 1):
            depth += text.count("{") + text.count("(") - text.count("}") - text.count(")")
            if depth <= 0 and not "".join(lines[count : count + 1]).lstrip().startswith("{"):
                return lines[:count]
        return lines

    def _names_behind(self, guard: Guard) -> set[str]:
        """The macros that a branch defines, and the function or macro that it lies in."""
        lines = self._sources[guard.file]
        defined = re.findall(r"#\s*define\s+(\w+)", "\n".join(lines[guard.start : guard.end]))
        heads = re.findall(
            r"^(?:#\s*define\s+|\w[^(\n]*?\b)(\w+)\s*\(", "\n".join(lines[: guard.start]), re.MULTILINE
        )
        return set(defined or heads[-1:])
