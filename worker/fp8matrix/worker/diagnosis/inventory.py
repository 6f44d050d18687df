"""What each module of a kernel set has on each architecture, by symbol and by C++ name."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from fp8matrix.core.formats.cpp import find_name, is_cpp
from fp8matrix.core.formats.symbols import source_name
from fp8matrix.core.results.archs import in_order
from fp8matrix.worker.bindings.target import Target
from fp8matrix.worker.build.builder import Builder
from fp8matrix.worker.build.lines import Declaration, Definition, Lines
from fp8matrix.worker.build.names import demangled, spelled
from fp8matrix.worker.build.ptx import Kernel
from fp8matrix.worker.build.record import Build
from fp8matrix.worker.diagnosis.survey import Survey

_EXPLICIT_INSTANCE = re.compile(r"\btemplate[\s\\]+(?:__global__|void)\b")


class Inventory:
    def __init__(self, target: Target, builder: Builder, archs: Sequence[str]) -> None:
        self._builder, self._modules = builder, dict(target.modules)
        usual = [arch for arch in in_order((*target.archs, *archs)) if arch in builder.toolchain.archs]
        self._survey = Survey(target.root, self._modules, builder, usual)
        self._kernels = cache(self._declared)

    def build(self, module: str, arch: str) -> Build:
        return self._builder.get(self._modules[module], arch)

    def start(self, modules: Iterable[str], archs: Iterable[str]) -> None:
        self._builder.start((self._modules[name] for name in modules), archs)

    def lines(self, module: str, arch: str) -> Lines:
        return self._builder.declared(self._modules[module], arch)

    def spelled(self, module: str, symbol: str, arch: str) -> str:
        """A built kernel's name, as its source has it."""
        return spelled(symbol, self.lines(module, arch).enums, self.build(module, arch).kernels)

    def _lost_instances(self, module: str, symbol: str, arch: str) -> dict[str, list[Declaration]]:
        """By architecture, the explicit instantiations of a template that a guard keeps from this one."""
        name, lines = source_name(symbol), self.lines(module, arch)
        texts = map(self._survey.read, lines.own_files)
        if not is_cpp(symbol) or not any(map(_EXPLICIT_INSTANCE.search, texts)):
            return {}
        here = {each.span for each in lines.instances.get(name, ())}
        others = self._survey.lines((module, other) for other in self._survey.kinds(module, arch))
        lost = {
            other: [each for each in theirs.instances.get(name, ()) if each.span not in here]
            for (_, other), theirs in others.items()
        }
        return {other: declarations for other, declarations in lost.items() if declarations}

    def _is_withheld(self, module: str, name: str, arch: str) -> bool:
        """Whether the source instantiates it only elsewhere. Our own instance would hide that guard."""
        as_written = replace(self._modules[module], kernels=(), launchers=())

        def has(each: str) -> bool:
            return self.build(module, arch).names[name] in self._builder.get(as_written, each).kernels

        return "<" in name and any(map(has, self._lost_instances(module, name, arch))) and not has(arch)

    def _declared(self, module: str, arch: str) -> dict[str, Kernel]:
        """By symbol and by C++ name. A module that does not compile still shows which names it would have."""
        if (build := self.build(module, arch)).error:
            bare = self.lines(module, arch).kernels
            asked = (name for name in self._modules[module].kernels if source_name(name) in bare)
            return dict.fromkeys((*bare, *asked), Kernel(()))
        named = (name for name in build.names if not self._is_withheld(module, name, arch))
        return build.kernels | {name: build.kernels[build.names[name]] for name in named}

    def _scoped_names(self, module: str, arch: str) -> set[tuple[str, str]]:
        if self._modules[module].is_source:
            kernels = self.lines(module, arch).kernels
            return {(each.scope, name) for name, declarations in kernels.items() for each in declarations}
        built = map(find_name, map(demangled, self.build(module, arch).kernels))
        return {(name.scope, name.name) for name in built if name}

    def definitions(self, module: str, name: str, arch: str) -> list[Definition]:
        """The functions of that name in a module's own source, kernels first."""
        if not (source := self._modules[module]).is_source:
            return []
        named = self._builder.outline(source, arch, ()).definitions.get(name, ())
        return sorted((each for each in named if each.is_function), key=lambda d: "__global__" not in d.words)

    def mentioning(self, name: str) -> list[str]:
        """The modules whose own file has a name."""
        sources = (module for module in self._modules.values() if module.is_source)
        return [module.name for module in sources if name in self._survey.read(module.files[0])]
