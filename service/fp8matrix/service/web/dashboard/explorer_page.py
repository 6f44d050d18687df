"""The cast explorer's page."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from fp8matrix.core.errors import UsageError
from fp8matrix.core.formats.dtypes import BOOL, E4M3FN, F32, Integer, parse_dtype
from fp8matrix.core.results.archs import in_order
from fp8matrix.core.results.cells import grouped
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.filters import Filter
from fp8matrix.service.db.database import Database
from fp8matrix.service.matrix import explorer
from fp8matrix.service.matrix.records import Differences, Exploration, Output
from fp8matrix.suites import catalog

_RANGES = 25


class Form(BaseModel):
    src: str = F32.name
    dst: str = E4M3FN.name
    x: str = Field(default="", max_length=1200)
    target: str = ""  # With `version`: that target is shown at this version, and the others at their newest.
    version: str = ""
    a: str = ""
    b: str = ""
    after: int | None = Field(default=None, ge=0)


@dataclass
class ExplorerPage:
    """A mistake is shown beside the form, which keeps what was typed."""

    form: Form
    found: Exploration | None = None
    differences: Differences | None = None
    problem: str = ""

    @property
    def archs(self) -> list[str]:
        return in_order(each.cell.arch for each in self.found.outputs) if self.found else []

    @property
    def rows(self) -> dict[str, dict[str, Output]]:
        outputs = grouped(self.found.outputs if self.found else (), lambda each: each.cell.implementation)
        return {target: {each.cell.arch: each for each in own} for target, own in outputs.items()}


def read(database: Database, viewer: Viewer, form: Form) -> ExplorerPage:
    page = ExplorerPage(form)
    try:
        source, destination = parse_dtype(form.src), parse_dtype(form.dst)
        form.src, form.dst = source.name, destination.name
        form.x = form.x or ("1" if source is BOOL else "17" if isinstance(source, Integer) else "1.0625001")
        if (op := f"{explorer.CAST}.{source}.{destination}") not in catalog.OPS:
            raise UsageError(
                f"neither {source} nor {destination} is an FP8 format. Pick one for either side."
            )
        page.found = explorer.explore(database, viewer, op, form.x, Filter())
        if form.target and form.version:
            named = Filter.parse([form.target], (), (), (), form.version)
            own = explorer.explore(database, viewer, op, form.x, named).outputs
            page.found.outputs = own + [
                each for each in page.found.outputs if each.cell.target != form.target.lower()
            ]
        if form.a and form.b:
            page.differences = explorer.compare(database, viewer, op, (form.a, form.b), form.after, _RANGES)
    except UsageError as error:
        page.problem = str(error)
    return page
