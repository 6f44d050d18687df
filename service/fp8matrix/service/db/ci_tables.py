"""The tables behind webhooks. A change here needs a migration.

A transaction that changes a check locks its repository first, before any of the rows in `tables.py`.
"""

from datetime import datetime
from enum import StrEnum
from uuid import uuid4

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from fp8matrix.service.common import clock
from fp8matrix.service.common.check_schemas import CheckState, DeliveryKind, DeliveryState, Event, HookEvent
from fp8matrix.service.common.gate import Gate
from fp8matrix.service.db.column_types import Record
from fp8matrix.service.db.tables import Base, RunRow


def _uid() -> str:
    return uuid4().hex


def _now() -> datetime:
    return clock.now()


class RepositoryRow(Base):
    """Where a project's commits come from."""

    __tablename__ = "repositories"

    project: Mapped[str] = mapped_column(ForeignKey("targets.name", ondelete="CASCADE"), primary_key=True)
    uid: Mapped[str] = mapped_column(default=_uid)  # Names its mirrors, and marks its comments.
    forge: Mapped[str]
    url: Mapped[str]
    api_url: Mapped[str]
    path: Mapped[str]  # As the forge's API knows it, such as `owner/name`.
    manifest: Mapped[str]
    secret: Mapped[str]
    token: Mapped[str | None]
    quiet_until: Mapped[datetime | None]  # The forge has asked for no request before this.


class CheckRow(Base):
    __tablename__ = "checks"
    __table_args__ = (Index(None, "project", "line"), Index(None, "project", "commit"))

    id: Mapped[int] = mapped_column(primary_key=True)
    project: Mapped[str] = mapped_column(ForeignKey("repositories.project", ondelete="CASCADE"))
    line: Mapped[str]
    commit: Mapped[str]
    event: Mapped[Event] = mapped_column(Record(Event))
    # Until it is replaced, or its pull request closes.
    is_current: Mapped[bool] = mapped_column(default=True)
    approved_by: Mapped[str | None]
    state: Mapped[CheckState]
    description: Mapped[str] = mapped_column(Record(str))
    base_commit: Mapped[str | None]
    base_problem: Mapped[str | None] = mapped_column(Record(str))  # Why the base's manifest is of no use.
    gate: Mapped[Gate] = mapped_column(Record(Gate), default=Gate())
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"), index=True)
    base_run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"), index=True)
    notes: Mapped[list[str]] = mapped_column(Record(list[str]), default=list)
    manifest_diff: Mapped[str] = mapped_column(Record(str), default="")
    created_at: Mapped[datetime] = mapped_column(default=_now)
    finished_at: Mapped[datetime | None]

    run: Mapped[RunRow | None] = relationship(foreign_keys=run_id)
    base_run: Mapped[RunRow | None] = relationship(foreign_keys=base_run_id)


class HookRow(Base):
    """An address that is told of finished runs and regressions."""

    __tablename__ = "hooks"

    id: Mapped[int] = mapped_column(primary_key=True)
    url: Mapped[str]
    secret: Mapped[str]
    target: Mapped[str | None] = mapped_column(ForeignKey("targets.name", ondelete="CASCADE"))  # None: all.
    events: Mapped[list[HookEvent]] = mapped_column(Record(list[HookEvent]))
    quiet_until: Mapped[datetime | None]


class DeliveryRow(Base):
    __tablename__ = "deliveries"
    __table_args__ = (UniqueConstraint("target", "kind", "key"), Index(None, "subject", "id"))

    id: Mapped[int] = mapped_column(primary_key=True)
    target: Mapped[str] = mapped_column(ForeignKey("targets.name", ondelete="CASCADE"))
    kind: Mapped[DeliveryKind]
    key: Mapped[str] = mapped_column(default=_uid)  # The same each time that it is delivered.
    subject: Mapped[str] = mapped_column(default=_uid)  # Of those that share one, only the newest is sent.
    state: Mapped[DeliveryState] = mapped_column(default=DeliveryState.QUEUED)
    summary: Mapped[str] = mapped_column(Record(str))
    outcome: Mapped[str] = mapped_column(Record(str), default="")
    payload: Mapped[str] = mapped_column(default="", deferred=True)  # The JSON of what goes out.
    tries: Mapped[int] = mapped_column(default=0)
    unanswered: Mapped[int] = mapped_column(default=0)  # Tries that the receiver may yet act on.
    check_id: Mapped[int | None] = mapped_column(ForeignKey("checks.id", ondelete="SET NULL"), index=True)
    hook_id: Mapped[int | None] = mapped_column(ForeignKey("hooks.id", ondelete="SET NULL"))
    created_at: Mapped[datetime] = mapped_column(default=_now)
    updated_at: Mapped[datetime] = mapped_column(default=_now, onupdate=_now)


class Task(StrEnum):
    START = "start"  # Of a check.
    RERUN = "rerun"  # Of a check: a start that reuses no result of its commit.
    FINISH = "finish"  # Of a run.
    SEND = "send"  # Of a delivery.
    CATCH_UP = "catch_up"  # With a repository.


class WorkRow(Base):
    """A task, written in the transaction that calls for it and kept until its workflow has ended."""

    __tablename__ = "work"

    id: Mapped[int] = mapped_column(primary_key=True)
    uid: Mapped[str] = mapped_column(unique=True, default=_uid)  # The workflow's id.
    task: Mapped[Task]
    subject: Mapped[int]
    lane: Mapped[str]  # The tasks of one lane run one at a time, over all replicas.
    peer: Mapped[str]  # Whom it talks to. A replica asks one thing of a peer at a time.
    delay_s: Mapped[float]
    is_handed_over: Mapped[bool] = mapped_column(default=False, index=True)


class ReplicaRow(Base):
    __tablename__ = "replicas"

    name: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
