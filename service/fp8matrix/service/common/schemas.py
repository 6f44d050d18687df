"""The records that the API takes and gives."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from fp8matrix.core.fleet.protocol import Arch, Cuda, Label, OfferedGpu
from fp8matrix.core.results.result import Cause, Depth, Evidence, Result, Verdict
from fp8matrix.core.results.runs import (
    DEFAULT_DEADLINE_S,
    DEFAULT_SEED,
    DEFAULT_TIMEOUT_S,
    Environment,
    OpDescription,
    Report,
    Request,
)
from fp8matrix.core.results.variants import RESOLVE, row_of

MOST_NAMES = 1000
LONGEST_TIMEOUT_S = 600
LONGEST_DEADLINE_S = 7 * 24 * 3600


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
    projects: list[str] | None = Field(description="The only targets that it is good for. Null: all.")
    created_at: datetime


class RunRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"target": "builtin"}]})

    target: Label = Field(description="A project, or a target that a worker has announced.")
    version: Label | None = Field(
        default=None,
        description="A version, commit or tag, or a release such as `3.9.0` or `ml_dtypes==0.6.0`. "
        "Default: a project's published version, or the newest that a live worker has.",
    )
    archs: list[Arch] = Field(
        default=[], max_length=MOST_NAMES, description="Default: the target's own, as live workers have them."
    )
    shipped: list[Arch] = Field(
        default=[],
        max_length=MOST_NAMES,
        exclude_if=lambda archs: not archs,
        description="Those of `archs` for which only an installed library's images are judged. "
        "With no `archs`, a library gets the common ones.",
    )
    ops: list[Label] = Field(
        default=[], max_length=MOST_NAMES, description="Op ids and patterns. Default: all."
    )
    suites: list[Label] = Field(default=[], max_length=MOST_NAMES)
    depth: Depth | None = Field(default=None, description="Default: `full` on a GPU, `quick` on the host.")
    seed: Annotated[int, Field(ge=0, lt=2**32)] = DEFAULT_SEED
    min_evidence: Evidence = Evidence.COMPILED
    large: bool = Field(default=True, description="Whether full depth has the cases past 2^31 elements.")
    timeout_s: float = Field(default=DEFAULT_TIMEOUT_S, gt=0, le=LONGEST_TIMEOUT_S, description="For one op.")
    cuda: Cuda | None = Field(
        default=None,
        exclude_if=lambda cuda: not cuda,
        description="The release that builds its CUDA sources, such as `12` or `12.9`. "
        "Default: the worker's newest that knows each architecture.",
    )
    deadline_s: int = Field(
        default=DEFAULT_DEADLINE_S,
        ge=1,
        le=LONGEST_DEADLINE_S,
        description="Jobs unfinished by then end as `error`.",
    )
    reuse: bool = Field(
        default=True, description="Take earlier results of the same code on the same toolchain."
    )
    publish: bool = Field(default=False, description="Make a project's matrix show this version.")
    commit: Annotated[str, Field(pattern="^[0-9a-f]{7,64}$")] | None = Field(
        default=None, description="The commit that a project's version was made from."
    )
    tag: Label | None = Field(default=None, description="A name for a project's version, which is then kept.")

    @property
    def is_whole(self) -> bool:
        return not self.ops and not self.suites and self.depth is not Depth.QUICK

    @property
    def inputs(self) -> object:
        """What decides a run's cases. Two runs with equal `inputs` test the same."""
        return (
            sorted(self.ops),
            sorted(self.suites),
            self.depth,
            self.seed,
            self.large,
            self.timeout_s,
            self.cuda,
        )

    def on(self, arch: str, cuda: str | None = None) -> Request:
        """What a worker is asked for in the job of one architecture."""
        ops = (f"{RESOLVE}*",) if arch in self.shipped else tuple(self.ops)
        chosen = self.target, (arch,), ops, tuple(self.suites)
        return Request(*chosen, self.depth, self.seed, self.min_evidence, self.large, self.timeout_s, cuda)


class JobStatus(BaseModel):
    id: int
    arch: str
    state: State
    waiting_for: str | None = Field(description="For a queued job: what has to happen before it starts.")
    attempt: int
    worker: str | None
    evidence: Evidence | None = Field(description="The best that its worker can give.")
    min_evidence: Evidence
    reused_from: int | None = Field(
        description="The run whose results stand for this job, which did not run."
    )
    rejection: str | None = Field(description="What is wrong with the bundle, if a worker could not use it.")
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
    deadline_at: datetime
    finished_at: datetime | None
    jobs: list[JobStatus]


