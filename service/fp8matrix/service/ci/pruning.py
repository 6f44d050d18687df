"""Deletes old deliveries and checks."""

from datetime import datetime

from sqlalchemy import ColumnElement, delete, func, select

from fp8matrix.service.common.check_schemas import DeliveryState
from fp8matrix.service.db.ci_tables import CheckRow, DeliveryRow, ReplicaRow
from fp8matrix.service.db.database import Database

_BATCH = 500  # In one transaction, so that no webhook waits long for its turn.


def prune(database: Database, before: datetime) -> None:
    """A check stays for as long as its run does."""
    _delete(database, DeliveryRow, DeliveryRow.updated_at < before, DeliveryRow.state != DeliveryState.QUEUED)
    # The last stays too: SQLite would give its id to the next, and an old status would link to that.
    is_not_last = CheckRow.id < select(func.max(CheckRow.id)).correlate(None).scalar_subquery()
    _delete(database, CheckRow, CheckRow.finished_at < before, CheckRow.run_id.is_(None), is_not_last)
    with database.write() as session:
        session.execute(delete(ReplicaRow).where(ReplicaRow.seen_at < before))


def _delete(
    database: Database, table: type[CheckRow | DeliveryRow], *conditions: ColumnElement[bool]
) -> None:
    some = select(table.id).where(*conditions).limit(_BATCH).with_for_update(skip_locked=True)
    deleted = _BATCH
    while deleted == _BATCH:
        with database.write() as session:
            deleted = session.connection().execute(delete(table).where(table.id.in_(some))).rowcount
