"""Changes to a check: approving it, running it again, and moving it to another state."""

from sqlalchemy import or_, select, update
from sqlalchemy.orm import Session

from fp8matrix.service.ci.checks import comment, reading
from fp8matrix.service.ci.outgoing import deliveries
from fp8matrix.service.ci.repository import repositories
from fp8matrix.service.common import access, clock
from fp8matrix.service.common.check_schemas import (
    OPEN,
    Check,
    CheckState,
    Comment,
    DeliveryKind,
    DeliveryState,
    Diff,
    Status,
)
from fp8matrix.service.common.schemas import Scope, State, TokenInfo
from fp8matrix.service.db import work
from fp8matrix.service.db.ci_tables import CheckRow, DeliveryRow, Task
from fp8matrix.service.db.database import Database, Topic, announce
from fp8matrix.service.errors import ConflictError
from fp8matrix.service.queue import runs

# A commit can head several branches or pull requests, and has one status for them all: the worst.
_WORST_FIRST = (CheckState.FAILURE, CheckState.ERROR, *OPEN, CheckState.SUCCESS, CheckState.CANCELLED)


def approve(database: Database, token: TokenInfo, check_id: int) -> Check:
    """Lets this one commit of a fork run. Approving it twice changes nothing."""
    with database.write() as session:
        check = _lock_for(session, token, Scope.ADMIN, check_id)
        if check.state is CheckState.NEEDS_APPROVAL:
            check.approved_by = token.name
            queue(session, check)
        elif not check.approved_by:
            raise ConflictError(f"check {check_id} does not wait for approval: its state is `{check.state}`.")
        return reading.info(check)


def rerun(database: Database, token: TokenInfo, check_id: int) -> Check:
    """Runs its commit afresh and judges it again."""
    with database.write() as session:
        check = _lock_for(session, token, Scope.SUBMIT, check_id)
        require_repeatable(check)
        queue(session, check, Task.RERUN)
        check.notes = [f"`{token.name}` had it run again."]
        return reading.info(check)


def require_repeatable(check: CheckRow) -> None:
    if check.state in OPEN:
        raise ConflictError(f"check {check.id} has not ended: its state is `{check.state}`.")
    if not check.is_current:
        raise ConflictError(f"check {check.id} was replaced or closed. Run the latest one again.")


def _lock_for(session: Session, token: TokenInfo, scope: Scope, check_id: int) -> CheckRow:
    access.require(token, scope)
    access.require(token, scope, reading.find(session, token, check_id).project)
    return lock(session, check_id) or reading.find(session, token, check_id)  # It raises, if that is gone.


def lock(session: Session, check_id: int) -> CheckRow | None:
    project = session.scalar(select(CheckRow.project).filter_by(id=check_id))
    if project and repositories.lock(session, project):
        return session.get(CheckRow, check_id, populate_existing=True)
    return None


def queue(session: Session, check: CheckRow, task: Task = Task.START) -> None:
    """Starts a check, or starts it again. Nothing of a fork is even fetched before its commit is approved."""
    is_new = check.id is None
    check.run, check.base_run, check.finished_at, check.notes = None, None, None, []
    is_held = check.event.is_fork and not check.approved_by
    check.state = CheckState.NEEDS_APPROVAL if is_held else CheckState.QUEUED
    check.description = "Waiting for a maintainer to approve this commit." if is_held else "Queued."
    session.add(check)
    session.flush()
    if not is_held:
        fetch(session, check, task)
    # A first status waits for the fetch, which may end it, unless another pull request's is green meanwhile.
    if is_held or not is_new or (check.event.pull and _sharers(session, check) != [check]):
        report(session, check)


def fetch(session: Session, check: CheckRow, task: Task = Task.START) -> None:
    work.add(session, task, check.id, f"git {check.project}")


def move(session: Session, check: CheckRow, state: CheckState, text: str, diff: Diff | None = None) -> None:
    check.state, check.description = state, text
    check.finished_at = None if state in OPEN else clock.now()
    report(session, check, diff)


def note_events(session: Session, check: CheckRow, state: DeliveryState, outcome: str) -> None:
    """Records the check's outcome on the incoming deliveries that asked for it."""
    asked = update(DeliveryRow).filter_by(check_id=check.id, kind=DeliveryKind.EVENT)
    unsettled = DeliveryRow.state.in_((DeliveryState.QUEUED, DeliveryState.FAILED))
    session.execute(asked.where(unsettled).values(state=state, outcome=outcome))


def retire(session: Session, check: CheckRow, why: str) -> None:
    """Marks a check as replaced. An unfinished one is cancelled, with the runs that no other waits for."""
    check.is_current = False
    if check.state not in OPEN:
        if any(row.is_current for row in _sharers(session, check)):  # Its verdict no longer counts.
            report(session, check)
        return
    move(session, check, CheckState.CANCELLED, why)
    note_events(session, check, DeliveryState.SKIPPED, why)
    for run_id in sorted(filter(None, {check.run_id, check.base_run_id})):
        if not waiting_for(session, run_id):
            runs.stop(session, run_id, State.CANCELLED, why)


def waiting_for(session: Session, run_id: int) -> list[int]:
    uses = or_(CheckRow.run_id == run_id, CheckRow.base_run_id == run_id)
    return list(session.scalars(select(CheckRow.id).filter_by(state=CheckState.RUNNING).where(uses)))


def report(session: Session, check: CheckRow, diff: Diff | None = None) -> None:
    """Queues its commit's status and its pull request's comment. Each replaces any that is still unsent."""
    set_status(session, check)
    event = check.event
    if event.pull and (check.is_current or (event.is_closed and check.state is CheckState.CANCELLED)):
        is_minor = check.state in (CheckState.QUEUED, CheckState.RUNNING, CheckState.CANCELLED)
        body = comment.render(reading.info(check), diff)
        said = Comment(pull=event.pull, body=body, page=_page(check), only_edits=is_minor)
        _send(session, check, DeliveryKind.COMMENT, said)


def set_status(session: Session, check: CheckRow) -> None:
    announce(session, Topic.RUNS)
    sharers = _sharers(session, check)
    rivals = (row for row in sharers if row.is_current)
    shown = min(rivals, key=lambda row: (_WORST_FIRST.index(row.state), row is not check), default=check)
    status = Status(
        commit=check.commit,
        places=list(dict.fromkeys(row.event.place for row in sharers)),
        pulls=sorted({row.event.pull for row in sharers if row.event.pull}),
        context=f"fp8matrix/{check.project}/{check.event.kind}",
        state=shown.state,
        description=shown.description,
        page=_page(shown),
    )
    _send(session, shown, DeliveryKind.STATUS, status)


def _sharers(session: Session, check: CheckRow) -> list[CheckRow]:
    """The checks that have the same status on the forge, itself included."""
    return [row for row in reading.of_commit(session, check) if row.event.kind is check.event.kind]


def _page(check: CheckRow) -> str:
    return f"/checks/{check.id}"


def _send(session: Session, check: CheckRow, kind: DeliveryKind, what: Status | Comment) -> None:
    """`check` is the one whose verdict it carries."""
    row = DeliveryRow(target=check.project, kind=kind, check_id=check.id, payload=what.model_dump_json())
    row.subject, row.summary = reading.subject(check, kind), f"{check.state} for {check.commit[:7]}"
    deliveries.send(session, row)
