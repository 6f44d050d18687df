"""The pages of checks, to which commits' statuses link."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from fp8matrix.service.common.check_schemas import CheckState
from fp8matrix.service.web.dashboard import check_page
from fp8matrix.service.web.routes.ci import Name
from fp8matrix.service.web.routes.page_reply import render
from fp8matrix.service.web.routes.parameters import Before, Caller, Id, Store

router = APIRouter(include_in_schema=False)


@router.get("/checks")
def show_checks(
    request: Request,
    database: Store,
    viewer: Caller,
    project: Name = None,
    state: CheckState | None = None,
    before: Before = None,
) -> HTMLResponse:
    return render(request, "checks.html", page=check_page.listing(database, viewer, project, state, before))


@router.get("/checks/{check_id}")
def show_check(request: Request, database: Store, viewer: Caller, check_id: Id) -> HTMLResponse:
    return render(request, "check.html", page=check_page.read(database, viewer, check_id))
