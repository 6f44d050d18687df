"""The matrix as static pages, which need no service and no script."""

import io
import threading
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fp8matrix.core.results.cells import suite_of
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.cache import Cache
from fp8matrix.service.common.documents import Document
from fp8matrix.service.common.filters import Filter
from fp8matrix.service.db.database import Database
from fp8matrix.service.errors import NotFoundError, TooOftenError
from fp8matrix.service.matrix import alternatives, cells, columns, findings, matrix
from fp8matrix.service.matrix.table import Table
from fp8matrix.service.projects import targets
from fp8matrix.service.web.dashboard.links import SiteLinks
from fp8matrix.service.web.dashboard.matrix_page import MatrixPage, View
from fp8matrix.service.web.dashboard.rendering import templates

_STATIC = Path(__file__).parents[1] / "static"
_links = SiteLinks()
_templates = templates(_links)
_archives: Cache[Document] = Cache(64 << 20, lambda document: len(document.body))
_building = threading.Lock()


def archive(database: Database, viewer: Viewer, wanted: Filter) -> Document:
    """A site is made to be published, so a token alone puts no private project in it."""
    named = {name.lower() for name in wanted.targets}
    known = [
        each for each in targets.listing(database, viewer).targets if each.is_public or each.name in named
    ]
    allowed = {each.name for each in known}
    # A token that is limited to them also keeps the findings from comparing with any other.
    limited = viewer and viewer.model_copy(update={"projects": sorted(allowed)})
    table = matrix.table(database, limited, wanted)
    if not table.tested_ops and not table.is_clear(table.columns):
        raise NotFoundError("no result is selected. A private project is left out unless `target` names it.")
    shown = [each for each in known if table.of(each.name)]
    overview = MatrixPage(View.OVERVIEW, table, shown, unfolded=set(map(suite_of, table.ops)))

    def make() -> Document:
        if not _building.acquire(blocking=False):
            raise TooOftenError("another site is being built. Try again in a few seconds.", 10)
        try:
            return _zipped(_files(database, limited, overview))
        finally:
            _building.release()

    peers = findings.peers(database, limited, table)
    # A target's commit, privacy and default architectures are on the pages, and change no stamp.
    described = tuple(each.model_dump_json() for each in shown)
    keys = tuple(column.key for column in table.columns)
    return _archives.get((peers, table.versions, described, keys, wanted), make)


def _zipped(files: Iterator[tuple[str, str | bytes]]) -> Document:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as folder:
        for name, content in files:
            folder.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # Undated, for its ETag.
    return Document(packed.getvalue(), "application/zip")


def _render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values, viewer=None, here="")


def _files(database: Database, viewer: Viewer, overview: MatrixPage) -> Iterator[tuple[str, str | bytes]]:
    table = overview.table

    def page(view: View, part: Table) -> str:
        found = findings.of_table(database, viewer, part)
        return _render("matrix.html", page=replace(overview, view=view, table=part, findings=found))

    with database.read() as session:  # Also those that the filter leaves out, which may hold a caveat.
        every = {
            (key.target, key.arch): columns.get(session, key)
            for each in table.versions
            for key in each.columns
        }
    yield ".nojekyll", ""
    for path in sorted(_STATIC.rglob("*.*")):
        if path.suffix != ".js":
            yield _links.asset(path.relative_to(_STATIC).as_posix()), path.read_bytes()
    yield _links.home, _render("matrix.html", page=overview)
    for arch in overview.archs:
        on_arch = tuple(column for column in table.columns if column.key.arch == arch)
        part = replace(table, wanted=replace(table.wanted, archs=(arch,)), columns=on_arch)
        yield _links.matrix(arch=arch), page(View.ARCH, part)
    for version in (each for each in table.versions if table.of(each.target)):
        own = replace(table, versions=(version,), columns=tuple(table.of(version.target)))
        yield _links.matrix(target=version.target), page(View.TARGET, own)
        for op, row in cells.rows(database, own):
            said = [
                alternatives.of_cell(cell.result, every[version.target, cell.result.arch], [*every.values()])
                for cell in row
            ]
            values = {"version": version, "op": op, "row": row, "ways_out": said, "wanted": table.wanted}
            yield _links.op(version.target, op), _render("site_op.html", **values)
