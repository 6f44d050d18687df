"""Turns a forge's event into a check, once however often it comes, and in whatever order."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from fp8matrix.service.ci.checks import checks
from fp8matrix.service.ci.outgoing import deliveries
from fp8matrix.service.ci.repository import repositories
from fp8matrix.service.common.check_schemas import (
    OPEN,
    CheckState,
    Delivery,
    DeliveryKind,
    DeliveryState,
    Event,
    EventKind,
    NewPipeline,
    Receipt,
)
from fp8matrix.service.common.schemas import TokenInfo
from fp8matrix.service.db.ci_tables import CheckRow, DeliveryRow
from fp8matrix.service.db.database import Database, insert_missing
from fp8matrix.service.errors import ConflictError


def skip(database: Database, project: str, key: str, why: str) -> Receipt:
    with database.write() as session:
        row = _delivery(session, project, key, "no check")
        return _receipt(row, True, why) if row.outcome else _store(session, row, DeliveryState.SKIPPED, why)


def accept(database: Database, project: str, key: str, event: Event, remark: str = "") -> Receipt:
    of_line = select(CheckRow).filter_by(project=project, line=event.line).order_by(CheckRow.id)
    related = of_line if event.pull else of_line.filter_by(commit=event.commit)
    with database.write() as session:
        row = _delivery(session, project, key, f"{event.line} at {event.commit[:7]}{remark}")
        if row.outcome:
            return _again(session, row)
        known: Sequence[CheckRow] = ()
        # A push of a new commit touches no other check, so its reply need not wait for their lock.
        if event.pull or session.scalar(related.with_only_columns(CheckRow.id).limit(1)):
            repositories.lock(session, project)
            known = session.scalars(related).all()
        if event.pull and _is_stale(event, known):
            return _store(
                session, row, DeliveryState.SKIPPED, "A later event of this pull request came first."
            )
        if event.is_closed:
            for other in known:
                other.event = other.event.model_copy(
                    update={"changed_at": event.changed_at, "is_closed": True}
                )
            _retire(session, known, "The pull request was closed.")
            return _store(
                session, row, DeliveryState.DONE, "It is closed, and its unfinished runs are cancelled."
            )
        check = _check(session, project, _from_last_check(session, project, event), known)
        if event.pull:
            others = [other for other in known if other is not check]
            _retire(session, others, f"The pull request has moved on to {event.commit[:7]}.")
        row.check_id = check.id
        state = DeliveryState.QUEUED if check.state is CheckState.QUEUED else DeliveryState.DONE
        return _store(session, row, state, f"Check {check.id}: {check.description}")


def repeat_statuses(database: Database, project: str, pipeline: NewPipeline) -> Receipt:
    """Once for each of its keys, since a status changes its pipeline, of which the forge then tells us."""
    its = CheckRow.line == f"pull {pipeline.pull}" if pipeline.pull else CheckRow.commit == pipeline.commit
    current = select(CheckRow).filter_by(project=project, is_current=True).where(its)
    with database.write() as session:
        if (row := _delivery(session, project, pipeline.key, pipeline.key)).outcome:
            return _receipt(row, True, row.outcome)
        repositories.lock(session, project)
        if not (check := next((each for each in session.scalars(current) if each.event.pull), None)):
            return _store(session, row, DeliveryState.SKIPPED, "No check of a merge request belongs in it.")
        checks.set_status(session, check)
        return _store(session, row, DeliveryState.DONE, f"It gets the status of check {check.id}.")


def _delivery(session: Session, project: str, key: str, summary: str) -> DeliveryRow:
    """It is made if there is none, and then has no outcome yet. Copies that come together take turns."""
    named = {"target": project, "kind": DeliveryKind.EVENT, "key": key}
    insert_missing(session, DeliveryRow, [{**named, "summary": summary}])
    return session.scalars(select(DeliveryRow).filter_by(**named)).one()


def _store(session: Session, row: DeliveryRow, state: DeliveryState, outcome: str) -> Receipt:
    row.state, row.outcome = state, outcome
    return _receipt(row, False, outcome)


def _receipt(row: DeliveryRow, is_repeat: bool, message: str) -> Receipt:
    return Receipt(delivery=row.id, check=row.check_id, is_repeat=is_repeat, message=message)


def _again(session: Session, row: DeliveryRow) -> Receipt:
    check = checks.lock(session, row.check_id) if row.check_id else None
    if check and check.is_current and row.state is DeliveryState.FAILED and check.state not in OPEN:
        _restart(session, row, check)
        return _receipt(row, True, f"It failed before. Check {check.id} is queued again.")
    if check:
        _follow(session, check)
    return _receipt(row, True, "It was delivered before, and makes no second run.")


def _restart(session: Session, row: DeliveryRow, check: CheckRow) -> None:
    checks.queue(session, check)
    row.state = DeliveryState.QUEUED if check.state is CheckState.QUEUED else DeliveryState.DONE
    row.outcome = f"Check {check.id}: {check.description}"


def _follow(session: Session, check: CheckRow) -> None:
    """A force-push can bring a branch or a tag back to a commit that was checked, with an equal payload."""
    if not check.event.pull and check.state is not CheckState.QUEUED:
        checks.fetch(session, check)


def _is_stale(event: Event, known: Sequence[CheckRow]) -> bool:
    """A forge's clock is coarse, so a tie goes by which push followed which."""
    if not (now := event.changed_at):
        return False
    seen = [(row.event.changed_at, row.event) for row in known if row.event.changed_at]
    return any(
        then > now or (then == now and other.before == event.commit and event.before != other.commit)
        for then, other in seen
    )


