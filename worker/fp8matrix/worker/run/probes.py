"""Remembers where a bundled framework accepted a probe. Most are refused, which no compiler caches."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from fp8matrix.core.manifest.bundled import BUNDLED
from fp8matrix.core.results.runs import SUITE_VERSION
from fp8matrix.worker.bindings.functions import FunctionBinding
from fp8matrix.worker.bindings.target import Target
from fp8matrix.worker.build.cache import Cache, digest
from fp8matrix.worker.build.eviction import cache_dir, use
from fp8matrix.worker.machine import Machine, package_versions


class Probes:
    """Each answer is the name of an empty file, so that runs can share the folder."""

    def __init__(self, target: Target, machine: Machine) -> None:
        self._target, self._machine = target, machine
        self._is_kept = target.name in BUNDLED  # Other code can depend on anything.

    @cached_property
    def _folder(self) -> Path:
        target = self._target
        bindings = [each for each in target.functions.values() if isinstance(each, FunctionBinding)]
        files = sorted({target.manifest.name, *(binding.file for binding in bindings)})
        packages = package_versions(name for binding in bindings for name in binding.stack.packages)
        gpus = [(gpu.arch, gpu.driver) for gpu in self._machine.gpus]
        sources = list(map(Cache(target.root).hash, files))
        return use(cache_dir() / "probes" / digest(SUITE_VERSION, target.version, sources, packages, gpus))

    def _file(self, row: str, arch: str, accepted: bool) -> Path:
        return self._folder / f"{quote(row, safe='')}-{arch}-{'accepted' if accepted else 'refused'}"

    def answer(self, row: str, arch: str) -> bool | None:
        """Whether it was accepted, if that is known."""
        answers = (True, False) if self._is_kept else ()
        return next((each for each in answers if self._file(row, arch, each).exists()), None)

    def keep(self, row: str, arch: str, accepted: bool) -> None:
        if self._is_kept:
            with suppress(OSError):  # It is then asked again.
                self._file(row, arch, accepted).touch()
