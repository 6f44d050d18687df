"""A cell's page, whether or not the cell has a result."""

import shlex
from dataclasses import dataclass

from fp8matrix.core.manifest.bundled import SHIPPED
from fp8matrix.core.report.commands import cell_words
from fp8matrix.core.results.cells import CellId, cell_id
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.filters import Filter
from fp8matrix.service.common.schemas import CellDetail, CellSummary, JobStatus, RunStatus
from fp8matrix.service.db.database import Database
from fp8matrix.service.db.tables import VersionRow
from fp8matrix.service.errors import UntestedError
from fp8matrix.service.matrix import alternatives, cells, curve, history, lineage, matrix
from fp8matrix.service.matrix.alternatives import WaysOut
from fp8matrix.service.matrix.columns import Column
from fp8matrix.service.matrix.records import CellHistory, Curve, Past
from fp8matrix.service.matrix.shown import Shown
from fp8matrix.service.projects import versions
from fp8matrix.service.queue import runs
from fp8matrix.service.web.dashboard import plot
from fp8matrix.suites import catalog, stored_casts


@dataclass(frozen=True)
class Neighbours:
    """The same op's other results."""

    version: Shown
    label: str  # The version's.
    on_archs: list[CellSummary]  # In this version.
    in_targets: list[CellSummary]  # On this architecture, with this target's other variants.
    columns: list[Column]  # That those are in. This version's come first.


@dataclass(frozen=True)
class CellPage:
    cell: CellDetail
    history: CellHistory
    near: Neighbours
    curve: Curve | None
    panels: list[plot.Panel]
    strip: plot.Strip | None

    @property
    def ways_out(self) -> WaysOut:
        result, every = self.cell.result, self.near.columns
        own = next(each for each in every if (each.key.target, each.key.arch) == (result.target, result.arch))
        return alternatives.of_cell(result, own, every)

    @property
    def wrong_input(self) -> str | None:
        """The bits of a cast's first input that gave a wrong output."""
        return next((f"0x{bits:X}" for bits in stored_casts.examples(self.cell.result)), None)


@dataclass(frozen=True)
class UntestedPage:
    place: CellId
    reason: str  # As a worker gave it, if one did.
    near: Neighbours
    in_versions: list[Past]
    run: RunStatus | None  # The last that asked for it.
    only_on: list[str]  # The target's architectures, if this one is of another kind: a GPU, or the host.

    @property
    def is_bundled(self) -> bool:
        return self.place.target in SHIPPED and not self.near.version.is_project

    @property
    def command(self) -> str:
        target, op, arch = self.place
        words = cell_words(["." if self.near.version.is_project else target], [arch], op)
        return shlex.join(words)

    @property
    def job(self) -> JobStatus | None:
        return next(job for job in self.run.jobs if job.arch == self.place.arch) if self.run else None


def _neighbours(database: Database, viewer: Viewer, place: CellId, version: str) -> Neighbours:
    (target, row, arch), op = place, place.op
    own = matrix.table(database, viewer, Filter(targets=(target,), version=version or None))
    alike = matrix.table(database, viewer, Filter(archs=(arch,), ops=(op,))) if op in catalog.OPS else None
    mine = (cell for cell in own.cells() if (cell.op, cell.arch) == (op, arch) and cell.row != row)
    with database.read() as session:
        label = lineage.label(session, own.versions[0])
    return Neighbours(
        own.versions[0],
        label,
        [column.summary(row) for column in own.columns if row in column.stored and column.key.arch != arch],
        [*mine, *(cell for cell in (alike.cells() if alike else ()) if cell.target != target)],
        [*own.columns, *(alike.columns if alike else ())],
    )


def _untested(database: Database, viewer: Viewer, place: CellId, version: str, reason: str) -> UntestedPage:
    near = _neighbours(database, viewer, place, version)
    tested = history.elsewhere(database, near.version, place.arch, place.row)
    run = runs.last_asked(database, viewer, near.version, place.arch, place.row)
    with database.read() as session:
        row = session.get_one(VersionRow, near.version.version_id)
        only_on = [] if versions.runs_on(row, place.arch) else row.archs
    return UntestedPage(place, reason, near, tested, run, only_on)


def read(
    database: Database, viewer: Viewer, place: CellId, version: str, before: int | None, older_than: str
) -> CellPage | UntestedPage:
    try:
        detail = cells.detail(database, viewer, place.target, place.arch, place.row, version, before)
    except UntestedError as gap:
        return _untested(
            database, viewer, CellId(place.target.lower(), gap.op, gap.arch), version, gap.reason
        )
    target, op, arch = place = cell_id(detail.result)
    drawn = curve.curve(detail.result)
    return CellPage(
        detail,
        history.of_cell(database, viewer, target, arch, op, version or detail.version, older_than),
        _neighbours(database, viewer, place, version or detail.version),
        drawn,
        [plot.panel(window) for window in drawn.windows] if drawn else [],
        plot.strip(drawn) if drawn else None,
    )
