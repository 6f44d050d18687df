"""Queues what one machine can add to the matrix, and nothing that it already has."""

from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager

from fp8matrix.core.archs import in_order
from fp8matrix.core.protocol import Offer, OfferedTarget
from fp8matrix.core.results import Depth, Evidence, Verdict
from fp8matrix.service.schemas import UNFINISHED, RunRequest, RunStatus, State
from fp8matrix.service.store import jobs, runs, versions
from fp8matrix.service.store.database import Database
from fp8matrix.service.store.tables import JobRow, RunRow, VersionRow


@dataclass
class Plan:
    queued: list[RunStatus] = field(default_factory=list)
    awaited: set[int] = field(default_factory=set)  # The new runs, and those left from an earlier start.
    unservable: dict[str, list[str]] = field(default_factory=dict)  # Architectures, by target.


def queue(database: Database, offer: Offer, submitted_by: str) -> Plan:
    plan = Plan()

    def strongest_first(arch: str) -> int:
        return -offer.archs[arch].strength if arch in offer.archs else 1

    with database.write() as session:
        _cancel_stranded(session, offer, submitted_by)
        for target in sorted(
            offer.targets, key=lambda target: min(map(strongest_first, _archs(target, offer)))
        ):
            version = versions.record(session, target)
            missing = []
            for arch in sorted(_archs(target, offer), key=strongest_first):
                if arch not in offer.archs:
                    plan.unservable.setdefault(target.name, []).append(arch)
                elif job := _sufficient_job(session, version, arch, offer.archs[arch]):
                    plan.awaited |= {job.run_id} if job.state in UNFINISHED else set()
                else:
                    missing.append(arch)
            if missing:
                run = runs.queue(
                    session, version, RunRequest(target=target.name, archs=missing), submitted_by
                )
                plan.queued.append(run)
                plan.awaited.add(run.id)
    return plan


def _archs(target: OfferedTarget, offer: Offer) -> list[str]:
    own = (gpu.arch for gpu in offer.gpus if gpu.arch in offer.archs and target.runs_on(gpu.arch))
    return in_order([*target.archs, *own])


def _sufficient_job(session: Session, version: VersionRow, arch: str, evidence: Evidence) -> JobRow | None:
    """A job over the whole target that gave, or will give, what this machine could."""
    query = select(JobRow).join(RunRow).options(contains_eager(JobRow.run)).order_by(JobRow.id.desc())
    for job in session.scalars(query.where(RunRow.version_id == version.id, JobRow.arch == arch)).all():
        asked = job.run.request
        if asked.ops or asked.suites or asked.depth is Depth.QUICK:
            continue
        if job.state in UNFINISHED and asked.min_evidence.strength <= evidence.strength:
            return job
        is_whole = job.state is State.DONE and job.verdicts and Verdict.ERROR not in job.verdicts
        if is_whole and job.evidence and job.evidence.strength >= evidence.strength:
            return job
    return None


def _cancel_stranded(session: Session, offer: Offer, submitted_by: str) -> None:
    """Ends this machine's earlier jobs that it can no longer run, such as those of an older version."""
    offered = {(target.name, target.version) for target in offer.targets}
    left = select(JobRow.id).filter_by(state=State.QUEUED).join(RunRow).filter_by(submitted_by=submitted_by)
    for job_id in session.scalars(left.order_by(JobRow.id)).all():
        job = jobs.lock(session, job_id)
        asked = job.run.request
        is_servable = (asked.target, asked.version) in offered and job.arch in offer.archs
        if job.state is State.QUEUED and not is_servable:
            job.notes = [
                *job.notes,
                f"{offer.name} can no longer run {asked.target} {asked.version} on {job.arch}.",
            ]
            jobs.end(session, job, State.CANCELLED)
