"""Judges a check once its runs have ended."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from fp8matrix.core.changes.diff import ChangeKind
from fp8matrix.core.report.findings import Kind
from fp8matrix.core.results.cells import counted, listed
from fp8matrix.core.results.result import Evidence
from fp8matrix.service.ci.checks import check_runs, checks, diffs, hooks, reading
from fp8matrix.service.common.check_schemas import OPEN, CheckState, Diff, Outcome
from fp8matrix.service.common.routing import meets
from fp8matrix.service.common.schemas import State
from fp8matrix.service.db.ci_tables import CheckRow
from fp8matrix.service.db.database import Database
from fp8matrix.service.db.tables import RunRow

# What another compiler or GPU can bring about, and what only the sources can.
_OF_EQUIPMENT = (ChangeKind.REGRESSED, ChangeKind.DIALECT_CHANGED, ChangeKind.NEWLY_UNTESTED)
_OF_SOURCES = (Kind.SPELLING, Kind.MANGLING, Kind.WRONG_MODULE)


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
        is_uneven = _is_uneven(check)
        verdict = None if is_uneven else _verdict(session, check)
    with database.write() as session:
        check = checks.lock(session, check_id)
        if not check or check.state is not CheckState.RUNNING or (check.run_id, check.base_run_id) != judged:
            return
        if verdict:
            check.notes = [*check.notes, *verdict.notes]
            checks.move(session, check, verdict.state, verdict.description, verdict.diff)
            if verdict.diff and verdict.diff.base and verdict.state is CheckState.FAILURE:
                hooks.tell_regression(session, verdict.diff, reading.info(check))
            return
        head, base = check.run, check.base_run
        assert head and base
        check.base_run = _again(session, base, _shortfall(check, base, head), afresh=not is_uneven)
        check.run = _again(session, head, _shortfall(check, head, base))
        check_runs.say_running(session, check)
    judge(database, check_id)  # The new runs may have been reused, or have ended already.


def reasons(session: Session, check: CheckRow) -> Diff | None:
    """The comparison behind its verdict, unless results have since come or gone that make it another."""
    verdict = None if check.state in (*OPEN, CheckState.CANCELLED) else _verdict(session, check)
    is_same = verdict and (verdict.state, verdict.description) == (check.state, check.description)
    return verdict.diff if verdict and is_same else None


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


def _again(session: Session, run: RunRow, raised: Mapping[str, Evidence], afresh: bool = False) -> RunRow:
    if not raised and not afresh:
        return run
    minimums = {job.arch: job.min_evidence for job in run.jobs} | dict(raised)
    request = run.request.model_copy(update={"reuse": False}) if afresh else run.request
    return check_runs.shared_run(session, run.version, request, minimums)


def _other_equipment(base: RunRow, head: RunRow, diff: Diff) -> tuple[str, str] | None:
    """A difference between the two runs' workers, if each change that fails could come from one."""
    if any(finding.kind in _OF_SOURCES for finding in diff.findings):
        return None
    before = {job.arch: job for job in base.jobs}
    on = {job.arch: diffs.unlike(before[job.arch], job) for job in head.jobs if job.arch in before}
    excuses = [
        on.get(each.arch) if each.kind in _OF_EQUIPMENT else None for each in diff.changes if each.fails
    ]
    return excuses[0] if excuses and all(excuses) else None


def _verdict(session: Session, check: CheckRow) -> _Verdict | None:
    """None: the base must run afresh first."""
    head, base = check.run, check.base_run
    if not head:
        return _Verdict(CheckState.ERROR, "Could not tell: its run was deleted. Re-run the check.")
    if rejection := _rejection(head):
        return _Verdict(*check_runs.unusable(rejection, rejection == (base and _rejection(base))))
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
    if base and (pair := _other_equipment(base, head, diff)):
        if base.request.reuse:
            return None
        said = f"Could not tell: the base ran with {pair[0]}, and this commit with {pair[1]}. {diff.summary}"
        return _Verdict(CheckState.ERROR, said, diff, ["Re-running the check runs the base again."])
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
