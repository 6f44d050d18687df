"""Targets and projects: their names, who may see them, and which version the matrix shows."""

from datetime import datetime

from sqlalchemy import ColumnElement, or_, select, true
from sqlalchemy.orm import Session, joinedload

from fp8matrix.core.errors import UsageError, suggestion
from fp8matrix.core.fleet.protocol import checked_name
from fp8matrix.core.manifest.bundled import BUNDLED, SHIPPED
from fp8matrix.service.common import access
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.schemas import ProjectSettings, Scope, TargetInfo, TargetList, TokenInfo
from fp8matrix.service.db.database import ROW_LOCK, SHARED_LOCK, Database, Topic, announce, insert_missing
from fp8matrix.service.db.tables import JobRow, RevisionRow, TargetRow, VersionRow
from fp8matrix.service.errors import ConflictError, NotFoundError

_WITH_VERSION = select(TargetRow).options(joinedload(TargetRow.version))


def visible_to(viewer: Viewer) -> ColumnElement[bool]:
    """Every query that shows anything of a target filters by this."""
    if viewer is None or not access.has_scope(viewer, Scope.READ):
        return TargetRow.is_public.expression
    return (
        true() if viewer.projects is None else or_(TargetRow.is_public, TargetRow.name.in_(viewer.projects))
    )


def visible(session: Session, viewer: Viewer) -> dict[str, TargetRow]:
    rows = session.scalars(_WITH_VERSION.where(visible_to(viewer)))
    return {row.name: row for row in sorted(rows, key=lambda row: row.name)}


def find(session: Session, viewer: Viewer, name: str) -> TargetRow:
    """A target that the viewer may not see is refused as one that does not exist."""
    named = _WITH_VERSION.filter_by(name=name.lower()).where(visible_to(viewer))
    if name.isprintable() and (row := session.scalar(named)):
        return row
    known = visible(session, viewer)
    advice = suggestion(name, known) if known else "No worker has announced a target yet."
    if name.lower() in SHIPPED:
        advice = "No worker has it installed so far."
    raise NotFoundError(f"unknown target `{name}`. {advice}")


def add(session: Session, name: str, is_project: bool) -> TargetRow:
    """The target of that name, which is made if there is none. A new project is private."""
    row = {"name": name, "is_project": is_project, "is_public": not is_project, "has_results": False}
    insert_missing(session, TargetRow, [row])
    return hold(session, name)


def add_project(session: Session, typed: str) -> TargetRow:
    if (name := checked_name(typed)) in BUNDLED or not (row := add(session, name, True)).is_project:
        raise ConflictError(
            f"`{name}` is a target that workers have installed. Give the project another name."
        )
    return row


def hold(session: Session, name: str) -> TargetRow:
    """Keeps retention away from the target until the transaction ends. Other writers are not held up."""
    return session.get_one(TargetRow, name, with_for_update=SHARED_LOCK)


def lock(session: Session, name: str) -> TargetRow:
    session.flush()
    return session.get_one(TargetRow, name, with_for_update=ROW_LOCK, populate_existing=True)


def configure(database: Database, token: TokenInfo, name: str, settings: ProjectSettings) -> TargetInfo:
    access.require(token, Scope.ADMIN, name.lower())
    with database.write() as session:
        if not (row := find(session, token, name)).is_project:
            raise UsageError(f"`{row.name}` is installed on workers, and such targets are always public.")
        row.is_public = settings.is_public
        announce(session, Topic.RUNS)
        return info(row)


def publish(session: Session, revision: RevisionRow, as_of: datetime) -> None:
    """Makes it the project's head, unless another was found to be that at a later time."""
    project = lock(session, revision.target)
    if project.published_at is None or project.published_at <= as_of:
        project.published, project.published_at = revision.name, as_of
        follow_published(session, project)


def follow_published(session: Session, project: TargetRow) -> None:
    """The matrix keeps its results until the new head has some. The caller holds the project's lock."""
    if head := session.scalar(select(RevisionRow).filter_by(target=project.name, name=project.published)):
        has_results = _has_results(session, head.version)
        if has_results or not project.has_results:
            project.version, project.revision, project.has_results = head.version, head.name, has_results
            announce(session, Topic.RUNS)


def _has_results(session: Session, version: VersionRow) -> bool:
    reported = select(JobRow.id).filter_by(version_id=version.id).where(JobRow.results.is_not(None))
    return session.scalar(reported.limit(1)) is not None


def listing(database: Database, viewer: Viewer) -> TargetList:
    with database.read() as session:
        return TargetList(targets=list(map(info, visible(session, viewer).values())))


def info(row: TargetRow) -> TargetInfo:
    return TargetInfo(
        name=row.name,
        version=row.version.name if row.version else None,
        revision=row.revision,
        archs=row.version.archs if row.version else [],
        has_results=row.has_results,
        is_project=row.is_project,
        is_public=row.is_public,
    )