class RunList(BaseModel):
    runs: list[RunStatus]
    next_before: int | None = Field(description="Pass it as `before` for the next page.")


class RunReports(BaseModel):
    reports: list[Report] = Field(description="One for each job that is done.")


class Dissent(BaseModel):
    """What another GPU or toolchain saw."""

    verdict: Verdict
    evidence: Evidence
    causes: list[Cause]
    fallback: str | None
    gpu: str | None


class OfRow(BaseModel):
    op: str
    variant: str | None = Field(
        default=None,
        exclude_if=lambda variant: variant is None,
        description="Present for one of several implementations. Paths and filters take `OP@VARIANT`.",
    )

    @property
    def row(self) -> str:
        return row_of(self.op, self.variant)


class CellSummary(OfRow):
    target: str
    version: str
    arch: str
    verdict: Verdict
    evidence: Evidence
    causes: list[Cause]
    fault: bool = Field(description="Whether this fails a run. An honest limit or an `error` does not.")
    fallback: str | None = Field(description="The eager kernel that ran in place of a compiler's own code.")
    has_workaround: bool
    mark: str = Field(
        default="",
        description="For a library's `unreachable` kernel: `partly` if some of its instances work, or "
        "`sibling` if it is meant for other chips and another serves this one.",
    )
    dissent: list[Dissent]
    url: str = Field(description="The whole result.")

    @property
    def implementation(self) -> str:
        """What to call it among other targets' cells of the same op."""
        return f"{self.target} ({self.variant})" if self.variant else self.target


class Matrix(BaseModel):
    cells: list[CellSummary]
    next_after: str | None = Field(
        default=None, description="Present only if `limit` left cells out. Pass it as `after`."
    )


class Sighting(BaseModel):
    """One result, with where and when it was seen."""

    run: int
    job: int
    worker: str
    at: datetime
    environment: Environment
    result: Result


class Span(BaseModel):
    """Versions that were tested alike, one after another, and have one verdict."""

    verdict: Verdict
    evidence: Evidence
    versions: list[str]


class Releases(BaseModel):
    sentence: str = Field(description="Such as `Wrong in 3.6 to 3.8, right from 3.9.`")
    scope: str = Field(description="Names each release that was tested, and how. Show it with `sentence`.")
    package: str = Field(description="Whose releases those are: the target, or another of its packages.")
    spans: list[Span] = Field(description="Oldest first.")


class CellDetail(BaseModel):
    version: str
    result: Result
    environment: Environment
    command: str = Field(description="Runs this cell again. For a project, run it in the manifest's folder.")
    op: OpDescription | None = Field(None, description="Of an op that the target's manifest defines.")
    dissent: list[Sighting]
    releases: Releases | None = Field(None, description="If several of an installed target's have this cell.")
    history: list[Sighting] = Field(description="This version's observations, latest job first.")
    next_before: int | None = Field(description="Pass it as `before` for the next page of history.")


class TargetInfo(BaseModel):
    name: str
    version: str | None = Field(description="The version that the matrix shows. Null: none is published.")
    revision: str | None = Field(description="The commit that was published as that version.")
    archs: list[str] = Field(description="Its default architectures.")
    has_results: bool
    is_project: bool = Field(description="Whether it travels as a bundle, and is not installed on workers.")
    is_public: bool


class TargetList(BaseModel):
    targets: list[TargetInfo]


class ProjectSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    is_public: bool


class Uploaded(BaseModel):
    target: str
    version: str = Field(description="Pass it to `POST /api/v1/runs`.")
    digest: str


class WorkerState(StrEnum):
    IDLE = "idle"
    BUSY = "busy"
    SILENT = "silent"
    QUARANTINED = "quarantined"


class WorkerInfo(BaseModel):
    id: int
    name: str
    state: WorkerState
    gpus: list[OfferedGpu]
    targets: dict[str, str] = Field(
        description="The newest version of each installed target that it is given."
    )
    versions: dict[str, list[str]] = Field(default={}, description="Every version of each, oldest first.")
    stacks: list[str] = Field(description="The kinds of code that it takes in bundles.")
    is_limited: bool = Field(default=False, description="Whether its token is good only for some targets.")
    toolchain: str
    quarantine: str | None = Field(description="How it failed its own check.")
    run: int | None = Field(description="The run that it works on, if you may see that.")
    seen_at: datetime


class WorkerList(BaseModel):
    workers: list[WorkerInfo]
