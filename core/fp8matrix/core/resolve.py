"""Resolves the observations of one op, on one architecture, at one version, into a cell."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from fp8matrix.core.cells import skipped_cases
from fp8matrix.core.results import LONG_CASES, RAN, Cause, Depth, Evidence, Result, Verdict, in_cause_order
from fp8matrix.core.runs import Environment

_FAILED = (Verdict.WRONG, Verdict.CRASHED, Verdict.UNREACHABLE)

# Of the GPUs or toolchains that saw the very same, only the latest stand, however large the fleet.
AGREEING_SOURCES = 3


class Observation(NamedTuple):
    result: Result
    environment: Environment
    job: int
    worker: str


class Cell(NamedTuple):
    result: Result
    origin: Observation  # Where `result` comes from.
    dissent: tuple[Observation, ...]  # What other GPUs or toolchains saw, where that differs.
    standing: tuple[Observation, ...]  # All that needs keeping, to resolve later ones.


class _Seen(NamedTuple):
    """All that the rules look at. Most cells of a job share it, and so are decided once."""

    place: int
    source: Hashable  # The hardware and toolchain. Observations that share them ought to agree.
    authority: tuple[int, int]
    seed: int
    verdict: Verdict
    causes: tuple[Cause, ...]
    dialect: frozenset[tuple[str, str]]
    fell_back: bool
    is_fault: bool
    depth: Depth | None
    skipped: frozenset[str]
    case: str | None

    @property
    def outcome(self) -> Hashable:
        return self.verdict, self.causes, self.dialect, self.fell_back


# The arguments of `_seen` for each observation. Plain tuples are several times quicker to make.
_Facts = tuple[tuple[Any, ...], ...]


def resolve(observations: Sequence[Observation]) -> Cell:
    """The cell that one or more observations, oldest first, add up to."""
    if len(observations) == 1:
        return Cell(observations[0].result, observations[0], (), (observations[0],))
    origin, is_flaky, dissent, standing = _decide(_facts(observations))
    result = observations[origin].result
    return Cell(
        _nondeterministic(result) if is_flaky else result,
        observations[origin],
        tuple([observations[place] for place in dissent]),
        tuple([observations[place] for place in standing]),
    )


def _facts(observations: Sequence[Observation]) -> _Facts:
    facts, last = [], None
    for result, environment, _, worker in observations:
        if result is not last:
            last, of_result = result, traits(result)
        hardware = environment.gpu_uuid or worker, environment.driver
        software = environment.compiler, frozenset(environment.packages.items())
        facts.append(
            (hardware, software, environment.suite_version, environment.seed, result.evidence, of_result)
        )
    return tuple(facts)


def traits(result: Result) -> tuple[Any, ...]:
    """What the rules see of a result, besides its evidence: the fields of `_Seen` from `verdict` on."""
    skipped = skipped_cases(result) if result.skipped else frozenset()
    outcome = result.verdict, result.causes, frozenset(result.dialect.items()), result.fallback is not None
    return *outcome, result.is_fault, result.depth, skipped, result.case


def _seen(
    place: int,
    hardware: Hashable,
    software: Hashable,
    suite: int,
    seed: int,
    evidence: Evidence,
    of_result: Any,
) -> _Seen:
    source = software if evidence is Evidence.COMPILED else (hardware, software)
    return _Seen(place, source, (evidence.strength, suite), seed, *of_result)


@lru_cache(maxsize=512)
def _decide(facts: _Facts) -> tuple[int, bool, list[int], list[int]]:
    """The origin, whether it is contradicted, the dissent and what stands, each by its place."""
    observations = [_seen(place, *each) for place, each in enumerate(facts)]
    verdicts = [seen for seen in observations if seen.verdict is not Verdict.ERROR]
    distinct = _latest_of_each(verdicts) or [observations[-1]]
    standing = [seen for seen in distinct if not any(_replaces(other, seen) for other in distinct)]
    flaky = [seen for seen in standing if any(_contradicts(other, seen) for other in standing)]
    origin = max(reversed(standing), key=lambda seen: (*_prominence(seen), seen in flaky))
    dissent = {
        (seen.source, seen.outcome): seen.place
        for seen in standing
        if seen.source != origin.source and seen.outcome != origin.outcome
    }
    return origin.place, origin in flaky, list(dissent.values()), [seen.place for seen in standing]


def _latest_of_each(observations: Sequence[_Seen]) -> list[_Seen]:
    """A source that both failed and passed is never crowded out: it is the proof of a flaky cell."""
    failing = {seen.source for seen in observations if seen.verdict in _FAILED}
    passing = {seen.source for seen in observations if seen.verdict is Verdict.PASS}
    latest: dict[Hashable, _Seen] = {}
    agreeing: Counter[Hashable] = Counter()
    for seen in reversed(observations):
        claim = seen.authority, seen.outcome, seen.depth, seen.seed, seen.skipped
        has_room = agreeing[claim] < AGREEING_SOURCES or seen.source in failing & passing
        if has_room and (seen.source, claim) not in latest:
            latest[seen.source, claim] = seen
            agreeing[claim] += 1
    return list(reversed(latest.values()))


def _covers(one: _Seen, other: _Seen) -> bool:
    """Whether `one` ran every input that `other` did, and not through an eager kernel in place of it."""
    if other.verdict not in RAN:
        return True
    if one.verdict not in RAN or one.seed != other.seed:
        return False
    if other.case and other.depth is None:  # It ended at this one case.
        return (one.depth is Depth.FULL or other.case not in LONG_CASES) and other.case not in one.skipped
    return (
        one.fell_back == other.fell_back
        and (one.depth is Depth.FULL or one.depth is other.depth)
        and one.skipped <= other.skipped
    )


def _replaces(one: _Seen, other: _Seen) -> bool:
    """Stronger evidence or a newer suite wins, over the inputs that it covered."""
    mine, theirs = one.authority, other.authority
    return mine != theirs and mine[0] >= theirs[0] and mine[1] >= theirs[1] and _covers(one, other)


def _contradicts(passed: _Seen, failed: _Seen) -> bool:
    return (
        passed.verdict is Verdict.PASS
        and failed.verdict in _FAILED
        and (passed.source, passed.authority) == (failed.source, failed.authority)
        and _covers(passed, failed)
    )


def _prominence(seen: _Seen) -> tuple[int, ...]:
    """A failure that still stands is shown before any pass."""
    return (
        seen.is_fault,
        seen.verdict in _FAILED,
        seen.verdict in RAN,
        *seen.authority,
        seen.depth is Depth.FULL,
        -len(seen.skipped),
    )


def _nondeterministic(failure: Result) -> Result:
    causes = {Cause.NONDETERMINISTIC, *(failure.causes if failure.verdict is Verdict.WRONG else ())}
    return replace(
        failure,
        verdict=Verdict.WRONG,
        causes=in_cause_order(causes),
        message=f"It both failed and passed on the same hardware and inputs. {failure.message}".strip(),
    )
