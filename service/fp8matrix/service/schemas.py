"""The records that the API takes and gives."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from fp8matrix.core.protocol import Arch, Label
from fp8matrix.core.results import Cause, Depth, Evidence, Result, Verdict
from fp8matrix.core.runs import DEFAULT_SEED, Environment

MOST_NAMES = 1000


class Scope(StrEnum):
    READ = "read"
    SUBMIT = "submit"
    WORKER = "worker"
    ADMIN = "admin"


class State(StrEnum):
    """Of a job, or of a run. `done` means that there is a report, whatever its verdicts."""

    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    ERROR = "error"
    CANCELLED = "cancelled"


UNFINISHED = (State.QUEUED, State.RUNNING)


class Health(BaseModel):
    status: str = "ok"


class TokenInfo(BaseModel):
    id: int
    name: str
    scopes: list[Scope]
    created_at: datetime


class RunRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"target": "builtin"}]})

    target: Label = Field(description="A bundled target that a worker has announced.")
    version: Label | None = Field(default=None, description="Default: the newest that a live worker has.")
    archs: list[Arch] = Field(
        default=[], max_length=MOST_NAMES, description="Default: the target's own, as live workers have them."
    )
    ops: list[Label] = Field(
        default=[], max_length=MOST_NAMES, description="Op ids and patterns. Default: all."
    )
    suites: list[Label] = Field(default=[], max_length=MOST_NAMES)
    depth: Depth | None = Field(default=None, description="Default: `full` on a GPU, `quick` on the host.")
    seed: Annotated[int, Field(ge=0, lt=2**32)] = DEFAULT_SEED
    min_evidence: Evidence = Evidence.COMPILED


class JobStatus(BaseModel):
    id: int
    arch: str
    state: State
    waiting_for: str | None = Field(description="For a queued job: what has to happen before it starts.")
    attempt: int
    worker: str | None
    evidence: Evidence | None = Field(description="The best that its worker can give.")
    verdicts: dict[Verdict, int]
    notes: list[str] = Field(
        description="Why a try failed, or why the architecture or some ops are untested."
    )


class RunStatus(BaseModel):
    id: int
    url: str
    state: State
    request: RunRequest
    submitted_by: str
    created_at: datetime
    finished_at: datetime | None
    jobs: list[JobStatus]


class RunList(BaseModel):
    runs: list[RunStatus]
    next_before: int | None = Field(description="Pass it as `before` for the next page.")


class Dissent(BaseModel):
    """What another GPU or toolchain saw."""

    verdict: Verdict
    evidence: Evidence
    causes: list[Cause]
    fallback: str | None
    gpu: str | None


class CellSummary(BaseModel):
    target: str
    version: str
    op: str
    arch: str
    verdict: Verdict
    evidence: Evidence
    causes: list[Cause]
    fault: bool = Field(description="Whether this fails a run. An honest limit or an `error` does not.")
    fallback: str | None = Field(description="The eager kernel that ran in place of a compiler's own code.")
    has_workaround: bool
    dissent: list[Dissent]
    url: str = Field(description="The whole result.")


class Matrix(BaseModel):
    cells: list[CellSummary]


class Sighting(BaseModel):
    """One result, with where and when it was seen."""

    run: int
    job: int
    worker: str
    at: datetime
    environment: Environment
    result: Result


class CellDetail(BaseModel):
    version: str
    result: Result
    environment: Environment
    dissent: list[Sighting]
    history: list[Sighting] = Field(description="This version's observations, latest job first.")
    next_before: int | None = Field(description="Pass it as `before` for the next page of history.")


class TargetInfo(BaseModel):
    name: str
    version: str = Field(description="The version that the matrix shows.")
    archs: list[str] = Field(description="Its default architectures.")
    has_results: bool


class TargetList(BaseModel):
    targets: list[TargetInfo]
