"""Gives a check its runs, and lets the matrix follow the default branch."""

import re
from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from fp8matrix.core.results.archs import CPU, in_order
from fp8matrix.core.results.result import Evidence, strongest
from fp8matrix.service.ci.checks import checks
from fp8matrix.service.ci.checks.snapshot import Bundles, Placement, Snapshot
from fp8matrix.service.ci.repository import repositories
from fp8matrix.service.common.check_schemas import CheckState, DeliveryState, Event, EventKind
from fp8matrix.service.common.routing import meets
from fp8matrix.service.common.schemas import UNFINISHED, RunRequest, State
from fp8matrix.service.db import work
from fp8matrix.service.db.ci_tables import CheckRow, RepositoryRow
from fp8matrix.service.db.database import Database
from fp8matrix.service.db.tables import JobRow, RevisionRow, RunRow, VersionRow
from fp8matrix.service.projects import bundles, targets
from fp8matrix.service.queue import submissions, workers

_LIKE_A_COMMIT = re.compile("[0-9a-f]{40}")


def to_fetch(database: Database, check_id: int) -> tuple[repositories.Repository, Event] | None:
    with database.read() as session:
        check = session.get(CheckRow, check_id)
        if not check or (check.event.pull and check.state is not CheckState.QUEUED):
            return None
        return repositories.whole(session.get_one(RepositoryRow, check.project)), check.event


def start(database: Database, check_id: int, snapshot: Snapshot, afresh: bool) -> None:
    """A check that has started before only has its commit placed again."""
    placement, to_compare = snapshot.placement, snapshot.to_compare
    with database.write() as session:
        if not (check := checks.lock(session, check_id)):
            return
        is_due = check.state is CheckState.QUEUED
        if isinstance(to_compare, Bundles):
            # In one order, as each version is locked.
            packed = {each.digest: each for each in (to_compare.head, to_compare.base.bundle) if each}
            stored = {key: bundles.store(session, check.project, packed[key]) for key in sorted(packed)}
            head, base = (
                stored[to_compare.head.digest],
                stored[to_compare.base.bundle.digest] if to_compare.base.bundle else None,
            )
            if is_due:
                _queue_runs(session, check, to_compare, head, base, afresh)
            _place(session, check.event, placement, head)
        elif is_due:
            checks.move(session, check, *unusable(to_compare, snapshot.is_inherited))
        if is_due:
            outcome = f"Check {check.id}: {f'run {check.run.id}.' if check.run else check.description}"
            checks.note_events(session, check, DeliveryState.DONE, outcome)
        is_newest = check.event.kind is EventKind.PUSH and placement.is_tip and not placement.is_default
    if is_newest:  # In a transaction of its own, since runs are locked before versions.
        _cancel_older(database, check_id)


def unusable(problem: str, is_inherited: bool) -> tuple[CheckState, str]:
    if is_inherited:
        return CheckState.ERROR, f"Could not tell: as in the base, {problem}"
    return CheckState.FAILURE, f"The kernel set cannot be used: {problem}"


def note_try(database: Database, check_id: int, problem: str) -> None:
    with database.write() as session:
        if (check := checks.lock(session, check_id)) and check.state is CheckState.QUEUED:
            checks.note_events(session, check, DeliveryState.QUEUED, problem)


def is_ripe(check: CheckRow) -> bool:
    """Whether all that it lacks is its verdict."""
    is_waiting = any(run and not run.finished_at for run in (check.run, check.base_run))
    return check.state is CheckState.RUNNING and not is_waiting


def give_up(database: Database, check_id: int, why: str) -> None:
    """One that waits for its runs is left to them."""
    with database.write() as session:
        check = checks.lock(session, check_id)
        if check and (check.state is CheckState.QUEUED or is_ripe(check)):
            checks.move(session, check, CheckState.ERROR, f"Could not tell: {why}")
            checks.note_events(session, check, DeliveryState.FAILED, check.description)


def _cancel_older(database: Database, check_id: int) -> None:
    with database.write() as session:
        if check := checks.lock(session, check_id):
            running = select(CheckRow).filter_by(
                project=check.project, line=check.line, state=CheckState.RUNNING
            )
            for other in session.scalars(running.where(CheckRow.commit != check.commit)).all():
                checks.retire(session, other, f"The branch has moved on to {check.commit[:7]}.")


