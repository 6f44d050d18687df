"""The dashboard."""

from typing import Annotated

from fastapi import APIRouter, FastAPI, Query
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from fp8matrix.service.dashboard import matrix_page
from fp8matrix.service.rendering import render
from fp8matrix.service.routes.parameters import Before, Caller, Store, VersionName, Wanted
from fp8matrix.service.store import matrix

router = APIRouter(include_in_schema=False)


def install(app: FastAPI) -> None:
    app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("fp8matrix.service", "static")]))


@router.get("/")
def show_matrix(
    database: Store,
    viewer: Caller,
    wanted: Wanted,
    unfolded: Annotated[tuple[str, ...], Query(alias="open")] = (),
) -> HTMLResponse:
    return render("matrix.html", page=matrix_page(database, viewer, wanted, unfolded))


@router.get("/cells/{target}/{arch}/{op:path}")
def show_cell(
    database: Store,
    viewer: Caller,
    target: str,
    arch: str,
    op: str,
    version: VersionName = "",
    before: Before = None,
) -> HTMLResponse:
    return render("cell.html", cell=matrix.detail(database, viewer, target, arch, op, version, before))
