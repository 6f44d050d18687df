"""The schema. A change here needs a migration.

Transactions lock rows in this order, so that none deadlocks: worker, run, job, head.
"""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import Enum, ForeignKey, Index, LargeBinary, MetaData, Text, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, registry, relationship

from fp8matrix.core.protocol import Offer, OfferedTarget
from fp8matrix.core.results import Cause, Evidence, Result, Verdict
from fp8matrix.core.runs import Environment
from fp8matrix.service.schemas import Dissent, RunRequest, Scope, State
from fp8matrix.service.store.columns import Moment, Record, Strength


class Base(DeclarativeBase):
    registry = registry(
        metadata=MetaData(
            naming_convention={
                "pk": "pk_%(table_name)s",
                "fk": "fk_%(table_name)s_%(column_0_name)s",
                "uq": "uq_%(table_name)s_%(column_0_N_name)s",
                "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            }
        ),
        type_annotation_map={
            str: Text,
            bytes: LargeBinary,
            datetime: Moment,
            Evidence: Strength,
            StrEnum: Enum(
                StrEnum, native_enum=False, length=16, values_callable=lambda kind: [*map(str, kind)]
            ),
        },
    )


class TokenRow(Base):
    __tablename__ = "tokens"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    digest: Mapped[bytes] = mapped_column(unique=True)
    scopes: Mapped[list[Scope]] = mapped_column(Record(list[Scope]))
    created_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]


class VersionRow(Base):
    """A target at a version. Ids follow the order in which versions were first seen."""

    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("target", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    target: Mapped[str]
    name: Mapped[str]
    announced: Mapped[OfferedTarget] = mapped_column(Record(OfferedTarget))  # By all workers together.


class HeadRow(Base):
    """The version that the matrix shows for a target. Its lock orders writes to the target's cells."""

    __tablename__ = "heads"

    target: Mapped[str] = mapped_column(primary_key=True)
    version_id: Mapped[int] = mapped_column(ForeignKey("versions.id"))
    has_results: Mapped[bool]

    version: Mapped[VersionRow] = relationship()


class WorkerRow(Base):
    """One worker process, from when it joins until it leaves."""

    __tablename__ = "workers"

    id: Mapped[int] = mapped_column(primary_key=True)
    token_id: Mapped[int] = mapped_column(ForeignKey("tokens.id"))
    name: Mapped[str]
    offer: Mapped[Offer] = mapped_column(Record(Offer), deferred=True)
    seen_at: Mapped[datetime]
    left_at: Mapped[datetime | None]


class AbilityRow(Base):
    """A worker's offer, spelled out so that one statement can match it with a job."""

    __tablename__ = "abilities"
    __table_args__ = (Index(None, "version_id", "arch", "evidence"),)

    worker_id: Mapped[int] = mapped_column(ForeignKey("workers.id"), primary_key=True)
    version_id: Mapped[int] = mapped_column(ForeignKey("versions.id"), primary_key=True)
    arch: Mapped[str] = mapped_column(primary_key=True)
    evidence: Mapped[Evidence]


class RunRow(Base):
    __tablename__ = "runs"

    id: Mapped[int] = mapped_column(primary_key=True)
    version_id: Mapped[int] = mapped_column(ForeignKey("versions.id"), index=True)
    request: Mapped[RunRequest] = mapped_column(Record(RunRequest))
    min_evidence: Mapped[Evidence]
    submitted_by: Mapped[str]
    created_at: Mapped[datetime]
    finished_at: Mapped[datetime | None] = mapped_column(index=True)

    version: Mapped[VersionRow] = relationship()
    jobs: Mapped[list["JobRow"]] = relationship(back_populates="run", order_by="JobRow.id")


class JobRow(Base):
    __tablename__ = "jobs"
    __table_args__ = (UniqueConstraint("run_id", "arch"), Index(None, "state", "id"))

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"))
    arch: Mapped[str]
    state: Mapped[State] = mapped_column(default=State.QUEUED)
    attempt: Mapped[int] = mapped_column(default=0)  # Counts claims, and fences off earlier holders.
    failures: Mapped[int] = mapped_column(default=0)  # A job that is handed back has not failed.
    worker_id: Mapped[int | None] = mapped_column(ForeignKey("workers.id"))
    evidence: Mapped[Evidence | None]
    lease_ends_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    environment: Mapped[Environment | None] = mapped_column(Record(Environment))
    verdicts: Mapped[dict[Verdict, int]] = mapped_column(Record(dict[Verdict, int]), default=dict)
    notes: Mapped[list[str]] = mapped_column(Record(list[str]), default=list)

    run: Mapped[RunRow] = relationship(back_populates="jobs")
    worker: Mapped[WorkerRow | None] = relationship()


class DetailRow(Base):
    """Each distinct result, stored once."""

    __tablename__ = "details"
    __table_args__ = (Index(None, "op", "arch"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    digest: Mapped[bytes] = mapped_column(unique=True)
    op: Mapped[str]
    arch: Mapped[str]
    result: Mapped[Result] = mapped_column(Record(Result))


class ResultRow(Base):
    """That a job saw a detail. It is never changed."""

    __tablename__ = "results"
    __table_args__ = ({"sqlite_with_rowid": False},)

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    detail_id: Mapped[int] = mapped_column(ForeignKey("details.id"), primary_key=True)


class CellRow(Base):
    """The resolved matrix, kept up to date as results arrive so that reading it needs no history."""

    __tablename__ = "cells"
    __table_args__ = ({"sqlite_with_rowid": False},)

    version_id: Mapped[int] = mapped_column(ForeignKey("versions.id"), primary_key=True)
    arch: Mapped[str] = mapped_column(primary_key=True)
    op: Mapped[str] = mapped_column(primary_key=True)
    verdict: Mapped[Verdict]
    evidence: Mapped[Evidence]
    causes: Mapped[list[Cause]] = mapped_column(Record(list[Cause]))
    fault: Mapped[bool]
    fallback: Mapped[str | None] = mapped_column(Record(str))
    has_workaround: Mapped[bool]
    dissent: Mapped[list[Dissent]] = mapped_column(Record(list[Dissent]))
    standing: Mapped[list[int]] = mapped_column(Record(list[int]))  # The jobs whose results still count.


class GapRow(Base):
    """Why the latest job that tried an op gave it no result. A cell, where there is one, comes first."""

    __tablename__ = "gaps"
    __table_args__ = ({"sqlite_with_rowid": False},)

    version_id: Mapped[int] = mapped_column(ForeignKey("versions.id"), primary_key=True)
    arch: Mapped[str] = mapped_column(primary_key=True)
    op: Mapped[str] = mapped_column(primary_key=True)
    reason: Mapped[str] = mapped_column(Record(str))
