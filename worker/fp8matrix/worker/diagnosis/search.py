"""Finds a kernel, or what was meant by its name, in the builds of a kernel set."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from fp8matrix.core.formats.symbols import is_mangled, meanings, mentions_fp8, source_name
from fp8matrix.core.kernelset.files import read_source
from fp8matrix.core.results.archs import in_order
from fp8matrix.core.results.runs import Unreached
from fp8matrix.worker.bindings.kernels import KernelBinding
from fp8matrix.worker.bindings.target import Target
from fp8matrix.worker.build.builder import Builder
from fp8matrix.worker.build.lines import Definition, Lines
from fp8matrix.worker.build.ptx import Kernel
from fp8matrix.worker.build.record import Build
from fp8matrix.worker.diagnosis.conditionals import Guard, Source, other_kinds
from fp8matrix.worker.diagnosis.guards import Guards
from fp8matrix.worker.diagnosis.purposes import Purposes

Spot = tuple[str, str]  # A module and an architecture.


@dataclass(frozen=True)
class Found:
    module: str
    symbol: str
    rivals: int = 0  # Other kernels of the module that it could as well be.


@dataclass(frozen=True)
class Limit:
    """Where a kernel that is missing or empty on one architecture does exist, and what hides it."""

    exists_on: tuple[str, ...]
    guard: Guard | None
    compiles: bool  # False when it is declared only where its module does not compile.


class Search:
    def __init__(self, target: Target, builder: Builder, archs: Sequence[str]) -> None:
        self._target, self._builder = target, builder
        self._usual = [arch for arch in in_order((*target.archs, *archs)) if arch in builder.toolchain.archs]
        self._bindings = [
            binding for binding in target.kernels.values() if isinstance(binding, KernelBinding)
        ]
        self._used = {binding.module for binding in self._bindings}
        self._meant = {key for binding in self._bindings for key in binding.meanings}
        self._purposes = Purposes(target)
        self._meanings = cache(meanings)
        self._source = cache(lambda file: Source(file, self._read(file)))
        self._kernels = cache(self._declared)
        self._by_meaning = cache(self._index)
        self._probes = cache(self._probe_archs)
        self._guards = cache(self._compare)
        self._relevant = cache(self._relevant_builds)
        self._remote = cache(self._remote_builds)

    def build(self, module: str, arch: str) -> Build:
        return self._builder.get(self._target.modules[module], arch)

    def start(self, modules: Iterable[str], archs: Iterable[str]) -> None:
        self._builder.start((self._target.modules[name] for name in modules), archs)

    def _read(self, file: str) -> str:
        return read_source(self._target.root / file)

    def _lines(self, module: str, arch: str) -> Lines:
        return self._builder.lines(self.build(module, arch).folder)

    def _declared(self, module: str, arch: str) -> dict[str, Kernel]:
        """A module that does not compile still shows which names it would have."""
        build = self.build(module, arch)
        return dict.fromkeys(self._lines(module, arch).kernels, Kernel(())) if build.error else build.kernels

    def _index(self, module: str, arch: str) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for symbol in self._kernels(module, arch):
            for key in self._meanings(symbol):
                index.setdefault(key, []).append(symbol)
        return index

    def _find_in(self, binding: KernelBinding, module: str, arch: str) -> Found | None:
        kernels = self._kernels(module, arch)
        if module == binding.module and binding.symbol in kernels:
            return Found(module, binding.symbol)
        index = self._by_meaning(module, arch)
        alike = {symbol for key in binding.meanings for symbol in index.get(key, ())}
        alike |= {binding.symbol} & kernels.keys()
        near = [
            each for each in sorted(alike) if self._purposes.may_serve(binding, module, each, kernels[each])
        ]
        if binding.symbol in near:
            return Found(module, binding.symbol)
        # Overloads share a source name, and nothing in it says which the host means.
        plain = [symbol for symbol in near if not is_mangled(symbol)]
        return Found(module, (plain or near)[0], 0 if plain else len(near) - 1) if near else None

    def _unusual(self, own_files: Iterable[str]) -> list[str]:
        """One architecture of each kind that guards tell apart from the usual ones."""
        return other_kinds(map(self._read, own_files), self._usual, self._builder.toolchain.archs)

    def _probe_archs(self, module: str) -> list[str]:
        """Where else to look. A header that only some architecture includes can hold further guards."""
        archs: list[str] = []
        wanted = self._usual
        while len(wanted) > len(archs):
            self.start([module], archs := wanted)
            own_files = {file for arch in archs for file in self._lines(module, arch).own_files}
            wanted = in_order((*archs, *self._unusual(own_files), *self.build(module, archs[0]).built_for))
        return archs

    def _worth_building(self, spots: Iterable[Spot], likely: Callable[[str], bool]) -> list[Spot]:
        surveys = {spot: self._builder.survey(self._target.modules[spot[0]], spot[1]) for spot in spots}
        worth = []
        for (module, arch), survey in surveys.items():
            if not (lines := survey.result()).files or any(map(likely, lines.kernels)):
                self.start([module], [arch])
                worth.append((module, arch))
        return worth

    def _is_meant(self, symbol: str) -> bool:
        return not self._meant.isdisjoint(self._meanings(symbol))

    def _relevant_builds(self, archs: tuple[str, ...]) -> list[Spot]:
        """The builds worth a search. A module that no op uses is built only if it has a likely name."""
        self.start(self._used, archs)
        spots = [(name, arch) for arch in archs for name in self._target.modules]
        unused = (spot for spot in spots if spot[0] not in self._used)
        likely = self._worth_building(unused, lambda name: mentions_fp8(name) or self._is_meant(name))
        return [spot for spot in spots if spot[0] in self._used or spot in likely]

    def _remote_builds(self) -> list[Spot]:
        """Builds for architectures that the manifest does not list, where they add a name that is meant."""
        spots, known = list[Spot](), set[str]()
        for name, module in self._target.modules.items():
            if not module.is_source:
                spots += ((name, arch) for arch in self._probes(name))
                continue
            usual = [
                self._lines(name, arch) if name in self._used else self._builder.survey(module, arch).result()
                for arch in self._usual
            ]
            known.update(*(lines.kernels for lines in usual))
            spots += ((name, arch) for arch in self._unusual({f for lines in usual for f in lines.own_files}))
        return self._worth_building(spots, lambda name: name not in known and self._is_meant(name))

    def _works(self, found: Found | None, arch: str) -> bool:
        kernel = self.build(found.module, arch).kernels.get(found.symbol) if found else None
        return kernel is not None and not kernel.inert

    def prepare(self, wanted: Iterable[tuple[KernelBinding, str]]) -> None:
        """Starts the further builds that these names will need, so that they run side by side."""
        lacking = {
            binding.module: None
            for binding, arch in wanted
            if not self.build(binding.module, arch).error
            and not self._works(self._find_in(binding, binding.module, arch), arch)
        }
        self.start(lacking, self._usual)

    def find(self, binding: KernelBinding, arch: str) -> Found | None:
        for spots in self._spots(binding.module, arch):
            built_first = sorted(spots, key=lambda spot: self.build(*spot).error is not None)
            if finds := [found for spot in built_first if (found := self._find_in(binding, *spot))]:
                return min(finds, key=lambda found: source_name(found.symbol) != source_name(binding.symbol))
        return None

    def _spots(self, module: str, arch: str) -> Iterator[list[Spot]]:
        """The likeliest first. Each step may need more builds."""
        yield [(module, arch)]
        yield [(module, other) for other in self._probes(module)]
        yield self._relevant((arch,))
        yield self._relevant(tuple(self._usual))
        yield self._remote()

    def dormant(self, binding: KernelBinding, arch: str) -> list[Guard]:
        """The conditions under which the source has a name that no build has."""
        sources = map(self._source, self._lines(binding.module, arch).own_files)
        return next(filter(None, (source.conditions_on(binding.symbol) for source in sources)), [])

    def definitions(self, module: str, name: str, arch: str) -> list[Definition]:
        """The functions of that name in a module's own source, kernels first."""
        if not (source := self._target.modules[module]).is_source:
            return []
        named = self._builder.outline(source, arch, ()).definitions.get(name, ())
        return sorted((each for each in named if each.is_function), key=lambda d: "__global__" not in d.words)

    def mentioning(self, name: str) -> list[str]:
        """The modules whose own file has a name."""
        sources = (module for module in self._target.modules.values() if module.is_source)
        return [module.name for module in sources if name in self._read(module.files[0])]

    def location(self, found: Found, arch: str) -> str | None:
        declarations = self._lines(found.module, arch).kernels.get(source_name(found.symbol), ())
        return f"{declarations[0].span.file}:{declarations[0].span.first}" if len(declarations) == 1 else None

    def emptied_by(self, found: Found, arch: str) -> list[Guard]:
        """The conditions in the body of a kernel that does nothing."""
        return [
            conditional[0].guard
            for each in self._lines(found.module, arch).kernels.get(source_name(found.symbol), ())
            for conditional in self._source(each.span.file).conditionals
            if each.span.first <= conditional[0].guard.line <= each.span.last
        ]

    def _compare(self, module: str, good: str) -> Guards:
        outline = partial(self._builder.outline, self._target.modules[module])
        return Guards(self._source, partial(self._lines, module), outline, good)

    def limit(self, found: Found, arch: str) -> Limit | None:
        here = self.build(found.module, arch)
        if here.error or self._works(found, arch):
            return None
        probes = self._probes(found.module)
        exists_on = [other for other in probes if self._works(found, other)]
        if here.image.endswith(".cubin") and found.symbol in here.kernels:
            twin = here.image.replace(".cubin", ".ptx")  # No guard tells these two apart: one is stale.
            exists_on = [other for other in exists_on if self.build(found.module, other).image != twin]
        if not exists_on and found.symbol not in here.kernels:
            exists_on = [other for other in probes if found.symbol in self._kernels(found.module, other)]
        if not exists_on:
            return None
        start = probes.index(arch)
        end = min(map(probes.index, exists_on), key=lambda position: abs(position - start))
        between = probes[start : end : 1 if start < end else -1]
        lacking = [other for other in between if not self.build(found.module, other).error]
        guard = self._guards(found.module, probes[end]).hiding(found.symbol, lacking)
        built = tuple(other for other in exists_on if not self.build(found.module, other).error)
        return Limit(built or tuple(exists_on), guard, compiles=bool(built))

    def unreached(self, archs: Sequence[str]) -> tuple[Unreached, ...]:
        """FP8 kernels that no name of the host leads to, even as a near miss."""
        spots = self._relevant(tuple(archs))
        declared = {(name, symbol) for name, arch in spots for symbol in self.build(name, arch).kernels}
        reached = {(binding.module, binding.symbol) for binding in self._bindings}
        for binding in self._bindings:
            if (binding.module, binding.symbol) not in declared:
                finds = filter(None, (self._find_in(binding, *spot) for spot in spots))
                reached.update((found.module, found.symbol) for found in finds)
        return tuple(
            Unreached(module, symbol) for module, symbol in sorted(declared - reached) if mentions_fp8(symbol)
        )