def _from_last_check(session: Session, project: str, event: Event) -> Event:
    """A push that began at a commit with no check follows one that was missed, and so answers for both."""
    if event.kind is not EventKind.PUSH or not event.before:
        return event
    latest = (
        select(CheckRow).filter_by(project=project, line=event.line).order_by(CheckRow.id.desc()).limit(1)
    )
    if session.scalar(latest.filter_by(commit=event.before)):
        return event
    if own := session.scalar(latest.filter_by(commit=event.commit, is_current=True)):
        return event.model_copy(update={"before": own.event.before or event.before})
    last = session.scalar(latest)
    return event.model_copy(update={"before": last.commit}) if last else event


def _check(session: Session, project: str, event: Event, known: Sequence[CheckRow]) -> CheckRow:
    """The one of this commit and base, which is made or brought back if need be."""
    of_commit = [row for row in known if row.commit == event.commit]
    check = next((row for row in of_commit if _base(row.event) == _base(event)), None)
    if check is None:
        for row in () if event.pull else of_commit:
            row.is_current = False
        approver = next(filter(None, (row.approved_by for row in of_commit)), None)
        check = CheckRow(
            project=project, line=event.line, commit=event.commit, event=event, approved_by=approver
        )
        checks.queue(session, check)
        return check
    was_current, check.is_current = check.is_current, True
    check.event = event.model_copy(update={"before": event.before or check.event.before})
    if check.state not in OPEN and (check.state is CheckState.CANCELLED or not was_current):
        checks.queue(session, check)
    else:
        _follow(session, check)
    return check


def _base(event: Event) -> str | None:
    return event.base_branch or event.before


def _retire(session: Session, rows: Sequence[CheckRow], why: str) -> None:
    for row in rows:
        if row.is_current:
            checks.retire(session, row, why)


def retry(database: Database, token: TokenInfo, delivery_id: int) -> Delivery:
    """Sends one that goes out again. For one that came in, judges its commit again."""
    with database.write() as session:
        row = deliveries.find(session, token, delivery_id)
        if row.kind is not DeliveryKind.EVENT:
            deliveries.send_again(session, row)
        elif not (check := checks.lock(session, row.check_id) if row.check_id else None):
            raise ConflictError(f"delivery {row.id} has no check to run again. {row.outcome}")
        else:
            checks.require_repeatable(check)
            _restart(session, row, check)
        session.flush()
        return deliveries.info(row)
