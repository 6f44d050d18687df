"""The records of checks, diffs and deliveries."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from fp8matrix.core.changes.diff import ChangeKind
from fp8matrix.core.report.findings import Kind
from fp8matrix.core.results.result import Evidence
from fp8matrix.service.common.schemas import OfRow, RunStatus

Commit = Annotated[str, Field(pattern="^[0-9a-f]{40}$")]
RefName = Annotated[str, Field(pattern=r"^[^\x00-\x20\x7f]+$", max_length=500)]

_NEXT = "Pass it as `before` for the next page."
_SUMMARY = "1 cell got worse: `cast_f32_f8e4m3` is not in module `convert`, which has `cast_f32_f8_e4m3`."
_TIME = "2026-03-02T09:30:00Z"


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Outcome(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    ERROR = "error"


class CellChange(OfRow):
    arch: str
    kind: ChangeKind
    fails: bool
    detail: str


class DiffFinding(BaseModel):
    """One root cause of cells that fail the head."""

    kind: Kind
    title: str
    details: list[str]
    location: str | None
    ops: list[str]
    archs: list[str]


class Diff(BaseModel):
    model_config = _example(
        target="drift",
        base="3f9c2a71d04e",
        head="b81e55c09a37",
        outcome="failure",
        summary=_SUMMARY,
        changes=[
            {
                "op": "cast.f32.e4m3fn",
                "arch": "sm_86",
                "kind": "regressed",
                "fails": True,
                "detail": "pass is now unreachable (name_mismatch)",
            }
        ],
        findings=[],
        doubts=[],
        known_faults=0,
        evidence={"native": 4},
        manifest_diff="",
    )

    target: str
    base: str | None = Field(description="A version. Null: there is none, so every fault counts as new.")
    head: str
    labels: tuple[str, str] | None = Field(
        default=None, description="What people call the base and the head. Only `GET /diff` gives it."
    )
    outcome: Outcome = Field(description="`error`: nothing is known to have got worse, and there are doubts.")
    summary: str
    changes: list[CellChange] = Field(description="Those that fail come first.")
    findings: list[DiffFinding]
    doubts: list[str] = Field(description="What could not be compared.")
    known_faults: int = Field(description="Cells that are faults in the base too, and fail nothing.")
    evidence: dict[Evidence, int] = Field(description="How many of the head's cells have each.")
    manifest_diff: str = Field(default="", description="A unified diff, for a project.")


class EventKind(StrEnum):
    PUSH = "push"
    TAG = "tag"
    PULL = "pull"


class Event(BaseModel):
    """All that is taken from a forge's payload. It holds no address."""

    kind: EventKind
    ref: RefName  # The branch or the tag. For a pull request, the branch that it comes from.
    commit: Commit
    before: Commit | None = None
    pull: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    base_branch: RefName | None = None
    is_fork: bool = False
    is_closed: bool = False
    changed_at: AwareDatetime | None = None  # By the forge's clock. It orders a pull request's events.

    @property
    def line(self) -> str:
        """Equal for the events of one branch, tag or pull request."""
        return f"{self.kind} {self.pull or self.ref}"

    @property
    def place(self) -> str | int:
        """The branch or tag that has the commit. The repository has a fork's only by its pull request."""
        return self.pull if self.is_fork and self.pull else self.ref


class NewPipeline(BaseModel):
    """A pipeline that a merge can now wait for, and that lacks the statuses which were set before it."""

    key: Annotated[str, Field(pattern=r"^[\w ]{1,100}$")]  # Equal for the events that need only one answer.
    commit: Commit
    pull: Annotated[int, Field(ge=1, lt=2**31)] | None = None  # Its commit may then be a merge of ours.


class CheckState(StrEnum):
    NEEDS_APPROVAL = "needs_approval"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCESS = "success"
    FAILURE = "failure"
    ERROR = "error"
    CANCELLED = "cancelled"


