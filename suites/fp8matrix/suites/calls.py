"""Calls a callee on cases, and keeps what it refused."""

from dataclasses import replace

from fp8matrix.core.results import Cause, Result, Skipped, Verdict
from fp8matrix.suites.plan import Case
from fp8matrix.suites.subject import Callee, NoRoomError, UnsupportedError

TRIES = 3  # Refusals, with no case taken, after which the whole op counts as refused.
UNCHECKED = "It resolves, but the cases that check its values were skipped."


def refused(cell: Result, limit: UnsupportedError) -> Result:
    return replace(
        cell, verdict=Verdict.UNREACHABLE, causes=(limit.cause,), message=str(limit), error=limit.error
    )


class Calls:
    def __init__(self, callee: Callee) -> None:
        self._callee = callee
        self._skipped: dict[str, dict[str, None]] = {}
        self._refusals: list[UnsupportedError] = []
        self._accepted = False  # Whether it has taken a case that is not empty.

    def skip(self, case_id: str, reason: str) -> None:
        self._skipped.setdefault(reason, {})[case_id] = None

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return tuple(Skipped(tuple(cases), reason) for reason, cases in self._skipped.items())

    def __call__(self, case: Case) -> bool:
        """Whether the case ran."""
        reason = self._callee.refusal(case)
        if reason is None:
            try:
                self._callee(case)
            except UnsupportedError as limit:
                self._refusals.append(limit)
                # Each try may cost a compile, and a dtype is the same in every case.
                if not self._accepted and (
                    limit.cause is Cause.DTYPE_REJECTED or len(self._refusals) >= TRIES
                ):
                    raise
                reason = str(limit)
            except NoRoomError:
                reason = "its temporaries do not fit in the free memory"
            else:
                self._accepted |= case.numel > 0
                return True
        self.skip(case.id, reason)
        return False

    def raise_if_all_refused(self) -> None:
        if self._refusals and not self._accepted:
            raise self._refusals[0]
