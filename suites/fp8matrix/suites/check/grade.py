"""What the checker asks of each kind of rule: its poison, and a grade for what a run left."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from fp8matrix.core.results.result import Depth, Example, Result
from fp8matrix.core.results.runs import DEFAULT_TIMEOUT_S
from fp8matrix.suites.check.fault import Fault
from fp8matrix.suites.check.outputs import Ran
from fp8matrix.suites.oracle import Bits, Mask
from fp8matrix.suites.storage.packing import Draft

Unwritten = Mapping[str, Mask]  # For each output, the elements that kept two different poisons.


@dataclass(frozen=True)
class Options:
    depth: Depth
    seed: int
    large: bool = True
    declared: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # Dialects, by format.
    longest_call_s: float = DEFAULT_TIMEOUT_S  # A big case that would take longer is skipped.
    own_bytes: float = math.inf  # A case that needs more must ask for them.
    careful: bool = False  # A crash is being traced, so that each case should show one thing.
    without: frozenset[str] = frozenset()  # Kinds of cases that are known to crash.


class Grade(Protocol):
    @property
    def failed(self) -> bool:
        """Whether an output of the small cases is wrong."""

    @property
    def is_complete(self) -> bool:
        """Whether the cases that ran are enough for a pass."""

    @property
    def dialect(self) -> dict[str, str]:
        """The axes whose choice both mattered and held."""

    def repeats(self, again: Ran) -> bool:
        """Whether another run of the same cases is wrong in the same places."""

    def counted(self, cell: Result) -> Result:
        """With how much was checked, and how much was wrong."""

    def fault(self) -> Fault | None:
        """What is wrong with the outputs, if anything."""

    def expected(self, pattern: Draft) -> dict[str, Bits]:
        """Right outputs for a big case's pattern: where there is a choice, those that the callee gave."""

    def admit(self, pattern: Draft, outputs: Mapping[str, Bits]) -> Example | None:
        """One of these outputs that is wrong. If none is, the dialect covers them from now on."""


class Grader(Protocol):
    knows_poison: bool  # Whether its poison is never a right answer. If it may be, every case runs twice.

    def poisons(self, *, second: bool) -> dict[str, Bits]: ...

    def grade(self, ran: Ran, unwritten: Unwritten) -> Grade: ...
