"""The versions that people may still run, besides those that the matrix shows."""

from collections.abc import Collection

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from fp8matrix.core.results.archs import number
from fp8matrix.service.db.tables import ColumnRow, RevisionRow, VersionRow
from fp8matrix.service.matrix.shown import ColumnKey, Shown

MOST_RELEASES = 5  # Of each target.

_IS_RELEASE = VersionRow.bundle.is_(None) | VersionRow.id.in_(
    select(RevisionRow.version_id).where(RevisionRow.is_tag)
)
_PLACE = func.row_number().over(partition_by=VersionRow.target, order_by=VersionRow.id.desc()).label("place")


def others(session: Session, versions: Collection[Shown]) -> list[ColumnKey]:
    """The columns of these targets' other releases, which for a project are its tags. Last seen first."""
    own = VersionRow.target.in_([each.target for each in versions])
    not_shown = VersionRow.id.not_in([each.version_id for each in versions])
    releases = select(VersionRow.target, VersionRow.name, VersionRow.id, _PLACE)
    placed = releases.where(own, not_shown, _IS_RELEASE).subquery()
    query = (
        select(placed.c.target, placed.c.name, placed.c.id, ColumnRow.arch, ColumnRow.stamp)
        .join(ColumnRow, ColumnRow.version_id == placed.c.id)
        .where(placed.c.place <= MOST_RELEASES)
    )
    keys = (ColumnKey(*row) for row in session.connection().execute(query))
    return sorted(keys, key=lambda key: (-key.version_id, number(key.arch), key.arch))
