"""Finds the guard that hides a kernel. Where that is in doubt, it names none."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from fp8matrix.core.formats.symbols import source_name
from fp8matrix.worker.build.lines import Declaration, Lines, Span
from fp8matrix.worker.build.record import Outline
from fp8matrix.worker.diagnosis.conditionals import COMPARISON, Branch, Conditional, Guard, Source, outcomes

_NV_TARGET = re.compile(r"\bNV_(PROVIDES|IS_EXACTLY)_SM_(\d+)")
_OTHER_TEST = re.compile(r"\bif\b.*\b__CUDA_ARCH__\b|\bNV_HAS_FEATURE")
_TESTING_DIRECTIVE = re.compile(r"\s*#\s*(if|elif)")
_RETURNS_VALUE = re.compile(r"\breturn\s+(?!false\b)[^;\s]")


@dataclass(frozen=True)
class _Suspect:
    guard: Guard
    has_fallback: bool = False  # The other branch returns a value, which leaves no kernel empty.


class Guards:
    """Compares a module on `good`, where a kernel is, with the architectures where it is not."""

    def __init__(
        self,
        source: Callable[[str], Source],
        lines: Callable[[str], Lines],
        outline: Callable[[str, tuple[str, ...]], Outline],
        compiled_for: Callable[[str], str],
        good: str,
    ) -> None:
        self._compiled_for = compiled_for
        self._lines, self._ask, self._good = lines, outline, good
        self._sources = {file: source(file) for file in lines(good).own_files}

    @cached_property
    def _conditions(self) -> tuple[str, ...]:
        conditionals = (each for source in self._sources.values() for each in source.conditionals)
        return tuple(sorted({branch.condition for each in conditionals for branch in each} - {""}))

    def _holds(self, condition: str, arch: str) -> bool:
        if condition == "1":
            return True
        if simple := COMPARISON.fullmatch(condition):
            return outcomes([(simple[1], simple[2])], self._compiled_for(arch))[0]
        return condition in self._ask(arch, self._conditions).holding

    def _taken(self, conditional: Conditional, arch: str) -> Branch | None:
        return next((branch for branch in conditional if self._holds(branch.condition, arch)), None)

    def _parting(self, conditional: Conditional, arch: str) -> Guard | None:
        """The directive at which an architecture goes another way than the good one."""
        taken = [self._taken(conditional, each) for each in (self._good, arch)]
        return None if taken[0] is taken[1] else next(b.guard for b in conditional if b in taken)

    def hiding(self, symbol: str, bad: Sequence[str], instances: Sequence[Declaration] = ()) -> Guard | None:
        """`bad` runs from the architecture in question up to the good one; none of them has the kernel."""
        # A template that is declared here can still lack these explicit instantiations.
        is_declared = (name := source_name(symbol)) in self._lines(bad[0]).kernels
        declarations = (
            instances if instances and is_declared else self._lines(self._good).kernels.get(name, ())
        )
        guards = {self._around(each, bad[0]) or self._within(each.span, bad) for each in declarations}
        return guards.pop() if len(guards) == 1 else None

    def _around(self, declaration: Declaration, arch: str) -> Guard | None:
        """The outermost guard that leaves out the kernel, or the #include that leads to it."""
        chain = [*declaration.included_at, (declaration.span.file, declaration.span.first)]
        # A header that is read all the same may have been included from somewhere else.
        read = [place for place in chain if place[0] in self._lines(arch).own_files]
        for file, line in reversed(read):
            for conditional in self._sources[file].conditionals if file in self._sources else ():
                if any(line in branch.lines for branch in conditional) and (
                    guard := self._parting(conditional, arch)
                ):
                    return guard
        return None

    def _within(self, kernel: Span, bad: Sequence[str]) -> Guard | None:
        """The one guard in the kernel's text, or in the macros and functions that it uses."""
        suspects = list(dict.fromkeys(self._suspects(kernel, bad)))
        likely = [each.guard for each in suspects if not each.has_fallback or len(suspects) == 1]
        return likely[0] if len(likely) == 1 else None

    def _suspects(self, kernel: Span, bad: Sequence[str]) -> Iterator[_Suspect]:
        definitions = self._ask(self._good, self._conditions).definitions
        waiting, seen = [kernel], set[str]()
        while waiting:
            if (span := waiting.pop()).file not in self._sources:
                continue
            source = self._sources[span.file]
            shared = set(self._whole(source, span))
            for conditional in source.conditionals:
                if not any(shared.intersection(branch.lines) for branch in conditional):
                    continue
                guards = [self._parting(conditional, arch) for arch in bad]
                if all(guards) and guards[0]:
                    taken = self._taken(conditional, bad[0])
                    text = "\n".join(source.lines[line] for line in taken.lines) if taken else ""
                    yield _Suspect(guards[0], bool(_RETURNS_VALUE.search(text)))
                    shared.difference_update(*(branch.lines for branch in conditional))
            code = {
                n: source.lines[n] for n in sorted(shared) if not _TESTING_DIRECTIVE.match(source.lines[n])
            }
            for line, text in code.items():
                if self._tests(text, bad):
                    yield _Suspect(Guard(span.file, line, text.strip(" \t\\{")))
            for name in set(re.findall(r"\w+", " ".join(code.values()))) - seen:
                seen.add(name)
                waiting += definitions.get(name, ())
                waiting += (macro for each in self._sources.values() for macro in each.macros.get(name, ()))

    @staticmethod
    def _whole(source: Source, span: Span) -> range:
        """The preprocessor puts a macro's expansion on the first line of its use."""
        last = span.last
        while last + 1 < len(source.lines):
            text = "".join(source.lines[span.first : last + 1])
            if last > span.first + 40 or text.count("(") <= text.count(")"):
                break
            last += 1
        return range(span.first, min(last + 1, len(source.lines)))

    def _tests(self, code: str, bad: Sequence[str]) -> bool:
        """Whether a line of code tells the good architecture from the bad ones."""
        comparisons = COMPARISON.findall(code)
        comparisons += (
            (">=" if how == "PROVIDES" else "==", f"{sm}0") for how, sm in _NV_TARGET.findall(code)
        )
        if not comparisons:
            return bool(_OTHER_TEST.search(code))
        good, *others = (outcomes(comparisons, self._compiled_for(arch)) for arch in (self._good, *bad))
        return good not in others
