"""Reads checks, for whoever may see their project."""

from collections.abc import Sequence

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, joinedload

from fp8matrix.service.ci.outgoing import deliveries
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.check_schemas import Check, CheckList, CheckState, DeliveryKind
from fp8matrix.service.db.ci_tables import CheckRow, DeliveryRow, Task, WorkRow
from fp8matrix.service.db.database import Database
from fp8matrix.service.db.slices import page
from fp8matrix.service.db.tables import TargetRow
from fp8matrix.service.errors import NotFoundError
from fp8matrix.service.projects import targets

_MOST_WATCHED = 500
_MOST_SHOWN = 15  # On a page that is about something else.
_OF_PROJECTS = select(CheckRow).join(TargetRow, TargetRow.name == CheckRow.project)


def _visible(viewer: Viewer) -> Select[CheckRow]:
    loaded = _OF_PROJECTS.options(joinedload(CheckRow.run), joinedload(CheckRow.base_run))
    return loaded.where(targets.visible_to(viewer))


def find(session: Session, viewer: Viewer, check_id: int) -> CheckRow:
    if row := session.scalar(_visible(viewer).where(CheckRow.id == check_id)):
        return row
    raise NotFoundError(f"there is no check {check_id}. `/checks` lists them.")


def get(database: Database, viewer: Viewer, check_id: int) -> Check:
    with database.read() as session:
        return described(session, [find(session, viewer, check_id)])[0]


def latest(
    database: Database,
    viewer: Viewer,
    project: str | None = None,
    limit: int = 50,
    before: int | None = None,
    state: CheckState | None = None,
) -> CheckList:
    query = _visible(viewer).where(CheckRow.state == state) if state else _visible(viewer)
    with database.read() as session:
        if project:
            query = query.where(CheckRow.project == targets.find(session, viewer, project).name)
        rows, next_before = page(session, query, limit, before)
        return CheckList(checks=described(session, rows), next_before=next_before)


def foremost(database: Database, viewer: Viewer) -> list[Check]:
    """Those that wait for approval, so that newer ones do not hide them, and then the latest."""
    states = CheckState.NEEDS_APPROVAL, None
    found = (latest(database, viewer, limit=_MOST_SHOWN, state=state).checks for state in states)
    return list({check.id: check for some in found for check in some}.values())


def judged_by(database: Database, viewer: Viewer, run_id: int) -> list[Check]:
    """Those whose commit this run tested. A push and its pull request share a run."""
    with database.read() as session:
        rows, _ = page(session, _visible(viewer).where(CheckRow.run_id == run_id), _MOST_SHOWN, None)
        return described(session, rows)


def held(database: Database, viewer: Viewer, project: str, commit: str) -> list[int]:
    """The checks of a commit that wait for approval. It takes the whole hash, as a prefix can be forged."""
    with database.read() as session:
        name = targets.find(session, viewer, project).name
        waiting = select(CheckRow.id, CheckRow.commit).filter_by(
            project=name, state=CheckState.NEEDS_APPROVAL
        )
        if found := [check_id for check_id, its in session.execute(waiting) if its == commit.lower()]:
            return found
    raise NotFoundError(
        f"no check of `{name}` waits for approval of {commit!a}. Give all 40 digits of the commit. "
        "`fp8matrix project checks` lists the checks."
    )


def of_commit(session: Session, check: CheckRow) -> Sequence[CheckRow]:
    """The checks of the same commit, itself included."""
    same = select(CheckRow).filter_by(project=check.project, commit=check.commit)
    return session.scalars(same.order_by(CheckRow.id)).all()


def subject(check: CheckRow, kind: DeliveryKind) -> str:
    """Names a check's status, which its commit shares, or its comment, which its pull request does."""
    on = f"{check.event.kind} {check.commit}" if kind is DeliveryKind.STATUS else check.line
    return f"{kind} {check.project} {on}"


def info(row: CheckRow, is_refused: bool = False) -> Check:
    own = {name: getattr(row, name) for name in Check.model_fields if name in CheckRow.__table__.columns}
    return Check(
        **(row.event.model_dump() | own),
        is_refused=is_refused,
        run=row.run.id if row.run else None,
        base_run=row.base_run.id if row.base_run else None,
        version=row.run.request.version if row.run else None,
        base_version=row.base_run.request.version if row.base_run else None,
    )


def described(session: Session, rows: Sequence[CheckRow]) -> list[Check]:
    """Each with whether the forge has refused its status."""
    statuses = deliveries.newest(session, [subject(row, DeliveryKind.STATUS) for row in rows])
    refused = {name for name, sent in statuses.items() if deliveries.is_refused(sent)}
    return [info(row, subject(row, DeliveryKind.STATUS) in refused) for row in rows]


def progress(session: Session, viewer: Viewer) -> list[object]:
    """Differs whenever a page of checks would: the latest checks, and what is on its way to a forge."""
    states = _OF_PROJECTS.with_only_columns(
        CheckRow.id, CheckRow.state, CheckRow.is_current, CheckRow.finished_at
    ).order_by(CheckRow.id.desc())
    unsent = (
        select(DeliveryRow.id, DeliveryRow.state, DeliveryRow.outcome)
        .join(TargetRow, TargetRow.name == DeliveryRow.target)
        .where(DeliveryRow.id.in_(select(WorkRow.subject).filter_by(task=Task.SEND)))
        .where(DeliveryRow.kind != DeliveryKind.WEBHOOK)
        .order_by(DeliveryRow.id.desc())
    )
    run, visible = session.connection().execute, targets.visible_to(viewer)
    return [run(query.where(visible).limit(_MOST_WATCHED)).all() for query in (states, unsent)]
