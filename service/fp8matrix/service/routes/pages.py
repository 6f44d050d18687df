"""The dashboard."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from fp8matrix.service.dashboard import matrix_page
from fp8matrix.service.rendering import render
from fp8matrix.service.routes.parameters import Before, Store, VersionName, Wanted
from fp8matrix.service.store import matrix

router = APIRouter(include_in_schema=False)


@router.get("/")
def show_matrix(
    database: Store, wanted: Wanted, unfolded: Annotated[tuple[str, ...], Query(alias="open")] = ()
) -> HTMLResponse:
    return render("matrix.html", page=matrix_page(database, wanted, unfolded))


@router.get("/cells/{target}/{arch}/{op:path}")
def show_cell(
    database: Store, target: str, arch: str, op: str, version: VersionName = "", before: Before = None
) -> HTMLResponse:
    return render("cell.html", cell=matrix.detail(database, target, arch, op, version, before))
