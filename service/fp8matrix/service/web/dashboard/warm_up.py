"""Does the work of the first pages after a start, in the moments when the service has nothing else to do."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from fp8matrix.service.common.filters import Filter
from fp8matrix.service.db.database import Database
from fp8matrix.service.matrix.ask import answers
from fp8matrix.service.projects import targets
from fp8matrix.service.web.dashboard import matrix_page
from fp8matrix.service.web.dashboard.rendering import LIVE

_MOST_TARGETS = 8  # About as many as the caches hold.
_LULL_S = 0.02

log = logging.getLogger(__name__)


def steps(database: Database) -> Iterator[Callable[[], object]]:
    """They fill only the caches that requests do, and read only what is public."""
    for name in LIVE.list_templates():
        yield partial(LIVE.get_template, name)
    tested = [each.name for each in targets.listing(database, None).targets if each.has_results]
    for name in tested[:_MOST_TARGETS]:
        yield partial(matrix_page.read, database, None, Filter((name,)))
    yield from answers.prepare(database)


def _await_lull(stopping: threading.Event) -> bool:
    """Threads share one core, so a step would slow any request that runs beside it. False: it never came."""
    while True:
        before = time.process_time()
        if stopping.wait(_LULL_S):
            return False
        if time.process_time() - before < _LULL_S / 10:
            return True


def _run(database: Database, stopping: threading.Event) -> None:
    try:
        for step in steps(database):
            if not _await_lull(stopping):
                return
            step()
    except Exception as error:  # A request that meets the same failure reports it.
        log.debug("the warm-up stopped: %s", error)


@contextmanager
def warming_up(database: Database) -> Iterator[None]:
    thread = threading.Thread(target=_run, args=(database, stopping := threading.Event()), name="warm-up")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
