"""The worker's loop: claim a job, run it, report, and again."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.core.protocol import LONGEST_MESSAGE, Assignment, Completion, Failure, Lease, Offer, Welcome
from fp8matrix.core.runs import Report, Request
from fp8matrix.worker.connection import Connection, RefusedError, UnavailableError

log = logging.getLogger(__name__)


class Agent:
    """Runs jobs on the calling thread, so that an interrupt unwinds the run and ends its children."""

    def __init__(self, connection: Connection, offer: Offer, run: Callable[[Request], Report]) -> None:
        self._connection = connection
        self._offer = offer
        self._run = run

    def work(self) -> None:
        """Works until interrupted or refused, then hands back the job that it holds."""
        welcome = self._connection.join(self._offer)
        try:
            log.info("Worker %s joined %s.", self._offer.name, self._connection.server)
            while True:
                if assignment := self._connection.claim(welcome.worker):
                    self._do(assignment, welcome)
        finally:
            with suppress(UnavailableError, RefusedError):  # The lease then runs out by itself.
                self._connection.leave(welcome.worker)

    def _do(self, assignment: Assignment, welcome: Welcome) -> None:
        request, job = assignment.request, assignment.job
        lease = Lease(worker=welcome.worker, attempt=assignment.attempt)
        title = f"{request.target} on {', '.join(request.archs)}"
        started = time.monotonic()
        with self._heartbeats(job, lease, welcome.heartbeat_s):
            try:
                report = self._run_offered(request)
                self._connection.report(job, Completion(report=report, **lease.model_dump()))
            except Exception as error:  # One bad job must not end the worker.
                is_expected = isinstance(error, UsageError | MachineError)
                reason = str(error) if is_expected else repr(error)
                log.warning("%s failed: %s", title, reason, exc_info=not is_expected)
                with suppress(RefusedError):  # The job has already gone to another worker.
                    self._connection.fail(
                        job, Failure(message=reason[:LONGEST_MESSAGE], **lease.model_dump())
                    )
            else:
                log.info("%s: %s (%.0f s)", title, _summary(report), time.monotonic() - started)

    def _run_offered(self, request: Request) -> Report:
        # Any other name would be taken for a path on this machine.
        if all(target.name != request.target for target in self._offer.targets):
            raise UsageError(f"this worker does not offer the target `{request.target}`.")
        return self._run(request)

    @contextmanager
    def _heartbeats(self, job: int, lease: Lease, interval_s: float) -> Iterator[None]:
        ended = threading.Event()

        def beat() -> None:
            with suppress(RefusedError):  # The lease is lost, which the report will be told too.
                while not ended.wait(interval_s):
                    with suppress(UnavailableError):
                        self._connection.heartbeat(job, lease)

        threading.Thread(target=beat, name="heartbeat", daemon=True).start()
        try:
            yield
        finally:
            ended.set()


def _summary(report: Report) -> str:
    counts = Counter(
        f"{result.verdict}, {result.evidence.label}{', by an eager fallback' if result.fallback else ''}"
        for result in report.results
    )
    tallies = [f"{count} {kind}" for kind, count in counts.most_common()]
    if ops := sum(len(untested.ops) for untested in report.untested):
        tallies.append(f"{ops} untested")
    return "; ".join([*tallies, *(f"untested: {each.reason}" for each in report.untested if not each.ops)])
