"""Workers: who has joined, what each can do, and who is alive."""

from sqlalchemy import ColumnElement, and_, delete, func, insert, select, update
from sqlalchemy.orm import Session

from fp8matrix.core.protocol import Offer, Welcome
from fp8matrix.core.results import Evidence
from fp8matrix.service import clock
from fp8matrix.service.errors import ConflictError, ForbiddenError
from fp8matrix.service.schemas import State, TokenInfo
from fp8matrix.service.store import versions
from fp8matrix.service.store.database import ROW_LOCK, Database
from fp8matrix.service.store.tables import AbilityRow, JobRow, VersionRow, WorkerRow


def join(database: Database, token: TokenInfo, offer: Offer) -> Welcome:
    with database.write() as session:
        worker = WorkerRow(token_id=token.id, name=offer.name, offer=offer, seen_at=clock.now())
        session.add(worker)
        session.flush()
        recorded = versions.record(session, offer.targets)
        abilities = [
            {"worker_id": worker.id, "version_id": recorded[target.name].id, "arch": arch, "evidence": best}
            for target in offer.targets
            for arch, best in target.evidence.items()
        ]
        if abilities:
            session.execute(insert(AbilityRow), abilities)
        return Welcome(worker=worker.id, heartbeat_s=clock.HEARTBEAT.total_seconds())


def check_in(session: Session, token: TokenInfo, worker_id: int) -> WorkerRow:
    """Locks the caller's worker, and notes that it is alive."""
    worker = session.get(WorkerRow, worker_id, with_for_update=ROW_LOCK)
    if worker is None or worker.token_id != token.id:
        raise ForbiddenError(f"worker {worker_id} did not join with token `{token.name}`.")
    if worker.left_at:
        raise ConflictError(f"worker {worker_id} has left. Join again.")
    worker.seen_at = clock.now()
    return worker


def leave(database: Database, token: TokenInfo, worker_id: int) -> None:
    with database.write() as session:
        _retire(session, check_in(session, token, worker_id))


def retire_all(session: Session, token_id: int) -> None:
    joined = select(WorkerRow).filter_by(token_id=token_id, left_at=None).order_by(WorkerRow.id)
    for worker in session.scalars(joined.with_for_update(**ROW_LOCK)).all():
        _retire(session, worker)


def is_alive() -> ColumnElement[bool]:
    """Joins abilities to the workers that were heard from lately."""
    return and_(WorkerRow.id == AbilityRow.worker_id, WorkerRow.seen_at > clock.now() - clock.LEASE)


def best_evidence(session: Session, version_id: int) -> dict[str, Evidence]:
    """For each architecture, the best that a live worker can give."""
    best = select(AbilityRow.arch, func.max(AbilityRow.evidence)).filter_by(version_id=version_id)
    return {
        row[0]: row[1] for row in session.execute(best.join(WorkerRow, is_alive()).group_by(AbilityRow.arch))
    }


def default_archs(session: Session, version: VersionRow) -> list[str]:
    """Those of the live workers, so that a run does not wait for a GPU that left long ago."""
    able = select(AbilityRow.worker_id).filter_by(version_id=version.id).join(WorkerRow, is_alive())
    offers = session.scalars(select(WorkerRow.offer).where(WorkerRow.id.in_(able)))
    live = [arch for offer in offers for arch in offer.target(version.target).archs]
    return live or version.announced.archs


def live_versions(session: Session, target: str) -> list[VersionRow]:
    offered = select(AbilityRow.version_id).join(WorkerRow, is_alive())
    return list(
        session.scalars(select(VersionRow).filter_by(target=target).where(VersionRow.id.in_(offered)))
    )


def _retire(session: Session, worker: WorkerRow) -> None:
    worker.left_at = clock.now()
    session.execute(delete(AbilityRow).filter_by(worker_id=worker.id))
    held = update(JobRow).filter_by(worker_id=worker.id, state=State.RUNNING)
    session.execute(held.values(state=State.QUEUED, worker_id=None, evidence=None, lease_ends_at=None))
