"""The part of a cell that is compared between runs: whether it can be reached, and what it computes."""

from collections.abc import Iterable
from dataclasses import dataclass

from fp8matrix.core.cells import CellId, cell_id, skipped_cases
from fp8matrix.core.results import LONG_CASES, RAN, Cause, Depth, Evidence, Result, Verdict
from fp8matrix.core.runs import Environment

# Cases that an option or a lack of memory leaves out, so that their absence says nothing of the target.
OPTIONAL_CASES = frozenset(LONG_CASES)

# Causes that a build may not show.
SEEN_BY_RUNNING = frozenset({Cause.NOT_IMPLEMENTED, Cause.DTYPE_REJECTED})


@dataclass(frozen=True)
class Values:
    """What running a kernel, or the near miss behind its name, gave."""

    verdict: Verdict
    evidence: Evidence
    depth: Depth | None  # None for a crash that came before any input.
    seed: int
    causes: tuple[Cause, ...] = ()
    dialect: tuple[tuple[str, str], ...] = ()
    mismatches: int = 0
    suite_version: int | None = None  # What counted the mismatches.
    wrong_ranges: tuple[tuple[int, int], ...] = ()
    without: tuple[str, ...] = ()  # The optional cases that were not run.
    skipped: int = 0  # How many others were not run.
    reason: str = ""
    fallback: bool = False  # An eager kernel gave them, in place of a compiler's own code.

    @property
    def is_fault(self) -> bool:
        return self.verdict is not Verdict.PASS

    @property
    def how(self) -> str:
        return ", ".join(filter(None, (self.evidence.label, self.depth, f"seed {self.seed}")))

    @property
    def rank(self) -> tuple[int, str, int]:
        return self.evidence.strength, self.depth or "", self.seed

    def is_like(self, other: "Values") -> bool:
        depths = {self.depth, other.depth} - {None}
        return self.evidence is other.evidence and self.seed == other.seed and len(depths) < 2

    def covers(self, other: "Values") -> bool:
        return set(self.without) <= set(other.without)


@dataclass(frozen=True)
class State:
    verdict: Verdict  # `reachable`, `unreachable` or `error`.
    causes: tuple[Cause, ...] = ()
    evidence: Evidence = Evidence.COMPILED
    values: tuple[Values, ...] = ()  # At most one for each evidence, depth and seed.
    reason: str = ""

    @property
    def refused_when_run(self) -> bool:
        return self.evidence is not Evidence.COMPILED and not SEEN_BY_RUNNING.isdisjoint(self.causes)

    def outranks(self, newer: "State") -> bool:
        """A refusal that was seen by running stands, though a mere build finds the kernel."""
        return (
            self.refused_when_run
            and newer.verdict is Verdict.REACHABLE
            and newer.evidence is Evidence.COMPILED
        )

    def like(self, values: Values) -> Values | None:
        return next((known for known in self.values if known.is_like(values)), None)


def _values(result: Result, environment: Environment) -> tuple[Values, ...]:
    if result.kernel_verdict not in RAN:
        return ()
    skipped = skipped_cases(result)
    values = Values(
        result.kernel_verdict,
        result.evidence,
        result.depth,
        environment.seed,
        result.kernel_causes,
        tuple(sorted(result.dialect.items())),
        result.mismatches,
        environment.suite_version if result.mismatches else None,
        result.wrong_ranges,
        tuple(sorted(skipped & OPTIONAL_CASES)),
        len(skipped - OPTIONAL_CASES),
        fallback=result.fallback is not None,
    )
    return (values,)


def state_of(result: Result, environment: Environment) -> State:
    if result.verdict in (Verdict.UNREACHABLE, Verdict.ERROR):
        return State(result.verdict, result.causes, result.evidence, _values(result, environment))
    return State(Verdict.REACHABLE, (), result.evidence, _values(result, environment))


def states_of(results: Iterable[Result], environment: Environment) -> dict[CellId, State]:
    return {cell_id(result): state_of(result, environment) for result in results}
