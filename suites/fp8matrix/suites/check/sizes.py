"""Takes an op whose small cases pass through its big ones, as far as memory and time allow."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from fp8matrix.core.results.cases import LARGE, family, is_long
from fp8matrix.core.results.result import Cause, Depth, Result
from fp8matrix.suites.check.calls import Calls
from fp8matrix.suites.check.fault import Fault, as_wrong, the_rest
from fp8matrix.suites.check.grade import Grade, Options
from fp8matrix.suites.check.repeated import VARIED, Failure, Repeated, VariedError
from fp8matrix.suites.check.subject import Asks, Memory, NoRoomError
from fp8matrix.suites.op import Op
from fp8matrix.suites.oracle import Bits
from fp8matrix.suites.plan import Plan
from fp8matrix.suites.storage.packing import Draft
from fp8matrix.suites.storage.repeats import Placed, Repeat, place

MOST_FAILURES = 4
MOST_QUEUED = 32
TIMED_CALLS = 3  # The fastest of so many is unlikely to have included a compile.


class Sizes:
    def __init__(self, op: Op, memory: Memory, call: Calls, grade: Grade, options: Options) -> None:
        self._op, self._memory, self._call, self._grade, self._options = op, memory, call, grade, options
        self._right: dict[Draft, dict[str, Bits]] = {}  # By pattern.
        self._rates: list[float] = []  # In seconds for each unit of work.
        self._queued: list[tuple[Repeat, Placed, Callable[[], int]]] = []
        self._failures: list[Failure] = []
        self._is_flaky = False

    @staticmethod
    def _work(repeat: Repeat, placed: Placed) -> int:
        return max(placed.case.numel * repeat.terms, *(view.numel for view in placed.case.views.values()))

    def _obstacle(self, repeat: Repeat, placed: Placed, needed: int) -> str | None:
        """Why a case cannot be tried, though the callee may take it. Slow code must not pass for hung."""
        if family(repeat.id) == LARGE and not self._options.large:
            return "the cases past 2^31 elements were turned off"
        if needed > self._memory.room():
            return f"it needs {math.ceil(placed.size / 1e8) / 10} GB of free memory" + (
                ", and more for its temporaries" if needed > placed.size else ""
            )
        rate = min(self._rates) if len(self._rates) >= TIMED_CALLS and is_long(repeat.id) else 0
        if rate * self._work(repeat, placed) > self._options.longest_call_s:
            return "at its speed it would come too near the time limit"
        return None

    def _repeated(self, repeat: Repeat, placed: Placed) -> Repeated:
        if repeat.pattern not in self._right:
            self._right[repeat.pattern] = dict(repeat.right or self._grade.expected(repeat.pattern))
        return Repeated(self._op, repeat, placed, self._memory, self._grade, self._right[repeat.pattern])

    def _run(self, repeat: Repeat, placed: Placed) -> Failure | None:
        started, failure = time.perf_counter(), self._repeated(repeat, placed).run(self._call)
        if repeat.id in self._call.taken and placed.case.numel:
            self._rates.append((time.perf_counter() - started) / self._work(repeat, placed))
        return failure

    def _in_room(self, placed: Placed, work: Callable[[], None]) -> Asks[None]:
        """A callee's temporaries can only be guessed, so a case that does not fit is given all the room."""
        for needed in (self._call.callee.footprint(placed.case, placed.size), self._memory.room()):
            if needed > self._options.own_bytes:
                self._memory.wait()  # Or a fault in queued work would show while another op is checked.
                yield needed
            with suppress(NoRoomError):
                self._memory.reserve(placed.size)
                work()
                return
        self._call.taken.discard(placed.case.id)
        self._call.skip(placed.case.id, "its temporaries do not fit in the free memory")

    def _queue(self, repeat: Repeat, placed: Placed) -> None:
        self._queued.append((repeat, placed, self._repeated(repeat, placed).queue(self._call)))

    def _judge(self, repeat: Repeat, placed: Placed, differed: int = 0) -> None:
        """`differed`: so many outputs differed from the right ones when it was queued."""
        try:
            for run in range(repeat.runs):
                if failure := self._run(repeat, placed):
                    self._is_flaky |= run > 0 or self._run(repeat, placed) != failure
                    self._failures.append(failure)
                    return
                if repeat.id not in self._call.taken:
                    return
        except VariedError:
            self._call.skip(repeat.id, VARIED)
            self._call.taken.discard(repeat.id)
        else:
            if differed and repeat.right:
                self._is_flaky = True
                self._failures.append(Failure(repeat.id, placed.case.numel, differed))

    def _settle(self) -> Asks[None]:
        """Waits for the queued cases, and runs those that differ again to judge them."""
        queued, self._queued = self._queued, []
        for repeat, placed, differing in queued:
            if (count := differing()) and len(self._failures) < MOST_FAILURES:
                yield from self._in_room(placed, partial(self._judge, repeat, placed, count))
            elif count:
                self._call.taken.discard(repeat.id)

    def _try(self, repeat: Repeat) -> Asks[None]:
        callee = self._call.callee
        placed = place(repeat, self._op.output, self._op.out.size, callee.traits.column_major)
        # Waiting for a GPU that others share takes longer than most cases, so those are queued.
        is_queued = repeat.runs == 1 and family(repeat.id) != LARGE
        if not is_queued or len(self._queued) == MOST_QUEUED:
            yield from self._settle()
        needed = callee.footprint(placed.case, placed.size)
        if reason := callee.refusal(placed.case) or self._obstacle(repeat, placed, needed):
            self._call.skip(repeat.id, reason)
        else:
            work = self._queue if is_queued else self._judge
            yield from self._in_room(placed, partial(work, repeat, placed))

    def run(self, plan: Plan, passed: Result) -> Asks[Result]:
        failures, tried = self._failures, set[str]()
        for repeat in plan.repeats(self._options.depth is Depth.FULL):
            is_called_for = repeat.instead_of is None or repeat.instead_of in self._call.refused
            if is_called_for and repeat.id not in tried and not self._call.leaves_out(repeat.id):
                tried.add(repeat.id)
                yield from self._try(repeat)
            if len(failures) >= MOST_FAILURES:
                break
        yield from self._settle()
        passed = replace(passed, dialect=self._grade.dialect)
        if not failures:
            return passed
        first, failed = failures[0], [failure.case for failure in failures]
        examples = tuple(failure.example for failure in failures if failure.example)
        fault = Fault(
            examples,
            names_cases=True,
            also=(Cause.LAYOUT,) if examples else (),
            stray=next((failure.stray for failure in failures if failure.stray), None),
            hint=the_rest(failed, len(self._call.taken), is_all=len(failed) < MOST_FAILURES),
        )
        counted = replace(passed, checked=first.checked, mismatches=first.mismatches)
        return as_wrong(counted, fault, None, is_flaky=self._is_flaky, is_fickle=False)
