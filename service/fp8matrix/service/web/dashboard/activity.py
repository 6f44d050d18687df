"""The pages of runs, diffs and workers. Each takes its fingerprint first, so as to miss no change."""

from dataclasses import dataclass

from fp8matrix.core.results.cells import grouped
from fp8matrix.service.ci.checks import diffs, reading
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.check_schemas import CellChange, Check, Diff
from fp8matrix.service.common.schemas import RunList, RunStatus, TargetInfo, WorkerInfo
from fp8matrix.service.db.database import Database
from fp8matrix.service.errors import NotFoundError
from fp8matrix.service.matrix import lineage
from fp8matrix.service.matrix.records import Fingerprint, VersionList
from fp8matrix.service.projects import targets, versions
from fp8matrix.service.queue import runs, workers
from fp8matrix.service.web import fingerprint

_RUNS = 25
_VERSIONS_OFFERED = 50


@dataclass(frozen=True)
class RunsPage:
    fingerprint: Fingerprint
    runs: RunList
    checks: list[Check]
    targets: list[TargetInfo]
    faults: dict[int, int]  # By job.

    @property
    def startable(self) -> list[TargetInfo]:
        """A run that names no version takes a project's published one."""
        return [each for each in self.targets if each.version]


@dataclass(frozen=True)
class RunPage:
    fingerprint: Fingerprint
    run: RunStatus
    faults: dict[int, int]
    checks: list[Check]  # A push and its pull request can share a run, and have opposite verdicts.
    version: str  # The name that it was submitted under, which tells a revert from what that repeats.

    @property
    def compared(self) -> dict[str, str | None]:
        """For its diff."""
        bases = {check.base_version for check in self.checks}
        return {"base": bases.pop() if len(bases) == 1 else None, "head": self.version}


@dataclass(frozen=True)
class DiffPage:
    fingerprint: Fingerprint
    targets: list[TargetInfo]
    target: str
    versions: VersionList | None
    base: str
    head: str
    diff: Diff | None = None
    note: str = ""  # On how the base was chosen.
    problem: str = ""

    @property
    def changes(self) -> list[list[CellChange]]:
        """Those that say the same go together."""
        return list(
            grouped(self.diff.changes if self.diff else (), lambda c: (c.kind, c.fails, c.detail)).values()
        )


@dataclass(frozen=True)
class WorkersPage:
    fingerprint: Fingerprint
    workers: list[WorkerInfo]


def runs_page(database: Database, viewer: Viewer, before: int | None) -> RunsPage:
    return RunsPage(
        fingerprint.take(database, viewer),
        listed := runs.latest(database, viewer, _RUNS, before),
        [] if before else reading.foremost(database, viewer),
        targets.listing(database, viewer).targets,
        runs.faults(database, viewer, listed.runs),
    )


def run_page(database: Database, viewer: Viewer, run_id: int) -> RunPage:
    taken, run = fingerprint.take(database, viewer), runs.get(database, viewer, run_id)
    asked = run.request
    with database.read() as session:
        version = versions.name_for(session, asked.target, asked.version or "", asked.commit or asked.tag)
    checks = reading.judged_by(database, viewer, run_id)
    return RunPage(taken, run, runs.faults(database, viewer, [run]), checks, version)


def diff_page(database: Database, viewer: Viewer, target: str, base: str, head: str) -> DiffPage:
    """By default the head is the version that the matrix shows, and the base is the one before the head."""
    taken, known = fingerprint.take(database, viewer), targets.listing(database, viewer).targets
    target = target.lower() or next((each.name for each in known if each.has_results), "")
    listed = lineage.listing(database, viewer, target, "", _VERSIONS_OFFERED) if target else None
    head = head or next((each.revision or each.version or "" for each in known if each.name == target), "")
    try:
        base, note = lineage.default_base(database, viewer, target, head) if head and not base else (base, "")
        diff = diffs.between(database, viewer, target, base, head) if base and target else None
    except NotFoundError as error:
        return DiffPage(taken, known, target, listed, base, head, problem=str(error))
    return DiffPage(taken, known, target, listed, base, head, diff, note)


def workers_page(database: Database, viewer: Viewer) -> WorkersPage:
    return WorkersPage(fingerprint.take(database, viewer), workers.listing(database, viewer).workers)
