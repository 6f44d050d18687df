"""The dashboard. Its buttons call the API, so no page takes a write."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from fp8matrix.core.results.cells import CellId
from fp8matrix.service.web.dashboard import activity, cell_page, explorer_page, matrix_page
from fp8matrix.service.web.routes import check_pages
from fp8matrix.service.web.routes.page_reply import render
from fp8matrix.service.web.routes.parameters import Before, Caller, Id, OlderThan, Store, VersionName, Wanted
from fp8matrix.service.web.routes.replies import Revalidation

router = APIRouter(include_in_schema=False)


def install(app: FastAPI) -> None:
    app.add_middleware(Revalidation)
    app.include_router(router)
    app.include_router(check_pages.router)
    app.mount("/static", StaticFiles(packages=[("fp8matrix.service.web", "static")]))


@router.get("/")
def show_matrix(
    request: Request,
    database: Store,
    viewer: Caller,
    wanted: Wanted,
    unfolded: Annotated[tuple[str, ...], Query(alias="open")] = (),
) -> HTMLResponse:
    return render(request, "matrix.html", page=matrix_page.read(database, viewer, wanted, unfolded))


@router.get("/cells/{target}/{arch}/{op:path}")
def show_cell(
    request: Request,
    database: Store,
    viewer: Caller,
    target: str,
    arch: str,
    op: str,
    version: VersionName = "",
    before: Before = None,
    older_than: OlderThan = "",
) -> HTMLResponse:
    page = cell_page.read(database, viewer, CellId(target, op, arch), version, before, older_than)
    if isinstance(page, cell_page.UntestedPage):
        return render(request, "untested.html", HTTPStatus.NOT_FOUND, page=page)
    return render(request, "cell.html", page=page)


@router.get("/casts")
def show_explorer(
    request: Request, database: Store, viewer: Caller, form: Annotated[explorer_page.Form, Query()]
) -> HTMLResponse:
    return render(request, "explorer.html", page=explorer_page.read(database, viewer, form))


@router.get("/runs")
def show_runs(request: Request, database: Store, viewer: Caller, before: Before = None) -> HTMLResponse:
    return render(request, "runs.html", page=activity.runs_page(database, viewer, before))


@router.get("/runs/{run_id}")
def show_run(request: Request, database: Store, viewer: Caller, run_id: Id) -> HTMLResponse:
    return render(request, "run.html", page=activity.run_page(database, viewer, run_id))


@router.get("/diff")
def show_diff(
    request: Request, database: Store, viewer: Caller, target: str = "", base: str = "", head: str = ""
) -> HTMLResponse:
    page = activity.diff_page(database, viewer, target, base, head)
    return render(request, "diff.html", HTTPStatus.NOT_FOUND if page.problem else HTTPStatus.OK, page=page)


@router.get("/workers")
def show_workers(request: Request, database: Store, viewer: Caller) -> HTMLResponse:
    return render(request, "workers.html", page=activity.workers_page(database, viewer))


@router.get("/sign-in")
def show_sign_in(request: Request, _viewer: Caller) -> HTMLResponse:
    return render(request, "sign_in.html")
