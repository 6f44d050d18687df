"""A cell's page, whether or not the cell has a result."""

import shlex
from dataclasses import dataclass

from fp8matrix.core.report.advice import Advice, advise
from fp8matrix.core.report.commands import cell_words
from fp8matrix.core.results.cells import CellId, cell_id
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.filters import Filter
from fp8matrix.service.common.schemas import CellDetail, CellSummary, JobStatus, RunStatus
from fp8matrix.service.db.database import Database
from fp8matrix.service.errors import UntestedError
from fp8matrix.service.matrix import cells, curve, history, matrix
from fp8matrix.service.matrix.records import CellHistory, Curve, Past, view_of
from fp8matrix.service.matrix.shown import Shown
from fp8matrix.service.queue import runs
from fp8matrix.service.web.dashboard import plot
from fp8matrix.suites import catalog, stored_casts


@dataclass(frozen=True)
class Neighbours:
    """The same op's other results."""

    version: Shown
    on_archs: list[CellSummary]  # In this version.
    in_targets: list[CellSummary]  # On this architecture, with this target's other variants.


@dataclass(frozen=True)
class CellPage:
    cell: CellDetail
    history: CellHistory
    near: Neighbours
    curve: Curve | None
    panels: list[plot.Panel]
    strip: plot.Strip | None

    @property
    def advice(self) -> Advice:
        on_archs = {each.arch: view_of(each) for each in self.near.on_archs}
        in_targets = {each.implementation: view_of(each) for each in self.near.in_targets}
        return advise(self.cell.result, bool(self.cell.dissent), on_archs, in_targets)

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
    alike = (
        matrix.table(database, viewer, Filter(archs=(arch,), ops=(op,))).cells() if op in catalog.OPS else ()
    )
    mine = (cell for cell in own.cells() if (cell.op, cell.arch) == (op, arch) and cell.row != row)
    return Neighbours(
        own.versions[0],
        [column.summary(row) for column in own.columns if row in column.stored and column.key.arch != arch],
        [*mine, *(cell for cell in alike if cell.target != target)],
    )


def _untested(database: Database, viewer: Viewer, place: CellId, version: str, reason: str) -> UntestedPage:
    near = _neighbours(database, viewer, place, version)
    tested = history.elsewhere(database, near.version, place.arch, place.row)
    run = runs.last_asked(database, viewer, near.version, place.arch, place.row)
    return UntestedPage(place, reason, near, tested, run)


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
        _neighbours(database, viewer, place, detail.version),
        drawn,
        [plot.panel(window) for window in drawn.windows] if drawn else [],
        plot.strip(drawn) if drawn else None,
    )
