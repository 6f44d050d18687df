"""Reads two versions for a comparison."""

import io
import tarfile
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from fp8matrix.core.manifest.model import FILE_NAME
from fp8matrix.core.results.cells import CellId, cell_id
from fp8matrix.core.results.result import Evidence, Result
from fp8matrix.core.results.runs import Environment
from fp8matrix.service.ci.checks.comparison import Side, difference, text_diff
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.cache import Cache
from fp8matrix.service.common.check_schemas import Diff
from fp8matrix.service.common.filters import printable
from fp8matrix.service.common.schemas import State
from fp8matrix.service.db.database import Database
from fp8matrix.service.db.tables import ColumnRow, JobRow, RunRow, VersionRow
from fp8matrix.service.matrix import lineage, matrix, results, shown
from fp8matrix.service.projects import bundles, versions

_JOBS_CONSIDERED = 500
_REPEATS_CONSIDERED = 20

_last: Cache[Diff] = Cache(1, lambda _: 1)


def between(database: Database, viewer: Viewer, target: str, base: str, head: str) -> Diff:
    """Each of `base` and `head` is a version, a commit or a tag. An empty one is what the matrix shows."""
    with database.read() as session:
        old, new = (versions.shown(session, viewer, target, printable(name)) for name in (base, head))
        diff = difference(of_version(session, old), of_version(session, new))
        old_label, new_label = (
            lineage.label(session, shown.one(session, viewer, target, name)) for name in (base, head)
        )
        diff.labels = old_label, new_label
        if old is not new:
            diff.manifest_diff = text_diff(FILE_NAME, _manifest(session, old), _manifest(session, new))
        return diff


def of_version(session: Session, version: VersionRow) -> Side:
    reported = (
        select(JobRow.arch, RunRow.request)
        .where(JobRow.version_id == version.id, JobRow.results.is_not(None))
        .join(RunRow)
        .order_by(JobRow.id.desc())
        .limit(_JOBS_CONSIDERED)
    )
    whole = {arch for arch, asked in session.execute(reported) if not asked.ops and not asked.suites}
    columns = matrix.column_rows(session, version)
    cells = (cell for column in columns for cell in matrix.resolved(session, column).values())
    return _side(
        version,
        {cell_id(cell.result): (cell.result, cell.origin.environment) for cell in cells},
        {CellId(version.target, op, each.arch): why for each in columns for op, why in each.gaps.items()},
        whole,
    )


def _side(
    version: VersionRow,
    cells: Mapping[CellId, tuple[Result, Environment]],
    gaps: Mapping[CellId, str],
    whole: Collection[str],
) -> Side:
    declared, native = (version.contents.archs, version.contents.native) if version.contents else ((), True)
    return Side(version.target, version.name, cells, gaps, whole, declared, native)


def of_runs(
    session: Session, base: RunRow | None, head: RunRow, doubts: Sequence[str], lowered: Collection[str]
) -> Diff:
    """Of two runs that have ended. The last is kept: commits that leave the bundle alone come in series."""

    def make() -> Diff:
        after = _of_run(session, head)
        before = None if base is None else after if base is head else _of_run(session, base)
        return difference(before, after, doubts, lowered)

    key = _fingerprint(session, base), _fingerprint(session, head), tuple(doubts), tuple(lowered)
    return _last.get(key, make)


def _fingerprint(session: Session, run: RunRow | None) -> Hashable:
    """All that `_of_run` reads and that can differ."""
    if run is None:
        return None
    stamps = frozenset(session.scalars(select(ColumnRow.stamp).filter_by(version_id=run.version_id)))
    jobs = tuple((job.arch, job.state, job.reused_id or job.id) for job in run.jobs)
    return run.request.target, run.request.version, stamps, jobs


def _of_run(session: Session, run: RunRow) -> Side:
    """Not its version's cells, which keep the faults of other compilers and inputs.

    Only a fault that a like job saw stands, so that a flaky kernel cannot pass by being run again.
    """
    own, done = _of_jobs(session, run.version, run.jobs), _done(run.jobs)
    cells = dict(own.cells)
    for column in matrix.column_rows(session, run.version):
        faulty = [op for op, stored in column.cells.items() if stored.fault]
        if faulty and (job := done.get(column.arch)):
            like = {each.id for each in _repeats(session, job) if not unlike(each, job)}
            for cell in matrix.resolved(session, column, faulty).values():
                if cell.origin.job in like:
                    cells[cell_id(cell.result)] = cell.result, cell.origin.environment
    return replace(own, cells=cells)


def since_last_time(session: Session, run: RunRow) -> tuple[Diff | None, bool]:
    """Its jobs against the last that ran the same, and whether each of them has such a one."""
    done = _done(run.jobs)
    earlier = (
        next((each for each in _repeats(session, job) if each.id < job.id), None) for job in done.values()
    )
    if not (before := list(filter(None, earlier))):
        return None, False
    after = [done[job.arch] for job in before]
    old, new = (_of_jobs(session, run.version, jobs) for jobs in (before, after))
    return difference(old, new), len(before) == len(done)


def _done(jobs: Sequence[JobRow]) -> dict[str, JobRow]:
    return {job.arch: job for job in jobs if job.state is State.DONE and job.verdicts}


def _of_jobs(session: Session, version: VersionRow, jobs: Sequence[JobRow]) -> Side:
    reports = {arch: results.report(session, job) for arch, job in _done(jobs).items()}
    cells = {
        cell_id(result): (result, each.environment) for each in reports.values() for result in each.results
    }
    untested = (each for report in reports.values() for each in report.untested)
    gaps = {CellId(version.target, op, each.arch): each.reason for each in untested for op in each.ops}
    return _side(version, cells, gaps, set(reports))


def _repeats(session: Session, job: JobRow) -> list[JobRow]:
    """The latest jobs that gave results for the same version, architecture, evidence and inputs."""
    latest = (
        select(JobRow)
        .filter_by(version_id=job.version_id, arch=job.arch, evidence=job.evidence)
        .where(JobRow.results.is_not(None))
        .options(joinedload(JobRow.run))
        .order_by(JobRow.id.desc())
        .limit(_REPEATS_CONSIDERED)
    )
    return [each for each in session.scalars(latest) if each.run.request.inputs == job.run.request.inputs]


def unlike(one: JobRow, other: JobRow) -> tuple[str, str] | None:
    """The first difference between their workers that could change a result."""
    ours, theirs = _equipment(one), _equipment(other)
    return next(((ours[key], theirs[key]) for key in ours if theirs.get(key, ours[key]) != ours[key]), None)


def _equipment(job: JobRow) -> dict[str, str]:
    if not (used := (job.reused or job).environment):
        return {}
    parts = {"compiler": used.compiler, "gpu": used.gpu}
    if job.evidence is Evidence.FORWARDED:  # The driver then compiles the PTX.
        parts["driver"] = f"driver {used.driver}"
    parts |= {name: f"{name} {version}" for name, version in used.packages.items()}
    return {key: text for key, text in parts.items() if text}


def _manifest(session: Session, version: VersionRow) -> str:
    if not version.contents:
        return ""
    with tarfile.open(fileobj=io.BytesIO(bundles.data(session, version)), mode="r|gz") as archive:
        member = next(each for each in archive if each.name == version.contents.manifest)
        file = archive.extractfile(member)
        return file.read().decode("utf-8-sig", "replace") if file else ""
