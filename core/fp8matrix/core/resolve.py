"""Resolves the observations of one op, on one architecture, at one version, into a cell."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from fp8matrix.core.cells import skipped_cases
from fp8matrix.core.results import LONG_CASES, RAN, Cause, Depth, Evidence, Result, Verdict, in_cause_order
from fp8matrix.core.runs import Environment

_FAILED = (Verdict.WRONG, Verdict.CRASHED, Verdict.UNREACHABLE)


@dataclass(frozen=True)
class Observation:
    result: Result
    environment: Environment
    job: int
    worker: str


@dataclass(frozen=True)
class Cell:
    result: Result
    origin: Observation  # Where `result` comes from.
    dissent: tuple[Observation, ...]  # What other GPUs or toolchains saw, where that differs.
    standing: tuple[Observation, ...]  # Resolving these with later ones equals resolving them all.


def resolve(observations: Sequence[Observation]) -> Cell:
    """The cell that one or more observations, oldest first, add up to."""
    verdicts = [seen for seen in observations if seen.result.verdict is not Verdict.ERROR]
    distinct = _latest_of_each(verdicts) or [observations[-1]]
    standing = [seen for seen in distinct if not any(_replaces(other, seen) for other in distinct)]
    flaky = [seen for seen in standing if any(_contradicts(other, seen) for other in standing)]
    origin = max(reversed(standing), key=lambda seen: (*_prominence(seen), seen in flaky))
    dissent = {
        (_source(seen), _outcome(seen)): seen
        for seen in standing
        if _source(seen) != _source(origin) and _outcome(seen) != _outcome(origin)
    }
    result = _nondeterministic(origin.result) if origin in flaky else origin.result
    return Cell(result, origin, tuple(dissent.values()), tuple(standing))


def _source(seen: Observation) -> Hashable:
    """The hardware and toolchain. Observations that share them ought to agree."""
    environment = seen.environment
    software = environment.compiler, frozenset(environment.packages.items())
    if seen.result.evidence is Evidence.COMPILED:
        return software
    return environment.gpu_uuid or seen.worker, environment.driver, software


def _outcome(seen: Observation) -> Hashable:
    result = seen.result
    return result.verdict, result.causes, frozenset(result.dialect.items()), result.fallback is None


def _authority(seen: Observation) -> tuple[int, int]:
    return seen.result.evidence.strength, seen.environment.suite_version


def _latest_of_each(observations: Sequence[Observation]) -> list[Observation]:
    latest: dict[Hashable, Observation] = {}
    for seen in reversed(observations):
        inputs = seen.result.depth, seen.environment.seed, skipped_cases(seen.result)
        latest.setdefault((_source(seen), _authority(seen), _outcome(seen), inputs), seen)
    return list(reversed(latest.values()))


def _covers(one: Observation, other: Observation) -> bool:
    """Whether `one` ran every input that `other` did, and not through an eager kernel in place of it."""
    if other.result.verdict not in RAN:
        return True
    if (case := other.result.case) and other.result.depth is None:  # It ended at this one case.
        ran_it = one.result.depth is Depth.FULL or case not in LONG_CASES
        same_seed = one.environment.seed == other.environment.seed
        return one.result.verdict in RAN and ran_it and same_seed and case not in skipped_cases(one.result)
    return (
        one.result.verdict in RAN
        and (one.result.fallback is None) == (other.result.fallback is None)
        and one.environment.seed == other.environment.seed
        and (one.result.depth is Depth.FULL or one.result.depth is other.result.depth)
        and skipped_cases(one.result) <= skipped_cases(other.result)
    )


def _replaces(one: Observation, other: Observation) -> bool:
    """Stronger evidence or a newer suite wins, over the inputs that it covered."""
    mine, theirs = _authority(one), _authority(other)
    return mine != theirs and mine[0] >= theirs[0] and mine[1] >= theirs[1] and _covers(one, other)


def _contradicts(passed: Observation, failed: Observation) -> bool:
    return (
        passed.result.verdict is Verdict.PASS
        and failed.result.verdict in _FAILED
        and _source(passed) == _source(failed)
        and _authority(passed) == _authority(failed)
        and _covers(passed, failed)
    )


def _prominence(seen: Observation) -> tuple[int, ...]:
    """A failure that still stands is shown before any pass."""
    result = seen.result
    return (
        result.is_fault,
        result.verdict in _FAILED,
        result.verdict in RAN,
        *_authority(seen),
        result.depth is Depth.FULL,
        -len(skipped_cases(seen.result)),
    )


def _nondeterministic(failure: Result) -> Result:
    causes = {Cause.NONDETERMINISTIC, *(failure.causes if failure.verdict is Verdict.WRONG else ())}
    return replace(
        failure,
        verdict=Verdict.WRONG,
        causes=in_cause_order(causes),
        message=f"It both failed and passed on the same hardware and inputs. {failure.message}".strip(),
    )
