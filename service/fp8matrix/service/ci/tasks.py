"""What each kind of task does in one try, and what is said once the tries are used up.

A try can be repeated after a crash, or run twice at once, and must do no harm then.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from fp8matrix.core.errors import UsageError
from fp8matrix.service.archive import retention
from fp8matrix.service.ci import catching_up, pruning, settings
from fp8matrix.service.ci.checks import check_runs, hooks, snapshot, verdicts
from fp8matrix.service.ci.errors import GiveUpError, TryLaterError
from fp8matrix.service.ci.outgoing import deliveries, sending
from fp8matrix.service.ci.repository import mirror, repositories
from fp8matrix.service.common import clock
from fp8matrix.service.db.ci_tables import Task
from fp8matrix.service.db.database import Database

TRIES_FOR_A_DAY = 300  # The pause between two grows to five minutes.


@dataclass(frozen=True)
class Service:
    database: Database
    address: str  # At which people reach it.


@dataclass(frozen=True)
class Recipe:
    attempt: Callable[[Service, int], None]
    give_up: Callable[[Database, int, str], None]
    tries: int = TRIES_FOR_A_DAY


def _start(service: Service, check_id: int, afresh: bool = False) -> None:
    if wanted := check_runs.to_fetch(service.database, check_id):
        try:
            check_runs.start(service.database, check_id, snapshot.take(*wanted), afresh)
        except TryLaterError as error:
            check_runs.note_try(service.database, check_id, str(error))
            raise TryLaterError(f"the commit cannot be fetched. {error}") from None
        except (GiveUpError, UsageError) as error:
            raise GiveUpError(f"the commit cannot be checked: {error}") from None
    verdicts.judge(service.database, check_id)


def _finish(service: Service, run_id: int) -> None:
    for check_id in verdicts.waiting_for(service.database, run_id):
        verdicts.judge(service.database, check_id)
    hooks.tell_of_run(service.database, run_id)


def _give_up_finish(database: Database, run_id: int, why: str) -> None:
    for check_id in verdicts.waiting_for(database, run_id):
        check_runs.give_up(database, check_id, why)


def _send(service: Service, delivery_id: int) -> None:
    sending.send(service.database, service.address, delivery_id)


def _catch_up(service: Service, subject: int) -> None:
    catching_up.catch_up(service.database, subject)


RECIPES = {
    Task.START: Recipe(_start, check_runs.give_up, tries=7),  # The project's other commits wait behind it.
    Task.RERUN: Recipe(partial(_start, afresh=True), check_runs.give_up, tries=7),
    Task.FINISH: Recipe(_finish, _give_up_finish),
    Task.SEND: Recipe(_send, deliveries.give_up),
    Task.CATCH_UP: Recipe(_catch_up, lambda *_: None, tries=7),  # The next one will do instead.
}


def tidy(database: Database) -> None:
    retention.prune(database)
    pruning.prune(database, clock.now() - timedelta(days=settings.kept_days()))
    trim_mirrors(database)


def trim_mirrors(database: Database) -> None:
    mirror.trim({each.uid for each in repositories.listing(database)})
