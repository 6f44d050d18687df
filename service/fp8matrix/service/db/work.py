"""Tasks on their way to a workflow, and the replicas that run them."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.orm import Session

from fp8matrix.service.common import clock
from fp8matrix.service.db.ci_tables import HookRow, ReplicaRow, RepositoryRow, Task, WorkRow
from fp8matrix.service.db.database import Database, Topic, announce, insert_missing
from fp8matrix.service.db.tables import RunRow

SUBMITTER = "forge webhook"  # Of the runs that checks make.

_BATCH = 100


def add(session: Session, task: Task, subject: int, lane: str, peer: str = "", delay_s: float = 0) -> WorkRow:
    session.add(row := WorkRow(task=task, subject=subject, lane=lane, peer=peer or lane, delay_s=delay_s))
    announce(session, Topic.WORK, Topic.RUNS)
    return row


def run_finished(session: Session, run: RunRow) -> None:
    """Adds the task that judges a finished run's checks and tells the webhooks, if there can be any.

    The submitter tells whether a check waits, since one that is joining the run just now cannot be seen yet.
    """
    is_awaited = run.submitted_by == SUBMITTER and not all(job.reused_id for job in run.jobs)
    if is_awaited or session.scalar(select(exists(HookRow))):
        add(session, Task.FINISH, run.id, f"run {run.id}")


def is_expected(database: Database) -> bool:
    """Whether there is work, or a repository that may bring some at any time."""
    with database.read() as session:
        return bool(session.scalar(select(exists(WorkRow) | exists(RepositoryRow))))


def waiting(database: Database) -> Sequence[WorkRow]:
    """The oldest tasks that no workflow has been given yet."""
    oldest = select(WorkRow).filter_by(is_handed_over=False).order_by(WorkRow.id).limit(_BATCH)
    with database.read() as session:
        return session.scalars(oldest).all()


def hand_over(database: Database, batch: Sequence[WorkRow]) -> None:
    _mark(database, True, WorkRow.uid.in_([work.uid for work in batch]))


def take_back(database: Database) -> None:
    """Has every task handed over again, in case DBOS lost its state. Twice does no harm."""
    _mark(database, False)


def _mark(database: Database, is_handed_over: bool, *conditions: ColumnElement[bool]) -> None:
    # Rows that another replica is marking are left to it, so that two cannot deadlock.
    chosen = select(WorkRow.id).where(*conditions).with_for_update(skip_locked=True)
    with database.write() as session:
        session.connection().execute(
            update(WorkRow).where(WorkRow.id.in_(chosen)).values(is_handed_over=is_handed_over)
        )


def remove(database: Database, uid: str) -> None:
    with database.write() as session:
        session.connection().execute(delete(WorkRow).filter_by(uid=uid))


def beat(database: Database, replica: str) -> None:
    with database.write() as session:
        insert_missing(session, ReplicaRow, [{"name": replica, "seen_at": clock.now()}])
        session.execute(update(ReplicaRow).filter_by(name=replica).values(seen_at=clock.now()))


def alive(database: Database) -> set[str]:
    with database.read() as session:
        return set(
            session.scalars(select(ReplicaRow.name).where(ReplicaRow.seen_at > clock.now() - clock.LEASE))
        )


def leave(database: Database, replica: str) -> None:
    with database.write() as session:
        session.execute(delete(ReplicaRow).filter_by(name=replica))
