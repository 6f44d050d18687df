"""Finds a kernel, or what was meant by its name, in the builds of a kernel set."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from fp8matrix.core.archs import in_order
from fp8matrix.core.dtypes import FP8
from fp8matrix.core.runs import Unreached
from fp8matrix.core.symbols import is_mangled, meaning, source_name, spelled_dtypes
from fp8matrix.worker.build.builder import Builder
from fp8matrix.worker.build.record import Build
from fp8matrix.worker.diagnosis.guards import Guard, Guards, other_kinds
from fp8matrix.worker.kernelset.files import read_source
from fp8matrix.worker.kernelset.target import KernelBinding, Target


@dataclass(frozen=True)
class Found:
    module: str
    symbol: str
    rivals: int = 0  # Other kernels of the module that it could as well be.


def _is_fp8(symbol: str) -> bool:
    return "fp8" in source_name(symbol).lower() or any(dtype in FP8 for _, dtype in spelled_dtypes(symbol))


class Search:
    def __init__(self, target: Target, builder: Builder, archs: Sequence[str]) -> None:
        self._target, self._builder = target, builder
        self._usual = [arch for arch in in_order((*target.archs, *archs)) if arch in builder.toolchain.archs]
        self._bindings = [
            binding for binding in target.kernels.values() if isinstance(binding, KernelBinding)
        ]
        self._meant = {key for binding in self._bindings for key in binding.meanings}
        self._meaning = cache(meaning)
        self._by_meaning = cache(self._index)
        self._probes = cache(self._probe_archs)
        self._guards = cache(self._compare)
        self._relevant = cache(self._relevant_builds)

    def build(self, module: str, arch: str) -> Build:
        return self._builder.get(self._target.modules[module], arch)

    def start(self, modules: Iterable[str], archs: Iterable[str]) -> None:
        self._builder.start((self._target.modules[name] for name in modules), archs)

    def _read(self, file: str) -> str:
        return read_source(self._target.root / file)

    def _index(self, module: str, arch: str) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for symbol in sorted(self.build(module, arch).kernels):
            index.setdefault(self._meaning(symbol), []).append(symbol)
        return index

    def _find_in(self, binding: KernelBinding, module: str, arch: str) -> Found | None:
        if binding.symbol in self.build(module, arch).kernels:
            return Found(module, binding.symbol)
        index = self._by_meaning(module, arch)
        near = sorted({symbol for key in binding.meanings for symbol in index.get(key, ())})
        # Overloads share a source name, and nothing in it says which is for this dtype.
        plain = [symbol for symbol in near if not is_mangled(symbol)]
        return Found(module, (plain or near)[0], 0 if plain else len(near) - 1) if near else None

    def _probe_archs(self, module: str, arch: str) -> list[str]:
        """Where else to look: the usual architectures, and one of each other kind that guards tell apart."""
        build, targetable = self.build(module, arch), self._builder.toolchain.archs
        extra = [each for each in build.built_for if each in targetable]
        if self._target.modules[module].is_source:
            sources = map(self._read, self._builder.lines(build.folder).own_files)
            extra = other_kinds(sources, self._usual, targetable)
        self.start([module], archs := in_order((*self._usual, *extra)))
        return archs

    def _relevant_builds(self, archs: tuple[str, ...]) -> list[tuple[str, str]]:
        """The builds worth a search. A module that no op uses is built only if it has a likely name."""
        used = {binding.module for binding in self._bindings}
        surveys = {
            (name, arch): None if name in used else self._builder.survey(module, arch)
            for arch in archs
            for name, module in self._target.modules.items()
        }
        relevant = []
        for (name, arch), survey in surveys.items():
            names = survey.result() if survey else None
            if names is None or any(_is_fp8(each) or self._meaning(each) in self._meant for each in names):
                self.start([name], [arch])
                relevant.append((name, arch))
        return relevant

    def _works(self, found: Found | None, arch: str) -> bool:
        kernel = self.build(found.module, arch).kernels.get(found.symbol) if found else None
        return kernel is not None and not kernel.inert

    def prepare(self, wanted: Iterable[tuple[KernelBinding, str]]) -> None:
        """Starts the further builds that these names will need, so that they run side by side."""
        for binding, arch in wanted:
            found = self._find_in(binding, binding.module, arch)
            if not self.build(binding.module, arch).error and not self._works(found, arch):
                self._probes(binding.module, arch)

    def find(self, binding: KernelBinding, arch: str) -> Found | None:
        return next(filter(None, self._places(binding, arch)), None)

    def _places(self, binding: KernelBinding, arch: str) -> Iterator[Found | None]:
        """The likeliest first. Each step may need more builds."""
        yield self._find_in(binding, binding.module, arch)
        yield from (
            self._find_in(binding, binding.module, other) for other in self._probes(binding.module, arch)
        )
        for archs in ((arch,), tuple(self._usual)):
            finds = filter(None, (self._find_in(binding, *place) for place in self._relevant(archs)))
            yield min(finds, key=lambda found: found.symbol != binding.symbol, default=None)

    def _compare(self, module: str, good: str, bad: str) -> Guards:
        there, here = (self._builder.lines(self.build(module, arch).folder) for arch in (good, bad))
        return Guards(self._read, there, here, good, bad)

    def elsewhere(self, found: Found, arch: str) -> tuple[tuple[str, ...], Guard | None]:
        """Where a kernel that is missing or empty here does exist, and what hides it."""
        here = self.build(found.module, arch)
        if here.error or self._works(found, arch):
            return (), None
        probes = self._probes(found.module, arch)
        exists_on = [other for other in probes if self._works(found, other)]
        if not exists_on and found.symbol not in here.kernels:
            exists_on = [other for other in probes if found.symbol in self.build(found.module, other).kernels]
        if not exists_on or not self._target.modules[found.module].is_source:
            return tuple(exists_on), None
        nearest = min(exists_on, key=lambda other: abs(probes.index(other) - probes.index(arch)))
        return tuple(exists_on), self._guards(found.module, nearest, arch).hiding(found.symbol)

    def unreached(self, archs: Sequence[str]) -> tuple[Unreached, ...]:
        """FP8 kernels that no name of the host leads to, even as a near miss."""
        asked = {(binding.module, binding.symbol) for binding in self._bindings}
        declared = {
            (name, symbol)
            for name, arch in self._relevant(tuple(archs))
            for symbol in self.build(name, arch).kernels
        }
        still_meant = self._meant - {self._meaning(symbol) for _, symbol in declared & asked}
        return tuple(
            Unreached(module, symbol)
            for module, symbol in sorted(declared - asked)
            if _is_fp8(symbol) and self._meaning(symbol) not in still_meant
        )
