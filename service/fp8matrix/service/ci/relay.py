"""Hands the tasks that transactions have left to DBOS, and keeps this replica known to the others."""

import fcntl
import itertools
import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from uuid import uuid4

from sqlalchemy.exc import SQLAlchemyError

from fp8matrix.core.settings import data_dir
from fp8matrix.service.ci import settings
from fp8matrix.service.common import clock
from fp8matrix.service.db import work
from fp8matrix.service.db.database import Database

_POLL_S = 1.0  # For what a command has written to SQLite, which tells no other process.
_GATHER_S = 0.1  # So that a burst is handed over in a few transactions, and not in one for each task.
_SCHEDULES_AFTER_S = 60  # DBOS takes a second to start, which a short-lived service need not spend.

_only_one = threading.Lock()  # DBOS is one to a process.

log = logging.getLogger(__name__)


class Relay(threading.Thread):
    def __init__(self, database: Database, address: str) -> None:
        super().__init__(name="relay")
        self._database, self._address = database, address
        self._woken, self._is_stopping = threading.Event(), False
        self._started_at = time.monotonic()
        self._replica: str | None = None  # Its name, once DBOS runs.
        self._next_beat = 0.0
        self._reachable_since = clock.now()
        self._catch_up_s, self._next_catch_up = settings.catch_up_s(), 0.0

    def start(self) -> None:
        self._catch_up()  # Before any request, so that it is for what happened while the service was away.
        super().start()

    def wake(self) -> None:
        if self._replica:
            self._woken.set()

    def stop(self) -> None:
        self._is_stopping = True
        self._woken.set()
        self.join()

    def run(self) -> None:
        with ExitStack() as stack:
            while not self._is_stopping:
                try:
                    self._replica = self._replica or self._launch(stack)
                    if self._replica:
                        self._relay(self._replica)
                except Exception as error:  # Tasks must go on being handed over, whatever went wrong once.
                    log.warning("cannot hand tasks to their workflows: %s", error.__cause__ or error)
                    self._reachable_since = clock.now()
                self._woken.wait(min(_POLL_S, clock.HEARTBEAT.total_seconds()))
                self._woken.clear()

    def _catch_up(self) -> None:
        if self._catch_up_s and (now := time.monotonic()) > self._next_catch_up:
            if work.is_expected(self._database):  # The import would slow the start of every other service.
                from fp8matrix.service.ci import catching_up

                catching_up.request(self._database)
            self._next_catch_up = now + self._catch_up_s

    def _launch(self, stack: ExitStack) -> str | None:
        is_due = time.monotonic() - self._started_at > _SCHEDULES_AFTER_S or work.is_expected(self._database)
        if not is_due or not _only_one.acquire(blocking=False):
            return None
        with ExitStack() as launching:
            launching.callback(_only_one.release)
            from fp8matrix.service.ci import tasks, workflows

            replica = launching.enter_context(_membership(self._database))
            work.take_back(self._database)
            tasks.trim_mirrors(self._database)  # The daily schedule reaches only one replica's disk.
            launching.enter_context(workflows.launched(tasks.Service(self._database, self._address), replica))
            stack.enter_context(launching.pop_all())
        return replica

    def _relay(self, replica: str) -> None:
        from fp8matrix.service.ci import workflows

        self._catch_up()
        if batch := work.waiting(self._database):
            workflows.enqueue(batch)
            work.hand_over(self._database, batch)
            time.sleep(_GATHER_S)
            self._woken.set()  # There may be more.
        if (now := time.monotonic()) > self._next_beat:
            self._next_beat = now + clock.HEARTBEAT.total_seconds()
            work.beat(self._database, replica)
            # After an outage of the database, the others get a whole lease to come back.
            if clock.now() - self._reachable_since > clock.LEASE:
                workflows.adopt(self._database)


@contextmanager
def _membership(database: Database) -> Iterator[str]:
    """A name that no live replica has. A restart gets its old one back, and so its workflows at once."""
    data_dir().mkdir(parents=True, exist_ok=True)
    for number in itertools.count():
        with (data_dir() / f"replica-{number}").open("a+") as slot:
            try:
                fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if not slot.tell():
                print(uuid4().hex, end="", file=slot, flush=True)
            slot.seek(0)
            work.beat(database, name := f"{socket.gethostname()} {slot.read()}")
            try:
                yield name
            finally:
                with suppress(SQLAlchemyError):
                    work.leave(database, name)
            return
