"""A target's versions in order, a bounded stretch at a time."""

from collections.abc import Collection, Sequence
from itertools import dropwhile
from typing import NamedTuple

from sqlalchemy import case, func, select
from sqlalchemy.orm import Session, aliased, joinedload, load_only

from fp8matrix.core.results.cells import grouped
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.filters import printable
from fp8matrix.service.db.database import Database
from fp8matrix.service.db.tables import ColumnRow, RevisionRow, RunRow, VersionRow
from fp8matrix.service.errors import NotFoundError
from fp8matrix.service.matrix import shown
from fp8matrix.service.matrix.records import VersionInfo, VersionList
from fp8matrix.service.matrix.shown import ColumnKey, Shown
from fp8matrix.service.projects import targets, versions

_RELEASES = 200  # Of an installed target, those seen last. Their order is not one that SQL knows.
_SUBMISSIONS = 20

_REVISIONS = select(RevisionRow).options(joinedload(RevisionRow.version).load_only(VersionRow.name))
_Placed = aliased(RevisionRow)
# A tag that came before its version was published belongs to that version's first entry.
_FIRST_POSITION = (
    select(func.min(_Placed.position)).where(_Placed.version_id == RevisionRow.version_id).scalar_subquery()
)
_POSITION = func.coalesce(RevisionRow.position, case((RevisionRow.is_tag, _FIRST_POSITION)))


class ListedVersion(NamedTuple):
    version_id: int
    info: VersionInfo


def _entry(names: Sequence[RevisionRow]) -> ListedVersion:
    """It goes by its commit, or else by a tag, and only failing those by its bundle's hash."""
    version = names[0].version
    first = min(names, key=lambda row: (row.name.startswith(version.name), row.is_tag, row.id))
    tags = sorted(row.name for row in names if row.is_tag)
    at = min(names, key=lambda row: row.is_tag).created_at
    return ListedVersion(version.id, VersionInfo(name=first.name, version=version.name, at=at, tags=tags))


def _published(session: Session, target: str, below: int | None, limit: int) -> list[ListedVersion]:
    own, position = RevisionRow.target == target, RevisionRow.position
    placed = select(position).where(own, position.is_not(None) if below is None else position < below)
    positions = session.scalars(placed.distinct().order_by(position.desc()).limit(limit)).all()
    newest_first = _REVISIONS.where(own, position.in_(positions)).order_by(
        position.desc(), RevisionRow.id.desc()
    )
    entries = grouped(session.scalars(newest_first), lambda row: (row.position, row.version_id))
    of_entries = RevisionRow.version_id.in_({version_id for _, version_id in entries})
    early = _REVISIONS.add_columns(_FIRST_POSITION).where(of_entries, RevisionRow.is_tag, position.is_(None))
    for tag, first in session.execute(early):
        entries.get((first, tag.version_id), []).append(tag)
    return list(map(_entry, entries.values()))[:limit]


def _position(session: Session, target: str, typed: str) -> int | None:
    """Of the entry that a tag or a commit names, if it is in the history."""
    named = versions.revision(session, target, typed) if typed else None
    return session.scalar(select(_POSITION).where(RevisionRow.id == named.id)) if named else None


def _latest(session: Session, target: str, limit: int) -> Sequence[VersionRow]:
    named = select(VersionRow).options(load_only(VersionRow.name, VersionRow.bundle, VersionRow.used_at))
    return session.scalars(named.filter_by(target=target).order_by(VersionRow.id.desc()).limit(limit)).all()


def _own(row: VersionRow) -> ListedVersion:
    return ListedVersion(row.id, VersionInfo(name=row.name, version=row.name, at=row.used_at))


def before(session: Session, target: str, is_project: bool, name: str, limit: int) -> list[ListedVersion]:
    """Newest first: those older than the entry of that name, or with no name, from the newest."""
    unknown = NotFoundError(
        f"`{printable(name)}` is not in the history of `{target}`. Start from its first page."
    )
    if is_project:
        position = _position(session, target, name)
        if name and position is None:
            raise unknown
        return _published(session, target, position, limit)
    releases = sorted(_latest(session, target, _RELEASES), key=versions.age, reverse=True)
    names = ["", *(row.name for row in releases)]
    if name not in names:
        raise unknown
    return [_own(row) for row in releases[names.index(name) :][:limit]]


