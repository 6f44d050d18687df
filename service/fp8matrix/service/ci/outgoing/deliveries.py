"""Deliveries: the forges' events that came in, and the statuses, comments and webhooks that go out."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import ColumnElement, func, select, true, update
from sqlalchemy.orm import Session

from fp8matrix.service.ci.errors import TryLaterError
from fp8matrix.service.ci.repository import repositories
from fp8matrix.service.common import access, clock
from fp8matrix.service.common.check_schemas import Delivery, DeliveryKind, DeliveryList, DeliveryState
from fp8matrix.service.common.schemas import Scope, TokenInfo
from fp8matrix.service.db import work
from fp8matrix.service.db.ci_tables import DeliveryRow, HookRow, RepositoryRow, Task
from fp8matrix.service.db.database import ROW_LOCK, Database, Topic, announce
from fp8matrix.service.db.slices import page
from fp8matrix.service.errors import ConflictError, NotFoundError

DELIVERED = "Delivered."


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Parcel:
    kind: DeliveryKind
    key: str
    payload: str
    to: repositories.Repository | Endpoint


def latest(
    database: Database,
    token: TokenInfo,
    target: str | None = None,
    state: DeliveryState | None = None,
    limit: int = 50,
    before: int | None = None,
) -> DeliveryList:
    query = select(DeliveryRow).where(_allowed(token))
    if target:
        query = query.filter_by(target=target.lower())
    if state:
        query = query.filter_by(state=state)
    with database.read() as session:
        rows, next_before = page(session, query, limit, before)
        return DeliveryList(deliveries=list(map(info, rows)), next_before=next_before)


def find(session: Session, token: TokenInfo, delivery_id: int) -> DeliveryRow:
    if row := session.scalar(select(DeliveryRow).filter_by(id=delivery_id).where(_allowed(token))):
        return row
    raise NotFoundError(f"there is no delivery {delivery_id}. `fp8matrix project deliveries` lists them.")


def _allowed(token: TokenInfo) -> ColumnElement[bool]:
    access.require(token, Scope.ADMIN)
    return true() if token.projects is None else DeliveryRow.target.in_(token.projects)


def info(row: DeliveryRow) -> Delivery:
    shared = {name: getattr(row, name) for name in Delivery.model_fields.keys() - {"check"}}
    return Delivery(check=row.check_id, **shared)


def newest(session: Session, subjects: Collection[str]) -> dict[str, DeliveryRow]:
    """By subject, the one that counts."""
    ids = select(func.max(DeliveryRow.id)).where(DeliveryRow.subject.in_(subjects))
    rows = session.scalars(select(DeliveryRow).where(DeliveryRow.id.in_(ids.group_by(DeliveryRow.subject))))
    return {row.subject: row for row in rows}


def is_refused(row: DeliveryRow) -> bool:
    """Whether its last try failed, even if more tries follow: a token that lacks a right gets those too."""
    is_unsent = row.state in (DeliveryState.QUEUED, DeliveryState.FAILED)
    return is_unsent and bool(row.outcome) and not row.outcome.startswith(DELIVERED)


def send(session: Session, row: DeliveryRow, delay_s: float = 0) -> None:
    session.add(row)
    session.flush()
    peer = f"hook {row.hook_id}" if row.kind is DeliveryKind.WEBHOOK else f"forge {row.target}"
    work.add(session, Task.SEND, row.id, row.subject, peer, delay_s)


def send_again(session: Session, row: DeliveryRow) -> None:
    if newer := _newer(session, row):
        raise ConflictError(f"delivery {newer} has replaced delivery {row.id}. Retry that one.")
    if row.state is DeliveryState.QUEUED:
        raise ConflictError(f"delivery {row.id} is still being tried. Wait until it is done or has failed.")
    row.state = DeliveryState.QUEUED
    send(session, row)


def _newer(session: Session, row: DeliveryRow) -> int | None:
    later = select(DeliveryRow.id).filter_by(subject=row.subject).where(DeliveryRow.id > row.id)
    return session.scalar(later.order_by(DeliveryRow.id.desc()).limit(1))


def _receiver(session: Session, row: DeliveryRow) -> RepositoryRow | HookRow | None:
    if row.kind is DeliveryKind.WEBHOOK:
        return session.get(HookRow, row.hook_id) if row.hook_id else None
    return session.get(RepositoryRow, row.target)


def begin_try(database: Database, delivery_id: int) -> Parcel | None:
    """Counts a try and returns what to send, unless the delivery has ended or a newer one replaces it."""
    with database.write() as session:
        row = session.get(DeliveryRow, delivery_id, with_for_update=ROW_LOCK)
        if not row or row.state is not DeliveryState.QUEUED:
            return None
        newer, receiver = _newer(session, row), _receiver(session, row)
        if newer or not receiver:
            row.state = DeliveryState.SKIPPED
            row.outcome = f"Delivery {newer} replaced it." if newer else "Its receiver was removed."
            return None
        if receiver.quiet_until and receiver.quiet_until > clock.now():
            raise TryLaterError("The receiver has asked for a pause.")
        row.tries, row.unanswered = row.tries + 1, row.unanswered + 1
        if isinstance(receiver, HookRow):
            return Parcel(row.kind, row.key, row.payload, Endpoint(receiver.url, receiver.secret))
        return Parcel(row.kind, row.key, row.payload, repositories.whole(receiver))


def end_try(
    database: Database,
    delivery_id: int,
    state: DeliveryState,
    outcome: str,
    is_settled: bool = True,
    pause_s: float = 0,
) -> None:
    """Records how a try went. `is_settled` is false if the receiver may yet act on it, as after a timeout."""
    with database.write() as session:
        if not (row := session.get(DeliveryRow, delivery_id)):
            return
        announce(session, Topic.RUNS)  # A check's page shows what the forge answered.
        if pause_s and (receiver := _receiver(session, row)):
            receiver.quiet_until = clock.now() + timedelta(seconds=pause_s)
            session.flush()
        row.state, row.outcome, row.unanswered = state, outcome, max(0, row.unanswered - is_settled)
        if state is DeliveryState.DONE and _settle_earlier(session, row):
            row.state = DeliveryState.QUEUED
            row.outcome += " It will be repeated, in case an earlier one that got no answer lands after it."
            send(session, row, clock.LEASE.total_seconds())


def _settle_earlier(session: Session, row: DeliveryRow) -> bool:
    earlier = update(DeliveryRow).filter_by(subject=row.subject).where(DeliveryRow.id < row.id)
    settled = earlier.where(DeliveryRow.unanswered > 0).values(unanswered=0).returning(DeliveryRow.id)
    return bool(session.scalars(settled).all())


def give_up(database: Database, delivery_id: int, why: str) -> None:
    with database.write() as session:
        if (row := session.get(DeliveryRow, delivery_id)) and row.state is DeliveryState.QUEUED:
            row.state, row.outcome = DeliveryState.FAILED, why