def _queue_runs(
    session: Session,
    check: CheckRow,
    to_compare: Bundles,
    head: VersionRow,
    base: VersionRow | None,
    afresh: bool,
) -> None:
    check.gate, check.manifest_diff = to_compare.gate, to_compare.manifest_diff
    check.base_commit, check.base_problem = to_compare.base.commit, to_compare.base.problem
    check.notes = [*check.notes, *to_compare.notes]
    # A base that was checked during an outage has little to show, so the matrix's version counts too.
    earlier = set(filter(None, (base, targets.hold(session, check.project).version)))
    had = _evidence_had(session, earlier) | to_compare.gate.evidence
    declared = {CPU, *(arch for version in earlier for arch in version.archs)}
    gpus = [arch for arch, evidence in had.items() if evidence is Evidence.NATIVE and arch not in declared]
    fleet = workers.fleet(session).values()

    def run(version: VersionRow, commit: str | None) -> RunRow:
        is_native = version.contents and version.contents.native
        archs = in_order([*submissions.default_archs(version, fleet), *(gpus if is_native else ())])
        least = {
            arch: strongest((to_compare.gate.min_evidence, had.get(arch))) for arch in archs
        } | to_compare.gate.evidence
        minimums = {arch: evidence for arch, evidence in least.items() if evidence and arch in archs}
        request = to_compare.gate.request(version.target, archs, commit)
        is_afresh = afresh and version is head
        return shared_run(session, version, request.model_copy(update={"reuse": not is_afresh}), minimums)

    base_run = run(base, check.base_commit) if base and base is not head else None
    check.run = run(head, check.commit)
    check.base_run = check.run if base is head else base_run
    if base and check.base_commit:
        _name_if_free(session, base, check.base_commit)
    check.state = CheckState.RUNNING
    say_running(session, check)


def say_running(session: Session, check: CheckRow) -> None:
    """Unless its verdict is only a moment away."""
    unfinished = (run for run in (check.run, check.base_run) if run and not run.finished_at)
    if archs := in_order(job.arch for run in unfinished for job in run.jobs if job.state in UNFINISHED):
        checks.move(session, check, CheckState.RUNNING, f"Waiting for results on {', '.join(archs)}.")


def _evidence_had(session: Session, versions: set[VersionRow]) -> dict[str, Evidence]:
    """By architecture, the best that they have, or that a check has asked of them."""
    jobs = select(JobRow.arch).join(RunRow).where(JobRow.version_id.in_([each.id for each in versions]))
    given = jobs.add_columns(JobRow.evidence).where(JobRow.results.is_not(None))
    asked = jobs.add_columns(JobRow.min_evidence).where(RunRow.submitted_by == work.SUBMITTER)
    pairs = [
        (arch, level)
        for query in (given, asked)
        for arch, level in session.execute(query.distinct())
        if level
    ]
    return dict(sorted(pairs, key=lambda pair: pair[1].strength))


def shared_run(
    session: Session, version: VersionRow, request: RunRequest, minimums: Mapping[str, Evidence]
) -> RunRow:
    """Another check's, if one is at the same work: a push and its pull request come together."""
    unfinished = select(RunRow).filter_by(
        version_id=version.id, finished_at=None, submitted_by=work.SUBMITTER
    )
    for run in session.scalars(unfinished.options(selectinload(RunRow.jobs))).all():
        is_same = (run.request.inputs, run.request.archs) == (request.inputs, request.archs)
        is_fresh_enough = request.reuse or not run.request.reuse
        if is_same and is_fresh_enough and all(_will_do(job, minimums.get(job.arch)) for job in run.jobs):
            return run
    return submissions.queue(session, version, request, work.SUBMITTER, minimums)


def _will_do(job: JobRow, least: Evidence | None) -> bool:
    if job.state is State.DONE:
        return meets(job.evidence, least)
    return job.state in UNFINISHED and job.min_evidence is (least or Evidence.COMPILED)


def _place(session: Session, event: Event, placement: Placement, head: VersionRow) -> None:
    if placement.is_default:
        revision = bundles.name(session, head, event.commit, position=placement.position)
        if placement.is_tip:
            targets.publish(session, revision, placement.as_of)
        return
    _name_if_free(session, head, event.commit)
    if event.kind is EventKind.TAG and placement.is_tip and not _LIKE_A_COMMIT.fullmatch(event.ref):
        bundles.name(session, head, event.ref, is_tag=True)


def _name_if_free(session: Session, version: VersionRow, commit: str) -> None:
    """Moving a name could change what the matrix shows."""
    targets.lock(session, version.target)
    if not session.scalar(select(RevisionRow.id).filter_by(target=version.target, name=commit)):
        bundles.name(session, version, commit)
