"""Arranges one target's cells for the matrix page."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from urllib.parse import urlencode

from fp8matrix.core.archs import in_order
from fp8matrix.core.cells import grouped, listed
from fp8matrix.core.errors import UsageError
from fp8matrix.core.gist import gist
from fp8matrix.core.results import Evidence, Verdict
from fp8matrix.service.access import Viewer
from fp8matrix.service.filters import Filter
from fp8matrix.service.schemas import CellSummary, RunStatus, State, TargetInfo
from fp8matrix.service.store import matrix, runs, targets, versions
from fp8matrix.service.store.database import Database
from fp8matrix.suites import catalog

OTHER_OPS = "other"
_FAULTS_WHEN_FOLDED = 5
_RUNS_SHOWN = 16


@dataclass(frozen=True)
class Tally:
    """Cells that share a verdict and its evidence. Different evidence is never counted together."""

    verdict: Verdict
    evidence: Evidence
    fault: bool
    fallback: bool
    count: int


@dataclass(frozen=True)
class Row:
    op: str
    cells: list[CellSummary | None]  # One for each column. None is untested.


@dataclass(frozen=True)
class Summary:
    tallies: list[Tally]
    untested: int


@dataclass(frozen=True)
class Section:
    suite: str
    size: int
    summaries: list[Summary]  # One for each column.
    is_open: bool
    rows: list[Row]  # When folded, only the first few that hold a fault or a disagreement.
    more_faults: int


@dataclass(frozen=True)
class Reason:
    text: str  # That of the first op.
    ops: str
    archs: list[str]


@dataclass(frozen=True)
class MatrixPage:
    targets: list[TargetInfo]
    runs: list[RunStatus]
    wanted: Filter
    target: str = ""
    version: str = ""
    versions: list[str] = field(default_factory=list)
    archs: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    total: Summary | None = None
    untested: dict[tuple[str, str], str] = field(default_factory=dict)  # Known reasons, by op and arch.

    @property
    def reasons(self) -> list[Reason]:
        """Why cells are untested, with those that differ only in a name told once."""
        alike = grouped(self.untested, lambda place: gist(self.untested[place], place[0]))
        return [
            Reason(
                self.untested[places[0]], listed(op for op, _ in places), in_order(arch for _, arch in places)
            )
            for places in alike.values()
        ]

    @property
    def is_live(self) -> bool:
        return not self.targets or any(run.finished_at is None for run in self.runs)

    def query(self, **more: str | list[str]) -> str:
        wanted = self.wanted
        fields = {"arch": wanted.archs, "op": wanted.ops, "suite": wanted.suites}
        values = {
            "target": self.target,
            "version": wanted.version,
            **{k: ",".join(v) for k, v in fields.items()},
        }
        return urlencode({key: value for key, value in {**values, **more}.items() if value}, True, safe=",*")

    def toggling(self, section: Section) -> str:
        unfolded = [other.suite for other in self.sections if other.is_open != (other is section)]
        return self.query(open=unfolded or ["none"])


def matrix_page(database: Database, viewer: Viewer, wanted: Filter, unfolded: Sequence[str]) -> MatrixPage:
    shown = [target for target in targets.listing(database, viewer).targets if target.version]
    page = MatrixPage(shown, _runs_of_note(database, viewer), wanted)
    if len(wanted.targets) > 1:
        raise UsageError("the page shows one target at a time.")
    if not page.targets and not wanted.targets:
        return page
    name = wanted.targets[0] if wanted.targets else max(page.targets, key=lambda info: info.has_results).name
    version, version_names = versions.choices(database, viewer, name, wanted.version)
    cells = matrix.read(
        database, viewer, replace(wanted, targets=(version.target,), version=version.name)
    ).cells
    archs = in_order(wanted.archs or [*version.archs, *(cell.arch for cell in cells)])
    by_place = {(cell.op, cell.arch): cell for cell in cells}
    ops = matrix.ops(database, version, wanted)
    rows = [Row(op, [by_place.get((op, arch)) for arch in archs]) for op in ops]
    absent = {(op, arch) for op in ops for arch in archs} - by_place.keys()
    gaps = matrix.untested(database, version, archs)
    open_all = not unfolded and bool(wanted.ops or wanted.suites)
    return replace(
        page,
        target=version.target,
        version=version.name,
        versions=version_names,
        archs=archs,
        sections=[
            _section(suite, [*group], open_all or suite in unfolded) for suite, group in groupby(rows, _suite)
        ],
        total=_summary(cell for row in rows for cell in row.cells),
        untested={(gap.op, gap.arch): gap.reason for gap in gaps if (gap.op, gap.arch) in absent},
    )


def _runs_of_note(database: Database, viewer: Viewer) -> list[RunStatus]:
    """Those in progress, and each target's last one if it left an architecture without results."""
    last = {run.request.target: run for run in reversed(runs.latest(database, viewer, _RUNS_SHOWN).runs)}
    incomplete = [
        run
        for run in last.values()
        if run.state in (State.DONE, State.ERROR) and not all(job.verdicts for job in run.jobs)
    ]
    return [*reversed(runs.latest(database, viewer, _RUNS_SHOWN, unfinished=True).runs), *incomplete]


def _suite(row: Row) -> str:
    return catalog.OPS[row.op].suite if row.op in catalog.OPS else OTHER_OPS


def _section(suite: str, rows: list[Row], is_open: bool) -> Section:
    faulty = [row for row in rows if any(cell and (cell.fault or cell.dissent) for cell in row.cells)]
    return Section(
        suite=suite,
        size=len(rows),
        summaries=[_summary(column) for column in zip(*(row.cells for row in rows), strict=True)],
        is_open=is_open,
        rows=rows if is_open else faulty[:_FAULTS_WHEN_FOLDED],
        more_faults=0 if is_open else len(faulty[_FAULTS_WHEN_FOLDED:]),
    )


def _summary(cells: Iterable[CellSummary | None]) -> Summary:
    counts = Counter(
        (cell.verdict, cell.evidence, cell.fault, bool(cell.fallback)) if cell else None for cell in cells
    )
    tallies = [Tally(*kind, count) for kind, count in counts.items() if kind]
    tallies.sort(
        key=lambda tally: (not tally.fault, list(Verdict).index(tally.verdict), -tally.evidence.strength)
    )
    return Summary(tallies, counts[None])