OPEN = (CheckState.NEEDS_APPROVAL, CheckState.QUEUED, CheckState.RUNNING)


class Check(BaseModel):
    """One commit, judged against its base."""

    model_config = _example(
        id=7,
        project="drift",
        kind="pull",
        ref="rename-labels",
        pull=12,
        commit="9d1c4be07a52f3386c0d7e41b59a2f60c83e17d4",
        base_branch="main",
        base_commit="52a0e6f19b7c4d83a1f05e2c6b94d7083fa1c5e9",
        is_fork=False,
        is_current=True,
        approved_by=None,
        state="failure",
        description=_SUMMARY,
        is_refused=False,
        run=41,
        base_run=40,
        version="b81e55c09a37",
        base_version="3f9c2a71d04e",
        notes=[],
        manifest_diff="",
        created_at=_TIME,
        finished_at=_TIME,
    )

    id: int
    project: str
    kind: EventKind
    ref: str = Field(description="The branch or the tag.")
    pull: int | None = Field(description="The number of the pull or merge request.")
    commit: str
    base_branch: str | None
    base_commit: str | None
    is_fork: bool
    is_current: bool = Field(description="False once another has replaced it, or its pull request is closed.")
    approved_by: str | None
    state: CheckState
    description: str = Field(description="What the commit's status says.")
    is_refused: bool = Field(
        default=False, description="The last try to set its commit's status failed, so the forge lacks it."
    )
    run: int | None
    base_run: int | None
    version: str | None = Field(description="Pass it as `head` to `/diff`.")
    base_version: str | None = Field(description="Pass it as `base` to `/diff`.")
    notes: list[str]
    manifest_diff: str = Field(description="A unified diff of the manifest and of the gate's settings.")
    created_at: datetime
    finished_at: datetime | None


class CheckList(BaseModel):
    checks: list[Check]
    next_before: int | None = Field(description=_NEXT)


class DeliveryKind(StrEnum):
    """An `event` comes in. The others go out."""

    EVENT = "event"
    STATUS = "status"
    COMMENT = "comment"
    WEBHOOK = "webhook"


class DeliveryState(StrEnum):
    QUEUED = "queued"
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


class Delivery(BaseModel):
    model_config = _example(
        id=93,
        target="drift",
        kind="status",
        state="queued",
        summary="failure for 9d1c4be",
        outcome="api.github.com answered 502 Bad Gateway.",
        tries=2,
        check=7,
        created_at=_TIME,
        updated_at=_TIME,
    )

    id: int
    target: str
    kind: DeliveryKind
    state: DeliveryState
    summary: str
    outcome: str = Field(description="What came of the last try.")
    tries: int
    check: int | None
    created_at: datetime
    updated_at: datetime


class DeliveryList(BaseModel):
    deliveries: list[Delivery]
    next_before: int | None = Field(description=_NEXT)


class Receipt(BaseModel):
    model_config = _example(delivery=92, check=7, is_repeat=False, message="Check 7 is queued.")

    delivery: int
    check: int | None
    is_repeat: bool
    message: str


class Status(BaseModel):
    """A commit status, before a forge puts it in its own words."""

    commit: str
    places: list[str | int]  # Of all the commit's checks, as `Event.place` gives them.
    pulls: list[int] = []  # Of those checks too.
    context: str
    state: CheckState
    description: str
    page: str  # Its path under the service's address.


class Comment(BaseModel):
    pull: int
    body: str
    page: str
    only_edits: bool  # That a run has begun or was cancelled is not worth a first comment.


class HookEvent(StrEnum):
    RUN_FINISHED = "run.finished"
    REGRESSION = "regression"


class Regression(BaseModel):
    diff: Diff
    check: Check | None


class Notice(BaseModel):
    """The body of an outgoing webhook."""

    type: HookEvent
    timestamp: datetime
    data: RunStatus | Regression


class HookInfo(BaseModel):
    id: int
    host: str  # The rest of an address is often a secret.
    target: str | None
    events: list[HookEvent]
