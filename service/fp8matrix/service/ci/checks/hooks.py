"""Outgoing webhooks: the addresses, and what each is told."""

import base64
import hashlib
import secrets
from collections.abc import Callable, Iterable
from urllib.parse import urlsplit

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from fp8matrix.core.errors import UsageError
from fp8matrix.service.ci.checks import diffs
from fp8matrix.service.ci.checks.comparison import difference
from fp8matrix.service.ci.outgoing import deliveries
from fp8matrix.service.common import clock
from fp8matrix.service.common.access import OPERATOR
from fp8matrix.service.common.check_schemas import (
    Check,
    DeliveryKind,
    Diff,
    HookEvent,
    HookInfo,
    Notice,
    Outcome,
    Regression,
)
from fp8matrix.service.common.schemas import RunStatus
from fp8matrix.service.db import work
from fp8matrix.service.db.ci_tables import DeliveryRow, HookRow
from fp8matrix.service.db.database import Database
from fp8matrix.service.db.tables import RevisionRow, RunRow, VersionRow
from fp8matrix.service.matrix import matrix
from fp8matrix.service.projects import targets, versions
from fp8matrix.service.queue import runs

_VERSIONS_CONSIDERED = 20


def add(
    database: Database, url: str, target: str | None, events: Iterable[HookEvent]
) -> tuple[HookInfo, str]:
    """Returns it with its secret."""
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    with database.write() as session:
        name = targets.find(session, OPERATOR, target).name if target else None
        session.add(row := HookRow(url=url, secret=secret, target=name, events=list(dict.fromkeys(events))))
        session.flush()
        return _info(row), secret


def remove(database: Database, hook_id: int) -> None:
    with database.write() as session:
        if not (row := session.get(HookRow, hook_id)):
            raise UsageError(f"there is no webhook {hook_id}. `fp8matrix project hook list` shows them.")
        session.delete(row)


def listing(database: Database) -> list[HookInfo]:
    with database.read() as session:
        return list(map(_info, session.scalars(select(HookRow).order_by(HookRow.id))))


def _info(row: HookRow) -> HookInfo:
    return HookInfo(id=row.id, host=urlsplit(row.url).hostname or "", target=row.target, events=row.events)


def _listeners(session: Session, target: str, event: HookEvent) -> list[HookRow]:
    covering = select(HookRow).where(or_(HookRow.target.is_(None), HookRow.target == target))
    return [hook for hook in session.scalars(covering) if event in hook.events]


def _tell(
    session: Session, target: str, event: HookEvent, about: str, data: Callable[[], RunStatus | Regression]
) -> None:
    """Each address is told once about one thing, even by a task that is repeated."""
    for hook in _listeners(session, target, event):
        targets.lock(session, target)
        key = {"target": target, "kind": DeliveryKind.WEBHOOK, "key": _key(hook, event, about)}
        if not session.scalar(select(DeliveryRow.id).filter_by(**key)):
            notice = Notice(type=event, timestamp=clock.now(), data=data())
            row = DeliveryRow(**key, hook_id=hook.id, payload=notice.model_dump_json())
            row.summary = f"{event} to webhook {hook.id}"
            deliveries.send(session, row)


def _key(hook: HookRow, event: HookEvent, about: str) -> str:
    return f"msg_{hashlib.sha256(f'{hook.secret} {event} {about}'.encode()).hexdigest()[:32]}"


def tell_regression(session: Session, diff: Diff, check: Check | None) -> None:
    cells = sorted({(change.row, change.arch) for change in diff.changes if change.fails})
    about = f"{diff.target} {diff.base} {diff.head} {check and check.id} {cells}"
    _tell(session, diff.target, HookEvent.REGRESSION, about, lambda: Regression(diff=diff, check=check))


def tell_of_run(database: Database, run_id: int) -> None:
    with database.read() as session:
        if not (run := session.get(RunRow, run_id)):
            return
        target, uid, status = run.request.target, run.uid, runs.status(session, run)
        is_wanted = run.submitted_by != work.SUBMITTER and _listeners(session, target, HookEvent.REGRESSION)
        diff = _regression(session, run) if is_wanted else None
        if not diff and not _listeners(session, target, HookEvent.RUN_FINISHED):
            return
    with database.write() as session:
        _tell(session, target, HookEvent.RUN_FINISHED, uid, lambda: status)
        if diff:
            tell_regression(session, diff, None)


def _regression(session: Session, run: RunRow) -> Diff | None:
    """Of the version in the matrix. A framework can also get worse by itself, as with a new driver."""
    version = run.version
    if targets.find(session, OPERATOR, version.target).version is not version:
        return None
    diff, is_repeat = (None, False) if version.bundle else diffs.since_last_time(session, run)
    if not (is_repeat or _fails(diff)) and (old := _predecessor(session, version)):
        diff = difference(diffs.of_version(session, old), diffs.of_version(session, version))
    return diff if _fails(diff) else None


def _fails(diff: Diff | None) -> bool:
    return diff is not None and diff.outcome is Outcome.FAILURE


def _predecessor(session: Session, version: VersionRow) -> VersionRow | None:
    """The last one with results that the matrix showed before."""
    if version.bundle:
        history = select(VersionRow).join(RevisionRow).where(RevisionRow.target == version.target)
        published = history.where(RevisionRow.position.is_not(None), VersionRow.id != version.id)
        older = list(
            session.scalars(published.order_by(RevisionRow.position.desc()).limit(_VERSIONS_CONSIDERED))
        )
    else:
        recent = versions.recent(session, version.target)
        older = [each for each in recent if versions.age(each) < versions.age(version)]
    return next((each for each in older if matrix.column_rows(session, each)), None)
