"""Looks a name up in the builds, and explains it when it is not there."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from fp8matrix.core.archs import in_order
from fp8matrix.core.dtypes import FP8
from fp8matrix.core.errors import UsageError
from fp8matrix.core.results import Cause, Evidence, Result, Verdict
from fp8matrix.core.runs import Unreached
from fp8matrix.core.symbols import is_mangled, meaning, spelled_dtypes
from fp8matrix.worker.build.builder import Build, Builder
from fp8matrix.worker.diagnosis.guards import Guard, Guards, other_kinds
from fp8matrix.worker.diagnosis.parameters import mismatch
from fp8matrix.worker.kernelset.files import read_source
from fp8matrix.worker.kernelset.target import KernelBinding, Target


@dataclass(frozen=True)
class Found:
    module: str
    symbol: str
    rivals: int = 0  # Other kernels of the module that it could as well be.


@dataclass(frozen=True)
class Diagnosis:
    result: Result  # As far as builds can tell, with `compiled` evidence.
    runnable: Found | None = None  # The kernel itself, or its near miss.
    absent: bool = False  # The module loads, and the driver will not find the name in it.


class Lookup:
    def __init__(self, target: Target, builder: Builder, archs: Sequence[str]) -> None:
        self._target, self._builder = target, builder
        self._usual = [arch for arch in in_order((*target.archs, *archs)) if arch in builder.toolchain.archs]
        self._meaning = cache(meaning)
        self._by_meaning = cache(self._index)
        self._probes = cache(self._probe_archs)
        self._guards = cache(self._compare)

    def build(self, module: str, arch: str) -> Build:
        return self._builder.get(self._target.modules[module], arch)

    def _start(self, modules: Iterable[str], archs: Iterable[str]) -> None:
        self._builder.start((self._target.modules[name] for name in modules), archs)

    def _index(self, module: str, arch: str) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for symbol in sorted(self.build(module, arch).kernels):
            index.setdefault(self._meaning(symbol), []).append(symbol)
        return index

    def _find(self, binding: KernelBinding, module: str, arch: str) -> Found | None:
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
        self._start([module], archs := in_order((*self._usual, *extra)))
        return archs

    def _read(self, file: str) -> str:
        return read_source(self._target.root / file)

    def _works(self, found: Found | None, arch: str) -> bool:
        kernel = self.build(found.module, arch).kernels.get(found.symbol) if found else None
        return kernel is not None and not kernel.inert

    def prepare(self, wanted: Iterable[tuple[KernelBinding, str]]) -> None:
        """Starts every build that the diagnoses will surely need, so that they run side by side."""
        wanted = list(wanted)
        self._start({binding.module for binding, _ in wanted}, in_order(arch for _, arch in wanted))
        for binding, arch in wanted:
            if not self.build(binding.module, arch).error and not self._works(
                self._find(binding, binding.module, arch), arch
            ):
                self._probes(binding.module, arch)

    def _search(self, binding: KernelBinding, arch: str) -> Iterator[Found | None]:
        """The likeliest places first. Each step may need more builds."""
        yield self._find(binding, binding.module, arch)
        yield from (
            self._find(binding, binding.module, other) for other in self._probes(binding.module, arch)
        )
        modules = [module for module in self._target.modules if module != binding.module]
        for archs in ([arch], self._usual):
            self._start(modules, archs)
            finds = [
                found
                for other in archs
                for module in modules
                if (found := self._find(binding, module, other))
            ]
            yield min(finds, key=lambda found: found.symbol != binding.symbol, default=None)

    def _compare(self, module: str, good: str, bad: str) -> Guards:
        there, here = (self._builder.lines(self.build(module, arch).folder) for arch in (good, bad))
        return Guards(self._read, there, here, good, bad)

    def _guard(self, found: Found, arch: str) -> tuple[tuple[str, ...], Guard | None]:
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

    def diagnose(self, op: str, binding: KernelBinding, arch: str) -> Diagnosis:
        cell = Result(self._target.name, op, arch, Evidence.COMPILED, Verdict.UNREACHABLE)
        cell = replace(cell, module=binding.module, symbol=binding.symbol)
        build, named = self.build(binding.module, arch), f"kernel `{binding.symbol}`"
        if error := build.error:
            where = f"{error.location}: " if error.location else ""
            message = f"{named} cannot be reached: module `{binding.module}` does not compile. {where}{error.summary}"
            causes = (Cause.COMPILE_ERROR,)
            return Diagnosis(
                replace(cell, causes=causes, message=message, location=error.location, error=error.log)
            )
        absent = build.has_code and binding.symbol not in build.kernels
        if absent:
            cell = replace(
                cell, error=f"no entry named {binding.symbol} in the symbols of module {binding.module}"
            )
        found = next(filter(None, self._search(binding, arch)), None)
        if found is None:
            message = (
                f"{named} is not in module `{binding.module}`, and no module declares it under any spelling. "
                "This is not an architecture limit: write the kernel, or mark the op `unsupported`."
            )
            return Diagnosis(replace(cell, causes=(Cause.NOT_DECLARED,), message=message), absent=absent)

        exists_on, guard = self._guard(found, arch)
        kernel = self.build(found.module, arch).kernels.get(found.symbol)
        holds = {
            Cause.NAME_MISMATCH: found.symbol != binding.symbol,
            Cause.WRONG_MODULE: found.module != binding.module,
            Cause.ARCH_GUARD: bool(exists_on),
        }
        causes_found = tuple(cause for cause, applies in holds.items() if applies)
        problem = (
            mismatch(binding.signature, kernel) if binding.signature and kernel and not found.rivals else None
        )
        if not causes_found:
            if problem:
                raise UsageError(
                    f"`{binding.place}.args` does not fit {named} in `{found.module}`: {problem}. Correct `args`."
                )
            return Diagnosis(replace(cell, verdict=Verdict.REACHABLE), found)

        callable_here = kernel is not None and not exists_on
        runnable = found if callable_here and not problem and not found.rivals else None
        if_renamed = None
        if causes_found != (Cause.ARCH_GUARD,):
            if_renamed = Verdict.REACHABLE if runnable else None if callable_here else Verdict.UNREACHABLE
        message = _explain(binding, found, arch, exists_on, guard, empty=kernel is not None, problem=problem)
        result = replace(
            cell,
            causes=causes_found,
            message=message,
            near_miss=found.symbol if holds[Cause.NAME_MISMATCH] else None,
            exists_on=exists_on,
            location=guard.location if guard else None,
            if_renamed=if_renamed,
            if_renamed_causes=(Cause.ARCH_GUARD,) if if_renamed and exists_on else (),
        )
        return Diagnosis(result, runnable, absent)

    def unreached(self, archs: Sequence[str]) -> tuple[Unreached, ...]:
        """FP8 kernels that no name of the host leads to, even as a near miss."""
        bindings = [
            binding for binding in self._target.kernels.values() if isinstance(binding, KernelBinding)
        ]
        meant = {key for binding in bindings for key in binding.meanings}
        asked = {(binding.module, binding.symbol) for binding in bindings}
        self._start(self._target.modules, archs)
        declared = {
            (name, symbol)
            for name in self._target.modules
            for arch in archs
            for symbol in self.build(name, arch).kernels
        }
        reached = {self._meaning(symbol) for _, symbol in declared & asked}
        return tuple(
            Unreached(module, symbol)
            for module, symbol in sorted(declared - asked)
            if self._meaning(symbol) not in meant - reached
            and ("fp8" in symbol.lower() or any(dtype in FP8 for _, dtype in spelled_dtypes(symbol)))
        )


def _explain(
    binding: KernelBinding,
    found: Found,
    arch: str,
    exists_on: tuple[str, ...],
    guard: Guard | None,
    *,
    empty: bool,
    problem: str | None,
) -> str:
    named, module = f"kernel `{binding.symbol}`", f"module `{binding.module}`"
    limit = f"has an empty body on {arch}" if empty else f"is not built for {arch}"
    limit += f"; it exists on {', '.join(exists_on)}."
    if guard:
        limit += f" The guard is `{guard.text}` at {guard.location}."
    if (found.module, found.symbol) == (binding.module, binding.symbol):
        return f"{named} in {module} {limit}"
    holder = "the module" if found.module == binding.module else f"module `{found.module}`"
    sentences = [
        f"{named} is not in {module}; {holder} has {'it' if found.symbol == binding.symbol else f'`{found.symbol}`'}."
    ]
    differs = "The module differs" if found.symbol == binding.symbol else "The name differs"
    sentences.append(
        f"{differs}, and that kernel {limit}"
        if exists_on
        else f"{differs}; this is not an architecture limit."
    )
    if is_mangled(found.symbol) and not is_mangled(binding.symbol):
        sentences.append('That is a mangled C++ name: declare the kernel `extern "C"`.')
    if found.rivals:
        sentences.append(f"It is one of {found.rivals + 1} overloads, so none was run.")
    if problem:
        sentences.append(f"It was not run: {problem}.")
    return " ".join(sentences)
