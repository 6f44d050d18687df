"""Takes the choice away from Triton's autotuner, so that each configuration can be checked.

The rest of the autotuner runs as it would, with one call in place of a benchmark. So its hooks run, and a
kernel that updates an operand and lacks `restore_value` goes wrong here as it would for its callers.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

from fp8matrix.core.results.result import Configuration, Verdict

PRUNED = "it is pruned in every case"


def _named(tuner: Any, config: Any) -> Configuration:
    options = ", ".join(f"{key}={value}" for key, value in config.all_kwargs().items())
    return Configuration(tuner.base_fn.__name__, options)


def _once(call: Callable[[], object], **options: object) -> list[float]:
    call()
    return [0.0, 0.0, 0.0]


class Autotuners:
    def __init__(self, *, only_builds: bool) -> None:
        self._only_builds = only_builds
        errors, compiler = import_module("triton.runtime.errors"), import_module("triton.compiler.errors")
        self._passed_over = errors.OutOfResources, errors.PTXASError, compiler.CompileTimeAssertionFailure
        self.begin(None)
        autotuner = import_module("triton.runtime.autotuner").Autotuner
        self._run = autotuner.run
        autotuner.run = lambda tuner, /, *arguments, **keywords: self._launch(tuner, arguments, keywords)

    def begin(self, wanted: Configuration | None) -> None:
        """Every other kernel gets the first of its configurations that can run."""
        self._wanted = wanted
        self._chosen: dict[Any, Configuration | None] = {}  # By autotuner, for its last launch.
        self._offered: dict[Configuration, str | None] = {}  # With why it could not run, if so.
        self._used: set[Configuration] = set()

    @property
    def has_used_wanted(self) -> bool:
        return self._wanted in self._used

    @property
    def was_offered_wanted(self) -> bool:
        return self._wanted in self._offered

    def _candidates(self, tuner: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        self._chosen.setdefault(tuner, None)
        tuner.nargs = dict(zip(tuner.arg_names, arguments, strict=False))
        configs = list(type(tuner).prune_configs(tuner, keywords))
        for config in configs:
            self._offered.setdefault(_named(tuner, config), None)
        return sorted(configs, key=lambda config: _named(tuner, config) != self._wanted)

    def _launch_with(
        self, tuner: Any, config: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        if self._chosen[tuner] != (named := _named(tuner, config)):
            tuner.cache.clear()
        self._chosen[tuner] = named
        tuner.prune_configs, tuner.do_bench, tuner.cache_results = lambda _: [config], _once, False
        if self._only_builds:  # There is no data to reset or restore.
            tuner.pre_hook = tuner.post_hook = lambda *arguments, **keywords: None
        was_used = named in self._used
        self._used.add(named)
        try:
            return self._run(tuner, *arguments, **keywords)
        except self._passed_over as error:
            self._offered[named] = _why(error)
            self._used -= set() if was_used else {named}
            raise

    def _launch(self, tuner: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if len(tuner.configs) < 2:
            return self._run(tuner, *arguments, **keywords)
        *firsts, last = self._candidates(tuner, arguments, keywords)
        for config in firsts:
            with suppress(*self._passed_over):
                return self._launch_with(tuner, config, arguments, keywords)
        return self._launch_with(tuner, last, arguments, keywords)

    def seen(self, verdict: Verdict) -> tuple[Configuration, ...]:
        """Every configuration of the kernels that were launched. Those that were used have the verdict."""
        every = (_named(tuner, config) for tuner in self._chosen for config in tuner.configs)
        return tuple(
            replace(each, verdict=verdict)
            if each in self._used
            else replace(each, skipped=self._offered.get(each, PRUNED))
            for each in dict.fromkeys((*self._offered, *every))
        )


def _why(error: Any) -> str:
    if type(error).__name__ == "OutOfResources":
        return f"it needs more {error.name} than the limit of {error.limit:,}"
    return "ptxas refuses it" if type(error).__name__ == "PTXASError" else "a `static_assert` rules it out"