def latest_tags(session: Session, version_ids: Collection[int]) -> dict[int, str]:
    tags = select(RevisionRow.version_id, RevisionRow.name).where(RevisionRow.is_tag).order_by(RevisionRow.id)
    return (
        dict(session.execute(tags.where(RevisionRow.version_id.in_(version_ids))).all())
        if version_ids
        else {}
    )


def label(session: Session, version: Shown) -> str:
    return leading_to(session, version, 1)[0].info.label if version.is_project else version.version


def _unlisted(session: Session, version: Shown, own: ListedVersion) -> ListedVersion:
    """One that is not in the history goes by the name that it was asked for by, or else by its latest tag."""
    name = version.entry or latest_tags(session, [own.version_id]).get(own.version_id)
    named = versions.revision(session, version.target, name) if name else None
    return _entry([named]) if named else own


def leading_to(session: Session, version: Shown, limit: int) -> list[ListedVersion]:
    """The version and those before it. One that was never published has none before it."""
    own = _own(session.get_one(VersionRow, version.version_id))
    if version.is_project:
        latest = select(func.max(RevisionRow.position)).filter_by(version_id=version.version_id)
        named = _position(session, version.target, version.entry)
        if (last := named or session.scalar(latest)) is None:
            return [_unlisted(session, version, own)]
        # After a forced push, two commits can have one position.
        entries = _published(session, version.target, last + 1, limit)
        return list(dropwhile(lambda entry: entry.version_id != version.version_id, entries)) or [
            _unlisted(session, version, own)
        ]
    releases = before(session, version.target, False, "", _RELEASES)
    ids = [entry.version_id for entry in releases]
    return releases[ids.index(own.version_id) :][:limit] if own.version_id in ids else [own]


def default_base(database: Database, viewer: Viewer, target: str, head: str) -> tuple[str, str]:
    """The version that `head` is set against, if there is one, and what to know of that choice."""
    with database.read() as session:
        version = shown.one(session, viewer, target, head)
        if earlier := leading_to(session, version, 2)[1:]:
            return earlier[0].info.name, ""
        own = select(RevisionRow.id).filter_by(version_id=version.version_id).where(RevisionRow.position > 0)
        if not version.is_project or session.scalar(own.limit(1)):
            return "", ""
        # What was published later would be taken for what this version broke.
        came = select(func.min(RunRow.created_at)).filter_by(version_id=version.version_id).scalar_subquery()
        then = select(func.max(RevisionRow.position)).filter_by(target=version.target, is_tag=False)
        if not (last := session.scalar(then.where(RevisionRow.created_at <= came))):
            return "", ""
        base = _published(session, version.target, last + 1, 1)[0].info.name
        return base, "The head was never published, so its base is what had been published when it first ran."


def columns(
    session: Session, target: str, arch: str, entries: Sequence[ListedVersion]
) -> list[ColumnKey | None]:
    ids = {entry.version_id for entry in entries}
    query = select(ColumnRow.version_id, ColumnRow.stamp).where(ColumnRow.version_id.in_(ids))
    stamps = dict(session.execute(query.filter_by(arch=arch)).all())
    return [
        ColumnKey(target, info.version, id_, arch, stamps[id_], info.name) if id_ in stamps else None
        for id_, info in entries
    ]


def listing(database: Database, viewer: Viewer, target: str, older_than: str, limit: int) -> VersionList:
    with database.read() as session:
        row = targets.find(session, viewer, target)
        entries = before(session, row.name, row.is_project, older_than, limit + 1)
        return VersionList(
            versions=[entry.info for entry in entries[:limit]],
            unpublished=_unpublished(session, row.name) if row.is_project and not older_than else [],
            next_before=entries[limit - 1].info.name if entries[limit:] else None,
        )


def _unpublished(session: Session, target: str) -> list[VersionInfo]:
    latest = {row.id: _own(row).info for row in _latest(session, target, _SUBMISSIONS)}
    query = _REVISIONS.add_columns(_POSITION).where(RevisionRow.version_id.in_(latest))
    rows = session.execute(query.order_by(RevisionRow.id.desc())).all()
    named = [_entry([row]).info for row, position in rows if position is None]
    nameless = [latest[id_] for id_ in latest.keys() - {row.version_id for row, _ in rows}]
    return sorted([*named, *nameless], key=lambda info: info.at, reverse=True)[:_SUBMISSIONS]
