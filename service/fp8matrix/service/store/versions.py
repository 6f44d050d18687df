"""Targets, their versions, and which version the matrix shows."""

from collections.abc import Iterable

from packaging.version import Version
from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from fp8matrix.core.archs import in_order
from fp8matrix.core.errors import suggestion
from fp8matrix.core.protocol import OfferedTarget
from fp8matrix.service.errors import NotFoundError
from fp8matrix.service.schemas import TargetInfo, TargetList
from fp8matrix.service.store.database import ROW_LOCK, Database, insert_missing
from fp8matrix.service.store.tables import HeadRow, VersionRow

_LISTED_VERSIONS = 50


def age(version: VersionRow) -> tuple[Version, int]:
    """Sorts oldest first. A local part such as `+1a2b3c4d` is a hash, and has no order."""
    return Version(Version(version.name).public), version.id


def _merged(known: OfferedTarget, offered: OfferedTarget) -> OfferedTarget:
    """A framework's architectures are those of its workers' GPUs, so each worker may add some."""
    by_strength = sorted(
        [*known.evidence.items(), *offered.evidence.items()], key=lambda pair: pair[1].strength
    )
    archs = in_order([*known.archs, *offered.archs])
    return known.model_copy(update={"archs": archs, "evidence": dict(by_strength)})


def record(session: Session, targets: Iterable[OfferedTarget]) -> dict[str, VersionRow]:
    """By target. They are written in one order, so that two workers that join at once cannot deadlock."""
    return {target.name: _record(session, target) for target in sorted(targets, key=lambda each: each.name)}


def _record(session: Session, target: OfferedTarget) -> VersionRow:
    insert_missing(
        session, VersionRow, [{"target": target.name, "name": target.version, "announced": target}]
    )
    version = find(session, target.name, target.version)
    if _merged(version.announced, target) != version.announced:
        session.refresh(version, with_for_update=ROW_LOCK)
        version.announced = _merged(version.announced, target)
    insert_missing(
        session, HeadRow, [{"target": target.name, "version_id": version.id, "has_results": False}]
    )
    return version


def lock_target(session: Session, version: VersionRow) -> HeadRow:
    """Until the transaction ends."""
    return session.get_one(HeadRow, version.target, with_for_update=ROW_LOCK)


def advance_head(session: Session, version: VersionRow) -> None:
    """Notes that `version` has results, and locks its target."""
    head = lock_target(session, version)
    if not head.has_results or age(version) > age(head.version):
        head.version, head.has_results = version, True


def heads(session: Session) -> dict[str, HeadRow]:
    rows = session.scalars(select(HeadRow).options(joinedload(HeadRow.version)))
    return {row.target: row for row in sorted(rows, key=lambda row: row.target)}


def shown(session: Session, target: str, version: str | None = None) -> VersionRow:
    """The named version of a target, or else the one that the matrix shows."""
    known = heads(session)
    if not (head := known.get(target.lower())):
        advice = suggestion(target, known) if known else "No worker has announced a target yet."
        raise NotFoundError(f"unknown target `{target}`. {advice}")
    return find(session, head.target, version) if version else head.version


def find(session: Session, target: str, version: str) -> VersionRow:
    name = version.replace(" ", "+")  # As a `+` typed into a URL arrives.
    if row := session.scalar(select(VersionRow).filter_by(target=target, name=name)):
        return row
    advice = suggestion(name, (row.name for row in recent(session, target)))
    raise NotFoundError(f"unknown version `{name}` of `{target}`. {advice}")


def recent(session: Session, target: str) -> list[VersionRow]:
    """The versions seen last, newest first."""
    latest = (
        select(VersionRow).filter_by(target=target).order_by(VersionRow.id.desc()).limit(_LISTED_VERSIONS)
    )
    return sorted(session.scalars(latest), key=age, reverse=True)


def targets(database: Database) -> TargetList:
    with database.read() as session:
        return TargetList(
            targets=[
                TargetInfo(
                    name=name,
                    version=head.version.name,
                    archs=head.version.announced.archs,
                    has_results=head.has_results,
                )
                for name, head in heads(session).items()
            ]
        )


def choices(database: Database, target: str, version: str | None) -> tuple[OfferedTarget, list[str]]:
    """The version to show, and the names of those that can be picked instead."""
    with database.read() as session:
        chosen = shown(session, target, version)
        names = [row.name for row in recent(session, chosen.target)]
        return chosen.announced, names if chosen.name in names else [*names, chosen.name]
