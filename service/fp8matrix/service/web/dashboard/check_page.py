"""The pages of checks. Each takes its fingerprint first, so as to miss no change."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from fp8matrix.service.ci.checks import reading, verdicts
from fp8matrix.service.ci.outgoing import deliveries
from fp8matrix.service.ci.wording import alike
from fp8matrix.service.common import access
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.check_schemas import (
    Check,
    CheckList,
    CheckState,
    Delivery,
    DeliveryKind,
    Diff,
)
from fp8matrix.service.common.schemas import RunStatus, Scope
from fp8matrix.service.db.ci_tables import CheckRow
from fp8matrix.service.db.database import Database
from fp8matrix.service.matrix.records import Fingerprint
from fp8matrix.service.projects import versions
from fp8matrix.service.queue import runs
from fp8matrix.service.web import fingerprint

_LISTED = 50


@dataclass(frozen=True)
class ListPage:
    fingerprint: Fingerprint
    found: CheckList
    project: str | None
    state: CheckState | None


@dataclass(frozen=True)
class ForgeDelivery:
    """A status or a comment. Only an admin gets its `outcome`, which quotes the forge."""

    delivery: Delivery
    is_refused: bool


@dataclass(frozen=True)
class CheckPage:
    fingerprint: Fingerprint
    check: Check
    diff: Diff | None
    unfinished: list[RunStatus]
    sent: list[ForgeDelivery]
    others: list[Check]  # Of the same commit.
    successor: int | None
    base: str | None  # These two name their versions in links.
    head: str | None

    def changes(self, fails: bool) -> list[tuple[str, str]]:
        return list(alike(self.diff, fails)) if self.diff else []


def listing(
    database: Database, viewer: Viewer, project: str | None, state: CheckState | None, before: int | None
) -> ListPage:
    taken = fingerprint.take(database, viewer)
    return ListPage(taken, reading.latest(database, viewer, project, _LISTED, before, state), project, state)


def read(database: Database, viewer: Viewer, check_id: int) -> CheckPage:
    taken = fingerprint.take(database, viewer)
    with database.read() as session:
        row = reading.find(session, viewer, check_id)
        others = (each for each in reading.of_commit(session, row) if each is not row)
        check, *described = reading.described(session, [row, *others])
        own_runs = dict.fromkeys(run for run in (row.run, row.base_run) if run)
        base, head = (
            version and versions.name_for(session, check.project, version, commit)
            for version, commit in ((check.base_version, check.base_commit), (check.version, check.commit))
        )
        return CheckPage(
            taken,
            check,
            verdicts.reasons(session, row),
            [runs.status(session, run) for run in own_runs if not row.finished_at and not run.finished_at],
            _sent(session, viewer, row),
            described,
            None if row.is_current else _successor(session, row),
            base,
            head,
        )


def _sent(session: Session, viewer: Viewer, check: CheckRow) -> list[ForgeDelivery]:
    """What the forge was last told of its commit and of its pull request, even about another check."""
    subjects = [reading.subject(check, kind) for kind in (DeliveryKind.STATUS, DeliveryKind.COMMENT)]
    is_admin = viewer and access.has_scope(viewer, Scope.ADMIN) and access.covers(viewer, check.project)
    hidden = {} if is_admin else {"outcome": ""}
    rows = filter(None, map(deliveries.newest(session, subjects).get, subjects))
    return [
        ForgeDelivery(deliveries.info(row).model_copy(update=hidden), deliveries.is_refused(row))
        for row in rows
    ]


def _successor(session: Session, check: CheckRow) -> int | None:
    current = select(CheckRow.id).filter_by(project=check.project, line=check.line, is_current=True)
    return session.scalar(current.order_by(CheckRow.id.desc()).limit(1))
