"""Calls a callee on cases, and keeps what it refused."""

from collections.abc import Collection
from dataclasses import replace

from fp8matrix.core.results.cases import EDGE, as_skipped, family, kind
from fp8matrix.core.results.result import Result, Skipped, Verdict
from fp8matrix.suites.check.subject import Callee, UnsupportedError
from fp8matrix.suites.storage.packing import Case

UNCHECKED = "It resolves, but the cases that check its values were skipped."


def refused(cell: Result, limit: UnsupportedError) -> Result:
    """One that may come from a wrong call is an `error` with its cause, until a control bears it out."""
    verdict = Verdict.UNREACHABLE if limit.refusal.certain else Verdict.ERROR
    return replace(
        cell, verdict=verdict, causes=(limit.refusal.cause,), message=str(limit), error=limit.error
    )


class Calls:
    def __init__(self, callee: Callee, without: Collection[str] = ()) -> None:
        self.callee, self._without = callee, without
        self.taken: set[str] = set()  # The ids of the cases that ran.
        self.refused: set[str] = set()  # And of those that it turned down when it was called.
        self._skipped: dict[str, dict[str, None]] = {}
        self._refusals: list[UnsupportedError] = []
        self.accepted = False  # Whether it has taken a case that is not empty.

    def skip(self, case_id: str, reason: str) -> None:
        self._skipped.setdefault(reason, {})[as_skipped(case_id)] = None

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return tuple(Skipped(tuple(cases), reason) for reason, cases in self._skipped.items())

    @property
    def judged(self) -> int:
        """How many cases had their outputs looked at."""
        return sum(family(case) != EDGE for case in self.taken)

    @property
    def has_refused(self) -> bool:
        return bool(self._refusals)

    def leaves_out(self, case_id: str) -> bool:
        return kind(case_id) in self._without

    def __call__(self, case: Case) -> bool:
        """Whether the case ran."""
        if self.leaves_out(case.id):
            return False
        reason = self.callee.refusal(case)
        if reason is None:
            try:
                self.callee(case)
            except UnsupportedError as limit:
                self._refusals.append(limit)
                self.refused.add(case.id)
                if not self.accepted and len(self._refusals) >= limit.refusal.tries:
                    raise
                reason = str(limit)
            else:
                self.accepted |= case.numel > 0
                self.taken.add(case.id)
                return True
        self.skip(case.id, reason)
        return False

    def raise_if_all_refused(self) -> None:
        if self._refusals and not self.accepted:
            raise self._refusals[0]

    def unchecked(self, cell: Result) -> Result:
        """For a cell whose values were not all checked. That is no error if the manifest left them out."""
        if not self._refusals:
            return replace(cell, message=UNCHECKED)
        if (first := self._refusals[0]).refusal.certain:
            return refused(cell, first)
        message = (
            f"It takes some cases, but not those that check its values: {str(first).rstrip('.')}. "
            "If it takes only some sizes, say which with `requires`."
        )
        return replace(cell, verdict=Verdict.ERROR, message=message, error=first.error)
