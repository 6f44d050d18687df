"""The matrix, in each of its forms, and its cells."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from fp8matrix.service.common.documents import JSON
from fp8matrix.service.common.schemas import CellDetail, Matrix, TargetList
from fp8matrix.service.matrix import cells, counts, curve, exports, findings, history, lineage, matrix
from fp8matrix.service.matrix.records import CellHistory, Curve, FindingList, Summary, VersionList
from fp8matrix.service.projects import targets
from fp8matrix.service.web.dashboard import site
from fp8matrix.service.web.routes import events, questions, session
from fp8matrix.service.web.routes.parameters import (
    After,
    Before,
    Caller,
    Limit,
    OlderThan,
    Store,
    VersionName,
    Wanted,
)
from fp8matrix.service.web.routes.replies import as_text, example, send_document

router = APIRouter()
_routes = APIRouter(tags=["matrix"])

_CSV = (
    "target,version,op,arch,verdict,evidence,causes,fault,fallback,dissent\r\n"
    "triton,3.6.0,cast.f32.e4m3fn,sm_89,wrong,forwarded,double_rounding,true,,\r\n"
)
_MARKDOWN = "| Op | sm_89<br>L4<br>RTX 4090 |\n| --- | --- |\n| `cast.f32.e5m2` | pass (forwarded) |\n"
_ZIP = {"application/zip": {"schema": {"type": "string", "format": "binary"}}}


@_routes.get("/matrix", response_model=Matrix, responses=example(Matrix))
def read_matrix(
    request: Request,
    database: Store,
    viewer: Caller,
    wanted: Wanted,
    after: After = "",
    limit: Annotated[int | None, Query(ge=1, lt=2**31, description="Default: every cell.")] = None,
) -> Response:
    """Each target's newest version. A filter takes lists with commas. An untested cell is absent."""
    return send_document(request, matrix.document(database, viewer, wanted, after, limit))


@_routes.get("/matrix.csv", response_class=Response, responses=as_text("text/csv", _CSV))
def read_csv(request: Request, database: Store, viewer: Caller, wanted: Wanted) -> Response:
    """A row for each tested cell. No field can start a spreadsheet's formula."""
    return send_document(request, matrix.export(database, viewer, wanted, exports.as_csv))


@_routes.get("/matrix.md", response_class=Response, responses=as_text("text/markdown", _MARKDOWN))
def read_markdown(request: Request, database: Store, viewer: Caller, wanted: Wanted) -> Response:
    """For each target, a table of its suites and a folded one of each suite's ops."""
    return send_document(request, matrix.export(database, viewer, wanted, exports.as_markdown))


@_routes.get("/badge.svg", response_class=Response, responses=as_text("image/svg+xml", "<svg>...</svg>"))
def read_badge(request: Request, database: Store, viewer: Caller, wanted: Wanted) -> Response:
    """Green only if every selected cell ran and passed."""
    return send_document(request, matrix.export(database, viewer, wanted, exports.as_badge))


@_routes.get("/site.zip", response_class=Response, responses={200: {"content": _ZIP}})
def read_site(request: Request, database: Store, viewer: Caller, wanted: Wanted) -> Response:
    """Static pages. Even with a token, a private project is in them only if `target` gives its exact name."""
    return send_document(request, site.archive(database, viewer, wanted))


@_routes.get("/summary", responses=example(Summary))
def read_summary(database: Store, viewer: Caller, wanted: Wanted) -> Summary:
    """The counts of each column and suite, and the known reasons why cells are untested."""
    return counts.summary(matrix.table(database, viewer, wanted))


@_routes.get("/findings", responses=example(FindingList))
def list_findings(
    database: Store, viewer: Caller, wanted: Wanted, after: After = "", limit: Limit = 50
) -> FindingList:
    """The selected cells, grouped by root cause, and the divergences among them."""
    return findings.page(database, viewer, matrix.table(database, viewer, wanted), after, limit)


@_routes.get("/cells/{target}/{arch}/{op:path}", response_model=CellDetail, responses=example(CellDetail))
def read_cell(
    database: Store,
    viewer: Caller,
    target: str,
    arch: str,
    op: str,
    version: VersionName = "",
    before: Before = None,
) -> Response:
    """A cell's whole result, with its environment and what each job of this version saw."""
    # Serialised here, since FastAPI would check the model again on a second thread.
    return Response(
        cells.detail(database, viewer, target, arch, op, version, before).model_dump_json(), media_type=JSON
    )


@_routes.get("/history/{target}/{arch}/{op:path}", responses=example(CellHistory))
def read_history(
    database: Store,
    viewer: Caller,
    target: str,
    arch: str,
    op: str,
    version: VersionName = "",
    before: OlderThan = "",
) -> CellHistory:
    """A cell in the versions up to this one, and the first in which it failed as it does."""
    return history.of_cell(database, viewer, target, arch, op, version, before)


@_routes.get("/curves/{target}/{arch}/{op:path}", responses=example(Curve))
def read_curve(
    database: Store, viewer: Caller, target: str, arch: str, op: str, version: VersionName = ""
) -> Curve:
    """What a wrong cast gave against what is right, and the ranges of inputs on which it is wrong."""
    return curve.of_cell(database, viewer, target, arch, op, version)


@_routes.get("/targets", responses=example(TargetList))
def list_targets(database: Store, viewer: Caller) -> TargetList:
    """The targets that workers have announced, and the projects that you may see."""
    return targets.listing(database, viewer)


@_routes.get("/targets/{target}/versions", responses=example(VersionList))
def list_versions(
    database: Store, viewer: Caller, target: str, before: OlderThan = "", limit: Limit = 50
) -> VersionList:
    """What can be passed as `version`."""
    return lineage.listing(database, viewer, target, before, limit)


router.include_router(_routes)
router.include_router(questions.router, tags=["questions"])
router.include_router(events.router, tags=["service"])
router.include_router(session.router, tags=["service"])
