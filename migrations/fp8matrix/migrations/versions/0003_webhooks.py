"""Repositories, checks, deliveries, outgoing webhooks, and the work that they call for."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_TIME = sa.DateTime(timezone=True)
_CHOICE = sa.String(16)


def _refers(table: str, column: str, to: str, on_delete: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [to], name=f"fk_{table}_{column}", ondelete=on_delete)


def upgrade() -> None:
    op.create_table(
        "repositories",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("forge", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("api_url", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("manifest", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("token", sa.Text()),
        sa.Column("quiet_until", _TIME),
        sa.PrimaryKeyConstraint("project", name="pk_repositories"),
        _refers("repositories", "project", "targets.name", "CASCADE"),
    )
    op.create_table(
        "checks",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("line", sa.Text(), nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("is_current", sa.Boolean(), nullable=False),
        sa.Column("approved_by", sa.Text()),
        sa.Column("state", _CHOICE, nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("base_commit", sa.Text()),
        sa.Column("base_problem", sa.Text()),
        sa.Column("gate", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Integer()),
        sa.Column("base_run_id", sa.Integer()),
        sa.Column("notes", sa.Text(), nullable=False),
        sa.Column("manifest_diff", sa.Text(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("finished_at", _TIME),
        sa.PrimaryKeyConstraint("id", name="pk_checks"),
        _refers("checks", "project", "repositories.project", "CASCADE"),
        _refers("checks", "run_id", "runs.id", "SET NULL"),
        _refers("checks", "base_run_id", "runs.id", "SET NULL"),
        sa.Index("ix_checks_project_line", "project", "line"),
        sa.Index("ix_checks_project_commit", "project", "commit"),
        sa.Index("ix_checks_run_id", "run_id"),
        sa.Index("ix_checks_base_run_id", "base_run_id"),
    )
    op.create_table(
        "hooks",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("target", sa.Text()),
        sa.Column("events", sa.Text(), nullable=False),
        sa.Column("quiet_until", _TIME),
        sa.PrimaryKeyConstraint("id", name="pk_hooks"),
        _refers("hooks", "target", "targets.name", "CASCADE"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("kind", _CHOICE, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("state", _CHOICE, nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("unanswered", sa.Integer(), nullable=False),
        sa.Column("check_id", sa.Integer()),
        sa.Column("hook_id", sa.Integer()),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("updated_at", _TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_deliveries"),
        _refers("deliveries", "target", "targets.name", "CASCADE"),
        _refers("deliveries", "check_id", "checks.id", "SET NULL"),
        _refers("deliveries", "hook_id", "hooks.id", "SET NULL"),
        sa.UniqueConstraint("target", "kind", "key", name="uq_deliveries_target_kind_key"),
        sa.Index("ix_deliveries_subject_id", "subject", "id"),
        sa.Index("ix_deliveries_check_id", "check_id"),
    )
    op.create_table(
        "work",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("task", _CHOICE, nullable=False),
        sa.Column("subject", sa.Integer(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("peer", sa.Text(), nullable=False),
        sa.Column("delay_s", sa.Double(), nullable=False),
        sa.Column("is_handed_over", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_work"),
        sa.UniqueConstraint("uid", name="uq_work_uid"),
        sa.Index("ix_work_is_handed_over", "is_handed_over"),
    )
    op.create_table(
        "replicas",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("seen_at", _TIME, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_replicas"),
    )
