"""Projects, bundles, kinds of worker and deadlines; results and cells packed by job and by column."""

import json
import secrets
import struct
import zlib
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TIME = sa.DateTime(timezone=True)
_EVIDENCE = ("compiled", "forwarded", "native")


def upgrade() -> None:
    _new_tables()
    _workers_and_versions()
    _runs_and_jobs()
    _results()
    _cells()


def _rows(query: str, **values: object) -> list[Any]:
    return list(op.get_bind().execute(sa.text(query), values))


def _write(statement: str, **values: object) -> None:
    typed = (sa.bindparam(name, type_=_TIME) for name, value in values.items() if isinstance(value, datetime))
    op.get_bind().execute(sa.text(statement).bindparams(*typed), values)


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _new_tables() -> None:
    op.create_table(
        "bundles",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_bundles"),
    )
    op.create_table(
        "kinds",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("abilities", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_kinds"),
    )
    op.create_table(
        "revisions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version_id", sa.Integer(), nullable=False),
        sa.Column("is_tag", sa.Boolean(), nullable=False),
        sa.Column("position", sa.Integer()),
        sa.Column("created_at", _TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_revisions"),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="fk_revisions_version_id"),
        sa.UniqueConstraint("target", "name", name="uq_revisions_target_name"),
        sa.Index("ix_revisions_target_position", "target", "position"),
        sa.Index("ix_revisions_version_id", "version_id"),
    )
    op.create_table(
        "targets",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("is_project", sa.Boolean(), nullable=False),
        sa.Column("is_public", sa.Boolean(), nullable=False),
        sa.Column("version_id", sa.Integer()),
        sa.Column("revision", sa.Text()),
        sa.Column("has_results", sa.Boolean(), nullable=False),
        sa.Column("published", sa.Text()),
        sa.Column("published_at", _TIME),
        sa.PrimaryKeyConstraint("name", name="pk_targets"),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="fk_targets_version_id"),
    )
    op.create_table(
        "columns",
        sa.Column("version_id", sa.Integer(), nullable=False),
        sa.Column("arch", sa.Text(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.Column("cells", sa.LargeBinary(), nullable=False),
        sa.Column("gaps", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("version_id", "arch", name="pk_columns"),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="fk_columns_version_id"),
    )


def _workers_and_versions() -> None:
    op.add_column("tokens", sa.Column("projects", sa.Text()))

    # Workers of the first protocol are refused, so they have left, and their jobs are free.
    op.drop_table("abilities")
    _write("UPDATE workers SET left_at = seen_at WHERE left_at IS NULL")
    _write("UPDATE jobs SET state = 'queued', lease_ends_at = NULL WHERE state = 'running'")
    with op.batch_alter_table("workers") as workers:
        workers.add_column(sa.Column("kind", sa.Text()))
        workers.create_foreign_key("fk_workers_kind", "kinds", ["kind"], ["digest"])
        workers.create_index("ix_workers_left_at", ["left_at"])

    op.add_column("versions", sa.Column("used_at", _TIME))
    _write("UPDATE versions SET used_at = :now", now=datetime.now(UTC))
    with op.batch_alter_table("versions") as versions:
        versions.alter_column("announced", nullable=True)
        versions.alter_column("used_at", nullable=False)
        versions.add_column(sa.Column("bundle", sa.Text()))
        versions.add_column(sa.Column("contents", sa.Text()))
        versions.create_foreign_key("fk_versions_bundle", "bundles", ["bundle"], ["digest"])
        versions.create_index("ix_versions_bundle", ["bundle"])

    _write(
        "INSERT INTO targets (name, is_project, is_public, version_id, has_results) "
        "SELECT target, false, true, version_id, has_results FROM heads"
    )
    op.drop_table("heads")


def _runs_and_jobs() -> None:
    op.add_column("runs", sa.Column("uid", sa.Text()))
    op.add_column("runs", sa.Column("deadline_at", _TIME))
    for name, kind in {"version_id": sa.Integer, "need": sa.Text, "min_evidence": sa.SmallInteger}.items():
        op.add_column("jobs", sa.Column(name, kind))
    deadline = datetime.now(UTC) + timedelta(hours=6)
    for run, least, version, target, name in _rows(
        "SELECT r.id, r.min_evidence, v.id, v.target, v.name "
        "FROM runs r JOIN versions v ON v.id = r.version_id"
    ):
        _write(
            "UPDATE runs SET uid = :uid, deadline_at = COALESCE(finished_at, :deadline) WHERE id = :run",
            uid=uuid4().hex,
            deadline=deadline,
            run=run,
        )
        _write(
            "UPDATE jobs SET version_id = :version, need = :need, min_evidence = :least WHERE run_id = :run",
            version=version,
            need=_json({"target": target, "version": name, "stacks": []}),
            least=least,
            run=run,
        )
    with op.batch_alter_table("runs") as runs:
        runs.alter_column("uid", nullable=False)
        runs.alter_column("deadline_at", nullable=False)
        runs.drop_column("min_evidence")
        runs.add_column(sa.Column("key", sa.Text()))
        runs.add_column(sa.Column("keyed_request", sa.LargeBinary()))
        runs.create_unique_constraint("uq_runs_uid", ["uid"])
        runs.create_unique_constraint("uq_runs_key", ["key"])
    with op.batch_alter_table("jobs") as jobs:
        for name in ("version_id", "need", "min_evidence"):
            jobs.alter_column(name, nullable=False)
        jobs.add_column(sa.Column("kind", sa.Text()))
        jobs.add_column(sa.Column("reused_id", sa.Integer()))
        jobs.add_column(sa.Column("rejection", sa.Text()))
        jobs.add_column(sa.Column("results", sa.LargeBinary()))
        jobs.add_column(sa.Column("remarks", sa.LargeBinary()))
        jobs.create_foreign_key("fk_jobs_version_id", "versions", ["version_id"], ["id"])
        jobs.create_foreign_key("fk_jobs_kind", "kinds", ["kind"], ["digest"])
        jobs.create_foreign_key("fk_jobs_reused_id", "jobs", ["reused_id"], ["id"])
        jobs.create_index("ix_jobs_version_id_arch_id", ["version_id", "arch", "id"])
        jobs.create_index("ix_jobs_reused_id", ["reused_id"])


def _results() -> None:
    for (job,) in _rows("SELECT DISTINCT job_id FROM results"):
        seen = _rows(
            "SELECT d.op, d.id FROM results r JOIN details d ON d.id = r.detail_id WHERE r.job_id = :job "
            "ORDER BY d.id",
            job=job,
        )
        listed = b"".join(struct.pack("<II", zlib.crc32(name.encode()), detail) for name, detail in seen)
        _write("UPDATE jobs SET results = :listed WHERE id = :job", listed=listed, job=job)
    op.drop_table("results")

    op.add_column("details", sa.Column("target", sa.Text()))
    op.add_column("details", sa.Column("packed", sa.LargeBinary()))
    for (detail,) in _rows("SELECT id FROM details"):
        ((text,),) = _rows("SELECT result FROM details WHERE id = :detail", detail=detail)
        _write(
            "UPDATE details SET target = :target, packed = :packed WHERE id = :detail",
            target=json.loads(text)["target"],
            packed=zlib.compress(text.encode()),
            detail=detail,
        )
    op.drop_index("ix_details_op_arch", "details")
    with op.batch_alter_table("details") as details:
        for name in ("op", "arch", "result"):
            details.drop_column(name)
    with op.batch_alter_table("details") as details:
        details.alter_column("packed", new_column_name="result", nullable=False)
        details.alter_column("target", nullable=False)
        details.create_index("ix_details_target", ["target"])


def _cells() -> None:
    here = "WHERE version_id = :version AND arch = :arch"
    for version, arch in _rows("SELECT version_id, arch FROM cells UNION SELECT version_id, arch FROM gaps"):
        cells = {
            row.op: [
                row.verdict,
                _EVIDENCE[row.evidence],
                json.loads(row.causes),
                bool(row.fault),
                json.loads(row.fallback or "null"),
                bool(row.has_workaround),
                json.loads(row.dissent),
                json.loads(row.standing),
            ]
            for row in _rows(f"SELECT * FROM cells {here}", version=version, arch=arch)
        }
        gaps = _rows(f"SELECT op, reason FROM gaps {here}", version=version, arch=arch)
        _write(
            "INSERT INTO columns VALUES (:version, :arch, :stamp, :cells, :gaps)",
            version=version,
            arch=arch,
            stamp=secrets.randbits(63),
            cells=zlib.compress(_json(cells).encode()),
            gaps=zlib.compress(_json({name: json.loads(reason) for name, reason in gaps}).encode()),
        )
    op.drop_table("cells")
    op.drop_table("gaps")
