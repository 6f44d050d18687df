"""Asks the forges for what their webhooks would have told, since GitHub sends no delivery twice."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import product

from sqlalchemy import select

from fp8matrix.service.ci import settings
from fp8matrix.service.ci.checks import events
from fp8matrix.service.ci.errors import GiveUpError, TryLaterError
from fp8matrix.service.ci.forges import FORGES
from fp8matrix.service.ci.forges.base import IgnoredError, listed
from fp8matrix.service.ci.outgoing import http
from fp8matrix.service.ci.repository import mirror, repositories
from fp8matrix.service.ci.repository.repositories import Repository
from fp8matrix.service.common import clock
from fp8matrix.service.common.check_schemas import DeliveryKind, Event, EventKind
from fp8matrix.service.db import work
from fp8matrix.service.db.ci_tables import CheckRow, DeliveryRow, RepositoryRow, Task, WorkRow
from fp8matrix.service.db.database import Database

MissedEvents = Iterator[tuple[str, Event]]  # Each with a key, which is the same when it is found again.

log = logging.getLogger(__name__)


def request(database: Database) -> None:
    """Adds a task for each repository that has none, so that a slow forge holds up no other."""
    with database.write() as session:
        waiting = set(session.scalars(select(WorkRow.lane).filter_by(task=Task.CATCH_UP)))
        for lane in set(map(_lane, session.scalars(select(RepositoryRow.project)))) - waiting:
            # A repository has no number to be a task's subject, so the task is its own.
            task = work.add(session, Task.CATCH_UP, 0, lane)
            session.flush()
            task.subject = task.id


def _lane(project: str) -> str:
    return f"catch up {project}"


def catch_up(database: Database, task_id: int) -> None:
    """A forge that fails is asked again the next time."""
    with database.read() as session:
        lane = session.scalar(select(WorkRow.lane).filter_by(id=task_id))
    chosen = (each for each in repositories.listing(database) if _lane(each.project) == lane)
    for repository, find in product(chosen, (_default_branch, _pulls)):
        try:
            for key, event in find(database, repository):
                _accept(database, repository.project, f"missed {key}", event)
        # The last three are what a reply of another shape leads to.
        except (TryLaterError, GiveUpError, ValueError, LookupError, TypeError) as error:
            log.warning("Cannot catch up on `%s`: %s", repository.project, error)


def _accept(database: Database, project: str, key: str, event: Event) -> None:
    """Only once, as a repeated delivery would fetch its commit again."""
    earlier = select(DeliveryRow.id).filter_by(target=project, kind=DeliveryKind.EVENT, key=key)
    with database.read() as session:
        is_new = not session.scalar(earlier)
    if is_new:
        events.accept(database, project, key, event, ", found by catching up")


def _default_branch(database: Database, repository: Repository) -> MissedEvents:
    """The pushes that were missed count as one, so that a fault in any of them fails the last."""
    refs = mirror.remote_refs(repository)
    if not (refs.default and (tip := refs.branch(refs.default))):
        return
    push = Event(kind=EventKind.PUSH, ref=refs.default, commit=tip)
    of_branch = select(CheckRow).filter_by(project=repository.project, line=push.line)
    latest_first = of_branch.order_by(CheckRow.id.desc()).limit(1)
    with database.read() as session:
        last = session.scalar(latest_first)
        known = session.scalar(latest_first.filter_by(commit=tip, is_current=True))
    if not last:
        yield f"push {tip}", push
    elif last.commit != tip:
        # A commit that a force-push brought back keeps its verdict, and only the matrix moves.
        event = known.event if known else push.model_copy(update={"before": last.commit})
        yield f"push {tip} {last.id}", event


def _pulls(database: Database, repository: Repository) -> MissedEvents:
    """Those that were opened, pushed to, given another base or closed."""
    of_pulls = select(CheckRow.event).filter_by(project=repository.project, is_current=True)
    with database.read() as session:
        quiet_until = session.scalar(select(RepositoryRow.quiet_until).filter_by(project=repository.project))
        known = {
            each.pull: each for each in session.scalars(of_pulls.where(CheckRow.line.startswith("pull ")))
        }
    if not repository.token or (quiet_until and quiet_until > clock.now()):
        return
    # One that nobody has touched for this long may have had a check, which retention has deleted.
    oldest = clock.now() - timedelta(days=settings.kept_days())
    for now in _pulls_now(repository, {pull for pull in known if pull}):
        if then := known.get(now.pull):
            is_missed = now.is_closed or (now.commit, now.base_branch) != (then.commit, then.base_branch)
        else:
            is_missed = bool(now.changed_at and now.changed_at > oldest)
        if is_missed:
            yield f"{now.line} {now.commit} {now.changed_at}", now


def _pulls_now(repository: Repository, were_open: set[int]) -> Iterator[Event]:
    """Those that are open, and those that we took to be."""
    forge, call = FORGES[repository.forge], http.forge_api(repository)
    unlisted = set(were_open)
    for pull in listed(call, forge.PULLS, forge.ONLY_OPEN):
        with suppress(IgnoredError):
            yield (event := forge.read_pull(pull))
            unlisted -= {event.pull}
    for number in sorted(unlisted):
        with suppress(IgnoredError, GiveUpError):  # It may have been deleted.
            yield forge.read_pull(call("GET", f"{forge.PULLS}/{number}", None))
