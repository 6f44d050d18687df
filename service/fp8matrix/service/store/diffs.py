"""Reads two versions for a comparison."""

import io
import tarfile
from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from fp8matrix.core.cells import CellId, cell_id
from fp8matrix.core.manifest import FILE_NAME
from fp8matrix.core.results import Verdict
from fp8matrix.service.access import Viewer
from fp8matrix.service.ci.comparison import Side, difference, text_diff
from fp8matrix.service.ci.schemas import Diff
from fp8matrix.service.filters import printable
from fp8matrix.service.schemas import State
from fp8matrix.service.store import bundles, matrix, results, versions
from fp8matrix.service.store.database import Database
from fp8matrix.service.store.tables import ColumnRow, JobRow, RunRow, VersionRow

_JOBS_CONSIDERED = 500

_last: tuple[object, Diff] | None = None


def between(database: Database, viewer: Viewer, target: str, base: str, head: str) -> Diff:
    """Each of `base` and `head` is a version, a commit or a tag. An empty one is what the matrix shows."""
    with database.read() as session:
        old, new = (versions.shown(session, viewer, target, printable(name)) for name in (base, head))
        diff = difference(of_version(session, old), of_version(session, new))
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
    columns = matrix.columns(session, version)
    cells = (cell for column in columns for cell in matrix.resolved(session, column).values())
    return Side(
        version.target,
        version.name,
        {cell_id(cell.result): (cell.result, cell.origin.environment) for cell in cells},
        {CellId(version.target, op, each.arch): why for each in columns for op, why in each.gaps.items()},
        whole,
        version.contents.archs if version.contents else (),
        version.contents.native if version.contents else True,
    )


def of_runs(
    session: Session, base: RunRow | None, head: RunRow, doubts: Sequence[str], lowered: Collection[str]
) -> Diff:
    """Of two runs that have ended. The last is kept: commits that leave the bundle alone come in series."""
    global _last
    key = _fingerprint(session, base), _fingerprint(session, head), tuple(doubts), tuple(lowered)
    if (last := _last) and last[0] == key:
        return last[1]
    after = _of_run(session, head)
    before = None if base is None else after if base is head else _of_run(session, base)
    _last = key, (diff := difference(before, after, doubts, lowered))
    return diff


def _fingerprint(session: Session, run: RunRow | None) -> object:
    """All that `_of_run` reads and that can differ."""
    if run is None:
        return None
    stamps = set(session.scalars(select(ColumnRow.stamp).filter_by(version_id=run.version_id)))
    jobs = [(job.arch, job.state, job.reused_id or job.id) for job in run.jobs]
    return run.request.target, run.request.version, stamps, jobs


def _of_run(session: Session, run: RunRow) -> Side:
    """Its version's cells, but none that this run failed to check: an older result may be a weaker one."""
    known = of_version(session, run.version)
    done = {job.arch: job for job in run.jobs if job.state is State.DONE and job.verdicts}
    cells = {cell: seen for cell, seen in known.cells.items() if cell.arch in done}
    gaps: dict[CellId, str] = {}
    for job in done.values():
        remarks = (job.reused or job).remarks
        for each in remarks.untested if remarks else ():
            gaps |= {CellId(known.target, op, job.arch): each.reason for op in each.ops}
        if Verdict.ERROR in job.verdicts:
            report = results.report(session, job)
            errors = (result for result in report.results if result.verdict is Verdict.ERROR)
            cells |= {cell_id(result): (result, report.environment) for result in errors}
    checked = {cell: seen for cell, seen in cells.items() if cell not in gaps}
    return Side(known.target, known.version, checked, gaps, set(done), known.declared, known.native)


def _manifest(session: Session, version: VersionRow) -> str:
    if not version.contents:
        return ""
    with tarfile.open(fileobj=io.BytesIO(bundles.data(session, version)), mode="r|gz") as archive:
        member = next(each for each in archive if each.name == version.contents.manifest)
        file = archive.extractfile(member)
        return file.read().decode("utf-8-sig", "replace") if file else ""
