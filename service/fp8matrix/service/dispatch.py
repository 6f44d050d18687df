"""Hands jobs to waiting workers, and takes them back from silent ones."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool

from fp8matrix.core.protocol import Assignment
from fp8matrix.service.schemas import TokenInfo
from fp8matrix.service.store import jobs
from fp8matrix.service.store.database import Database

SWEEP_S = 2.0

log = logging.getLogger(__name__)


class Dispatcher:
    """It lives on the event loop, so a waiting worker holds no thread and no database connection."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._changed = asyncio.Event()
        self._closed = False

    async def wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def close(self) -> None:
        self._closed = True
        await self.wake()

    async def claim(
        self, token: TokenInfo, worker: int, wait_s: float, has_hung_up: Callable[[], Awaitable[bool]]
    ) -> Assignment | None:
        deadline = asyncio.get_running_loop().time() + wait_s
        while not self._closed and not await has_hung_up():
            changed = self._changed  # Taken before the query, so that a job queued during it wakes us.
            if assignment := await run_in_threadpool(jobs.claim, self._database, token, worker):
                return assignment
            try:
                async with asyncio.timeout_at(deadline):
                    await changed.wait()
            except TimeoutError:
                break
        return None

    async def sweep(self) -> None:
        """Until closed, notices what no request announces: a dead worker, or another process's jobs."""
        while not self._closed:
            try:
                await run_in_threadpool(jobs.expire_leases, self._database)
                if await run_in_threadpool(jobs.any_queued, self._database):
                    await self.wake()
            except SQLAlchemyError as error:
                log.warning("cannot check the leases: %s", error)
            with suppress(TimeoutError):
                async with asyncio.timeout(SWEEP_S):
                    while not self._closed:
                        await self._changed.wait()
