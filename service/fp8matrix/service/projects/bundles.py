"""A project's bundles, and the commits and tags that name them."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from fp8matrix.core.bundle.packing import read_bundle
from fp8matrix.core.bundle.record import Bundle
from fp8matrix.core.fleet.protocol import checked_name
from fp8matrix.service.common import access, clock
from fp8matrix.service.common.schemas import RunRequest, Scope, TokenInfo, Uploaded
from fp8matrix.service.db.database import Database, insert_missing
from fp8matrix.service.db.tables import BundleRow, RevisionRow, VersionRow
from fp8matrix.service.errors import ConflictError
from fp8matrix.service.projects import targets, versions
from fp8matrix.service.projects.versions import EARLIER

_LAST_POSITION = select(func.max(RevisionRow.position))


def upload(database: Database, token: TokenInfo, project: str, data: bytes) -> Uploaded:
    access.require(token, Scope.SUBMIT, checked_name(project))
    bundle = read_bundle(data)
    with database.write() as session:
        version = store(session, project, bundle)
        return Uploaded(target=version.target, version=version.name, digest=bundle.digest)


def store(session: Session, project: str, bundle: Bundle) -> VersionRow:
    """The project's version that this bundle is. The project is made if there is none."""
    name = targets.add_project(session, project).name
    insert_missing(session, BundleRow, [{"digest": bundle.digest, "data": bundle.data}])
    version = versions.add(session, name, bundle.version, bundle=bundle.digest, contents=bundle.contents)
    if version.bundle != bundle.digest:  # A forged short name must not inherit the other's results.
        raise ConflictError(
            f"another bundle of `{name}` is called {version.name}. Change any byte of this one."
        )
    return version


def data(session: Session, version: VersionRow) -> bytes:
    return session.scalars(select(BundleRow.data).filter_by(digest=version.bundle)).one()


def name(
    session: Session, version: VersionRow, text: str, is_tag: bool = False, position: int | None = None
) -> RevisionRow:
    """Gives a version a commit or a tag, taking that from any other version."""
    key = {"target": version.target, "name": text}
    targets.lock(session, version.target)
    revision = session.scalar(select(RevisionRow).filter_by(**key))
    if is_tag and not position and (not revision or revision.version_id != version.id):
        position = session.scalar(_LAST_POSITION.filter_by(version_id=version.id))
    elif revision:
        position = position or revision.position
    if not revision:
        session.add(revision := RevisionRow(**key, is_tag=is_tag, created_at=clock.now()))
    revision.version, revision.position = version, position
    session.flush()
    return revision


def label(session: Session, version: VersionRow, request: RunRequest) -> None:
    """Does what a request's `commit`, `tag` and `publish` ask."""
    if request.publish:
        _publish(session, version, request.commit or version.name, request.tag)
        return
    others = (
        select(RevisionRow.name).filter_by(target=version.target).where(RevisionRow.version_id != version.id)
    )
    if taken := session.scalar(others.where(RevisionRow.name.in_([request.tag, request.commit]))):
        raise ConflictError(  # Or a mere submission could change what the matrix shows.
            f"`{taken}` names another version of `{version.target}`. Only publishing moves it."
        )
    if request.tag:
        name(session, version, request.tag, is_tag=True)
    if request.commit:
        name(session, version, request.commit)


def _publish(session: Session, version: VersionRow, own: str, tag: str | None) -> None:
    """Adds an entry to the history, unless it repeats the last one."""
    targets.lock(session, version.target)
    last = session.scalar(_LAST_POSITION.filter_by(target=version.target)) or 0
    names = {*filter(None, (own, tag))}
    of_project = select(RevisionRow).filter_by(target=version.target).order_by(RevisionRow.id)
    known = session.scalars(of_project.where(RevisionRow.name.in_(names), RevisionRow.position > 0)).all()
    repeated = {each.name for each in known if (each.position, each.version_id) == (last, version.id)}
    position = last if repeated == names else last + 1
    for old in known if position > last else ():
        # A name is in the history once. An entry that a revert takes its last name from gets another.
        left = of_project.filter_by(position=old.position).where(RevisionRow.name.not_in(names))
        if not session.scalar(left.limit(1)):
            kept = name(
                session, old.version, f"{old.name[:12]}{EARLIER}{old.position}", position=old.position
            )
            kept.created_at = old.created_at
        old.created_at = clock.now()
    if tag:
        name(session, version, tag, is_tag=True, position=position)
    targets.publish(session, name(session, version, own, position=position), clock.now())
