"""Finds a kernel, or what was meant by its name, in the builds of a kernel set."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain

from fp8matrix.core.formats.cpp import is_cpp, parse_name
from fp8matrix.core.formats.symbols import is_mangled, meaning, meanings, mentions_fp8, source_name
from fp8matrix.core.results.archs import number
from fp8matrix.core.results.runs import Unreached
from fp8matrix.worker.bindings.kernels import KernelBinding, LauncherBinding
from fp8matrix.worker.bindings.target import Target
from fp8matrix.worker.build.builder import Builder
from fp8matrix.worker.build.lines import Lines
from fp8matrix.worker.build.names import is_for_fp8
from fp8matrix.worker.build.ptx import Kernel
from fp8matrix.worker.diagnosis.conditionals import Guard, Source
from fp8matrix.worker.diagnosis.guards import Guards
from fp8matrix.worker.diagnosis.inventory import Inventory
from fp8matrix.worker.diagnosis.purposes import Purposes
from fp8matrix.worker.diagnosis.survey import Spot


@dataclass(frozen=True)
class Found:
    module: str
    symbol: str  # Or a C++ name.
    rivals: int = 0  # Other kernels of the module that it could as well be.


@dataclass(frozen=True)
class Limit:
    """Where a kernel that is missing or empty on one architecture does exist, and what hides it."""

    exists_on: tuple[str, ...]
    guard: Guard | None
    compiles: bool  # False when it is declared only where its module does not compile.
    swapped: str | None = None  # The file that the build takes here, and not there.
    compiled_for: str | None = None  # The older architecture whose code the real build gives this one.


class Search(Inventory):
    def __init__(self, target: Target, builder: Builder, archs: Sequence[str]) -> None:
        super().__init__(target, builder, archs)
        bindings = [binding for binding in target.kernels.values() if isinstance(binding, KernelBinding)]
        self._used = {binding.module for binding in bindings}
        self._bindings = [binding for binding in bindings if not isinstance(binding, LauncherBinding)]
        self._purposes = Purposes(target)
        self._respelled: dict[Found, list[Found]] = {}
        self._meanings = cache(meanings)
        self._source = cache(lambda file: Source(file, self._survey.read(file)))
        self._by_meaning = cache(self._index)
        self._guards = cache(self._compare)

    def kernel(self, found: Found, arch: str) -> Kernel | None:
        kernels = {} if self.build(found.module, arch).error else self._kernels(found.module, arch)
        return kernels.get(found.symbol)

    def _index(self, module: str, arch: str) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for symbol in self._kernels(module, arch).keys() - self.build(module, arch).names.keys():
            for key in () if is_cpp(symbol) else self._meanings(symbol):
                index.setdefault(key, []).append(symbol)
        return index

    def _find_in(self, binding: KernelBinding, module: str, arch: str) -> Found | None:
        kernels = self._kernels(module, arch)
        if module == binding.module and binding.symbol in kernels:
            return Found(module, binding.symbol)
        if is_cpp(binding.symbol):
            respelled = self._respelled.get(Found(binding.module, binding.symbol), ())
            near = [each.symbol for each in respelled if each.module == module and each.symbol in kernels]
            return Found(module, near[0], len(near) - 1) if near else None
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

    def _may_declare(self, binding: KernelBinding, lines: Lines) -> bool:
        """A template's name may be only the start of what is meant, as `neg` is of `neg_e4m3`."""
        keys = {key for name in lines.kernels for key in self._meanings(name)}
        stems = {key.rpartition("<")[0] for key in binding.meanings}
        return not keys.isdisjoint((*binding.meanings, *stems))

    def _respell(self, binding: KernelBinding, arch: str) -> None:
        """Asks each module for the C++ names that it declares and that differ only in scope or spelling."""
        asked, own = parse_name(binding.symbol), Found(binding.module, binding.symbol)
        self._survey.lines((module, arch) for module in self._modules)
        for module in self._modules:
            for scope, name in sorted(self._scoped_names(module, arch)):
                near = Found(
                    module, str(replace(asked, scope=scope or "::" * (not asked.arguments), name=name))
                )
                if meaning(name) in binding.meanings and near not in (own, *self._respelled.get(own, ())):
                    self._respelled.setdefault(own, []).append(near)
                    kernels = tuple(dict.fromkeys((*self._modules[module].kernels, near.symbol)))
                    self._modules[module] = replace(self._modules[module], kernels=kernels)

    def prepare(self, wanted: Iterable[tuple[KernelBinding, str]]) -> None:
        """Adds the near misses of absent C++ names to what the modules are asked for."""
        absent = [
            (binding, arch)
            for binding, arch in wanted
            if is_cpp(binding.symbol)
            and not isinstance(binding, LauncherBinding)
            and (build := self.build(binding.module, arch)).has_code
            and not build.error
            and binding.symbol not in {*build.names, *build.failed, *build.misfits}
        ]
        for binding, arch in absent:
            self._respell(binding, arch)
        for binding, arch in absent:
            self.start([binding.module], [arch])

    def find(self, binding: KernelBinding, arch: str) -> Found | None:
        for spots in self._spots(binding, arch):
            built_first = sorted(spots, key=lambda spot: self.build(*spot).error is not None)
            if finds := [found for spot in built_first if (found := self._find_in(binding, *spot))]:
                return min(finds, key=lambda found: source_name(found.symbol) != source_name(binding.symbol))
        return None

    def _spots(self, binding: KernelBinding, arch: str) -> Iterator[list[Spot]]:
        """The likeliest first. Only a source that declares a likely name is compiled."""
        own, others = binding.module, [module for module in self._modules if module != binding.module]
        worth = partial(self._survey.declaring, likely=partial(self._may_declare, binding))
        yield [(own, arch)]
        yield worth((own, other) for other in (arch, *self._survey.probes(own)))
        yield worth((module, arch) for module in others)
        yield worth(
            (module, other) for module in others for other in (arch, *self._survey.kinds(module, arch))
        )

    def dormant(self, binding: KernelBinding, arch: str) -> list[Guard]:
        """The conditions under which the source has a name that no build has."""
        name, sources = binding.symbol, map(self._source, self.lines(binding.module, arch).own_files)
        name = source_name(name) if is_cpp(name) else name
        return next(filter(None, (source.conditions_on(name) for source in sources)), [])

    def location(self, found: Found, arch: str) -> str | None:
        declarations = self.lines(found.module, arch).kernels.get(source_name(found.symbol), ())
        return f"{declarations[0].span.file}:{declarations[0].span.first}" if len(declarations) == 1 else None

    def emptied_by(self, found: Found, arch: str) -> list[Guard]:
        """The conditions in the body of a kernel that does nothing."""
        return [
            conditional[0].guard
            for each in self.lines(found.module, arch).kernels.get(source_name(found.symbol), ())
            for conditional in self._source(each.span.file).conditionals
            if each.span.first <= conditional[0].guard.line <= each.span.last
        ]

    def _compare(self, module: str, good: str) -> Guards:
        outline = partial(self._builder.outline, self._modules[module])
        compiled = self._modules[module].on
        return Guards(
            self._source, partial(self.lines, module), outline, lambda a: compiled(a).arch or a, good
        )

    def _works(self, found: Found, arch: str) -> bool:
        kernel = self.kernel(found, arch)
        return kernel is not None and not kernel.inert

    def _working(self, found: Found, arch: str) -> list[str]:
        """Where it has a body. One build answers for all the architectures with the same own code."""
        name, stand_ins = source_name(found.symbol), self._survey.stand_ins(found.module)
        surveys = self._survey.lines((found.module, other) for other in stand_ins)
        # A kernel of a package's header is among no own lines.
        is_own = any(name in lines.kernels for lines in surveys.values())
        possible = [
            a for (_, a), lines in surveys.items() if name in lines.kernels or not (is_own and lines.files)
        ]
        self.start([found.module], {stand_ins[other] for other in possible})
        working = [other for other in possible if other != arch and self._works(found, stand_ins[other])]
        if working and stand_ins[arch] not in map(stand_ins.get, working):
            return working
        # The own code does not explain it. A guard in the toolkit's headers or a package's still may.
        self.start([found.module], possible)
        return [other for other in possible if self._works(found, other)]

    def limit(self, found: Found, arch: str) -> Limit | None:
        here = self.build(found.module, arch)
        if here.error or self._works(found, arch):
            return None
        probes, stand_ins = self._survey.probes(found.module), self._survey.stand_ins(found.module)
        exists_on, compiles = self._working(found, arch), True
        if here.image.endswith(".cubin") and self.kernel(found, arch):
            twin = here.image.replace(".cubin", ".ptx")  # No guard tells these two apart: one is stale.
            exists_on = [other for other in exists_on if self.build(found.module, other).image != twin]
        if not exists_on and not self.kernel(found, arch):
            name = source_name(found.symbol)
            spots = self._survey.declaring(
                ((found.module, a) for a in probes), lambda lines: name in lines.kernels
            )
            having = {other for _, other in spots if found.symbol in self._kernels(found.module, other)}
            built = {other for other in having if not self.build(found.module, other).error}
            exists_on, compiles = (
                [other for other in probes if stand_ins[other] in (built or having)],
                bool(built),
            )
        if not exists_on:
            return None
        start = probes.index(arch)
        end = min(map(probes.index, exists_on), key=lambda position: abs(position - start))
        unit, good = self._modules[found.module].on(arch), probes[end]
        if unit.files != self._modules[found.module].on(good).files:
            return Limit(tuple(exists_on), None, compiles, swapped=next(iter(unit.files), None))
        lacking = probes[start : end : 1 if start < end else -1]
        lost = (
            []
            if self.kernel(found, arch)
            else [*chain(*self._lost_instances(found.module, found.symbol, arch).values())]
        )
        guard = self._guards(found.module, good).hiding(found.symbol, lacking, lost)
        older = unit.arch if unit.arch and number(unit.arch) != number(arch) else None
        return Limit(tuple(exists_on), guard, compiles, compiled_for=older)

    def _has_fp8(self, lines: Lines) -> bool:
        declarations = chain(*lines.kernels.values(), *lines.instances.values())
        return any(map(mentions_fp8, lines.kernels)) or any(each.mentions_fp8 for each in declarations)

    def unreached(
        self, archs: Sequence[str], launched: Iterable[tuple[str, str]] = ()
    ) -> tuple[Unreached, ...]:
        """FP8 kernels that no name of the host leads to, even as a near miss, and no launcher reaches."""
        self.start(self._used, archs)
        spots = [(module, arch) for module in self._modules for arch in archs]
        unused = self._survey.declaring((spot for spot in spots if spot[0] not in self._used), self._has_fp8)
        spots = [*(spot for spot in spots if spot[0] in self._used), *unused]
        present = {(module, name) for module, arch in spots for name in self._kernels(module, arch)}
        reached = {*launched, *((binding.module, binding.symbol) for binding in self._bindings)}
        for binding in self._bindings:
            if (binding.module, binding.symbol) not in present:
                finds = filter(None, (self._find_in(binding, *spot) for spot in spots))
                reached.update((found.module, found.symbol) for found in finds)
        fp8: dict[tuple[str, str], str] = {}
        for module, arch in spots:
            build, enums = self.build(module, arch), self.lines(module, arch).enums
            reached |= {(module, symbol) for name, symbol in build.names.items() if (module, name) in reached}
            fp8 |= {
                (module, s): arch
                for s, kernel in build.kernels.items()
                if kernel.uses_fp8 or is_for_fp8(s, enums)
            }
        names = {(key[0], self.spelled(*key, arch)) for key, arch in fp8.items() if key not in reached}
        return tuple(Unreached(*each) for each in sorted(names))
