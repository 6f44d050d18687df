"""Starting, following and cancelling runs."""

from typing import Annotated

from fastapi import APIRouter, Header, Query

from fp8matrix.core.protocol import Label
from fp8matrix.service.routes.parameters import Before, Caller, Id, Store, Submitter
from fp8matrix.service.schemas import RunList, RunReports, RunRequest, RunStatus
from fp8matrix.service.store import runs, submissions

router = APIRouter(tags=["runs"])


@router.post("/runs", status_code=201)
def submit_run(
    database: Store,
    token: Submitter,
    request: RunRequest,
    idempotency_key: Annotated[Label | None, Header(description="Repeat it to get the same run.")] = None,
) -> RunStatus:
    """Queues a job for each architecture. Needs the scope `submit`."""
    return submissions.submit(database, request, token, idempotency_key)


@router.get("/runs")
def list_runs(
    database: Store,
    viewer: Caller,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    before: Before = None,
    unfinished: bool = False,
) -> RunList:
    """Latest first."""
    return runs.latest(database, viewer, limit, before, unfinished)


@router.get("/runs/{run_id}")
def read_run(database: Store, viewer: Caller, run_id: Id) -> RunStatus:
    """The state of each job, and what it is waiting for."""
    return runs.get(database, viewer, run_id)


@router.get("/runs/{run_id}/reports")
def read_reports(database: Store, viewer: Caller, run_id: Id) -> RunReports:
    """What the workers reported, whole."""
    return runs.reports(database, viewer, run_id)


@router.post("/runs/{run_id}/cancel")
def cancel_run(database: Store, token: Submitter, run_id: Id) -> RunStatus:
    """Ends the unfinished jobs. Results that are in stay. Needs the scope `submit`."""
    return runs.cancel(database, token, run_id)
