"""Judges a check once its runs have ended."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from fp8matrix.core.cells import counted, listed
from fp8matrix.core.results import Evidence
from fp8matrix.service.ci.schemas import CheckState, Diff, Outcome
from fp8matrix.service.routing import meets
from fp8matrix.service.schemas import State
from fp8matrix.service.store import check_runs, checks, diffs, hooks
from fp8matrix.service.store.ci_tables import CheckRow
from fp8matrix.service.store.database import Database
from fp8matrix.service.store.tables import RunRow


@dataclass(frozen=True)
class _Verdict:
    state: CheckState
    description: str
    diff: Diff | None = None
    notes: list[str] = field(default_factory=list)


def waiting_for(database: Database, run_id: int) -> list[int]:
    with database.read() as session:
        return checks.waiting_for(session, run_id)


def judge(database: Database, check_id: int) -> None:
    """It may be called at any time, and does nothing unless the check is ripe."""
    with database.read() as session:  # Comparing takes a while, which no writer should wait for.
        check = session.get(CheckRow, check_id)
        if not check or not check_runs.is_ripe(check):
            return
        judged = check.run_id, check.base_run_id
        verdict = None if _is_uneven(check) else _verdict(session, check)
    with database.write() as session:
        check = checks.lock(session, check_id)
        if not check or check.state is not CheckState.RUNNING or (check.run_id, check.base_run_id) != judged:
            return
        if verdict:
            check.notes = [*check.notes, *verdict.notes]
            checks.move(session, check, verdict.state, verdict.description, verdict.diff)
            if verdict.diff and verdict.diff.base and verdict.state is CheckState.FAILURE:
                hooks.tell_regression(session, verdict.diff, checks.info(check))
            return
        _even_out(session, check)
    judge(database, check_id)  # The new runs may have been reused, or have ended already.


def _shortfall(check: CheckRow, run: RunRow, other: RunRow) -> dict[str, Evidence]:
    """Where the other run had stronger evidence, as when a GPU came or went between the two."""
    theirs = {job.arch: job.evidence for job in other.jobs if job.state is State.DONE and job.evidence}
    return {
        job.arch: theirs[job.arch]
        for job in run.jobs
        if job.state is State.DONE
        and job.arch in theirs
        and not meets(job.evidence, theirs[job.arch])
        and not (run is check.run and job.arch in check.gate.evidence)
    }


def _is_uneven(check: CheckRow) -> bool:
    """A fault that only one side could have shown would be missed, or blamed on the commit."""
    head, base = check.run, check.base_run
    return bool(head and base and (_shortfall(check, head, base) or _shortfall(check, base, head)))


def _even_out(session: Session, check: CheckRow) -> None:
    def again(run: RunRow, other: RunRow) -> RunRow:
        if not (raised := _shortfall(check, run, other)):
            return run
        minimums = {job.arch: job.min_evidence for job in run.jobs} | raised
        return check_runs.shared_run(session, run.version, run.request, minimums)

    assert check.run and check.base_run
    check.base_run, check.run = again(check.base_run, check.run), again(check.run, check.base_run)
    check_runs.say_running(session, check)


def _verdict(session: Session, check: CheckRow) -> _Verdict:
    head, base = check.run, check.base_run
    if not head:
        return _Verdict(CheckState.ERROR, "Could not tell: its run was deleted. Retry the delivery.")
    if rejection := _rejection(head):
        return _Verdict(CheckState.FAILURE, check_runs.unusable(rejection))
    doubts, notes = list(_undone(head, "")), []
    if problem := check.base_problem or (base and _rejection(base)):
        base, notes = None, [f"The base's manifest cannot be used: {problem}"]
    elif base and base is not head:
        doubts += _undone(base, "the base on ")
    diff = diffs.of_runs(session, base, head, doubts, check.gate.evidence)
    if problem and diff.outcome is Outcome.FAILURE:
        faults = counted(sum(change.fails for change in diff.changes), "fault")
        said = f"Could not tell: the base's manifest cannot be used, so {faults} may have been there already."
        return _Verdict(CheckState.ERROR, said, None, [*notes, *(each.title for each in diff.findings)])
    description = diff.summary
    if reused := [job for job in head.jobs if job.reused]:
        sources = listed(str(job.reused.run_id) for job in reused if job.reused)
        archs = listed(job.arch for job in reused)
        notes.append(f"The bundle and the toolchain are unchanged, so {archs} did not run again.")
        description += f" Reused from run {sources}{'' if len(reused) == len(head.jobs) else f' on {archs}'}."
    return _Verdict(CheckState(diff.outcome), description, diff, notes)


def _rejection(run: RunRow) -> str | None:
    return next(filter(None, (job.rejection for job in run.jobs)), None)


def _undone(run: RunRow, whose: str) -> Iterator[str]:
    for job in run.jobs:
        if job.state is not State.DONE or not job.verdicts:
            yield f"{whose}{job.arch} did not run. {' '.join(job.notes[-1:])}".strip()
