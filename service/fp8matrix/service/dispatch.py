"""Hands jobs to waiting workers, and takes them back from silent ones."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable

from starlette.concurrency import run_in_threadpool

from fp8matrix.core.protocol import Assignment
from fp8matrix.service import clock
from fp8matrix.service.changes import Changes
from fp8matrix.service.schemas import TokenInfo
from fp8matrix.service.store import jobs, workers
from fp8matrix.service.store.database import Database, Topic

SWEEP_S = 2.0

log = logging.getLogger(__name__)


class _Line:
    """The waiting workers of one kind. One asks for them all, and wakes the next only if it got a job."""

    def __init__(self) -> None:
        self.waiting: dict[asyncio.Future[None], None] = {}
        self.asked_in = -1  # The last round in which one of them was sent to ask.

    def send_one(self, round_: int) -> None:
        first = next(iter(self.waiting), None)
        self.asked_in = round_ if first else -1
        if first:
            del self.waiting[first]
            first.set_result(None)

    async def wait(self, wait_s: float) -> bool:
        """Whether it was sent to ask."""
        turn: asyncio.Future[None] = asyncio.Future()
        self.waiting[turn] = None
        try:
            await asyncio.wait([turn], timeout=wait_s)
        finally:
            self.waiting.pop(turn, None)
        return turn.done()


class Dispatcher:
    """It lives on the event loop, so a waiting worker holds no thread and no database connection."""

    def __init__(self, database: Database, changes: Changes) -> None:
        self._database, self._changes = database, changes
        self._lines: defaultdict[str | None, _Line] = defaultdict(_Line)
        self._round = 0  # Counts the times that there may have been a new job.

    def _wake(self) -> None:
        self._round += 1
        for line in self._lines.values():
            line.send_one(self._round)
            while self._changes.is_closed and line.waiting:
                line.send_one(self._round)

    async def claim(
        self, token: TokenInfo, worker: int, wait_s: float, has_hung_up: Callable[[], Awaitable[bool]]
    ) -> Assignment | None:
        time = asyncio.get_running_loop().time
        # An idle worker shows that it is alive by asking again.
        deadline = time() + min(wait_s, clock.LEASE.total_seconds() / 3)
        asks_for: _Line | None = None
        try:
            while not self._changes.is_closed and not await has_hung_up():
                began_in = self._round
                kind, assignment = await run_in_threadpool(jobs.claim, self._database, token, worker)
                if assignment:
                    return assignment
                line, asks_for = self._lines[kind], None
                if self._round not in (began_in, line.asked_in) and time() < deadline:
                    line.asked_in = self._round  # A job came during the query, and nobody else was sent.
                elif self._changes.is_closed or not await line.wait(deadline - time()):
                    return None
                asks_for = line
            return None
        finally:
            if asks_for:
                asks_for.send_one(self._round)

    async def sweep(self) -> None:
        """Until cancelled, notices what no request announces: a dead worker, a deadline, a lost notice."""
        with self._changes.subscribed(Topic.JOBS, self._wake):
            reachable_since = clock.now()
            while True:
                try:
                    # After an outage of our own, workers get a whole lease to come back.
                    if await run_in_threadpool(self._expire, clock.now() - reachable_since > clock.LEASE):
                        self._wake()
                except Exception as error:  # Leases must go on expiring, whatever went wrong once.
                    log.warning("cannot check the leases: %s", error.__cause__ or error)
                    reachable_since = clock.now()
                await asyncio.sleep(min(SWEEP_S, clock.LEASE.total_seconds() / 4))

    def _expire(self, leases: bool) -> bool:
        """Returns whether any job is queued."""
        if leases:
            jobs.expire_leases(self._database)
            workers.forget_silent(self._database)
        jobs.expire_runs(self._database)
        return jobs.any_queued(self._database)
