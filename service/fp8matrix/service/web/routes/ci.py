"""Webhooks, the checks that they start, and their deliveries."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request
from starlette.concurrency import run_in_threadpool

from fp8matrix.service.ci import receiving
from fp8matrix.service.ci.checks import checks, diffs, events, reading
from fp8matrix.service.ci.outgoing import deliveries
from fp8matrix.service.ci.relay import Relay
from fp8matrix.service.common.check_schemas import (
    Check,
    CheckList,
    CheckState,
    Delivery,
    DeliveryList,
    DeliveryState,
    Diff,
    Receipt,
)
from fp8matrix.service.db.database import Topic
from fp8matrix.service.web.routes.limits import throttle, with_large_body
from fp8matrix.service.web.routes.parameters import Admin, Before, Caller, Id, Limit, Store, Submitter

Name = Annotated[str | None, Query(pattern=r"^[\w-]{1,64}$", description="Default: all.")]

_PAYLOAD = {
    "required": True,
    "content": {
        "application/json": {"schema": {"type": "object"}},
        "application/x-www-form-urlencoded": {
            "schema": {"type": "object", "properties": {"payload": {"type": "string"}}}
        },
    },
}


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    relay = Relay(app.state.database, getattr(app.state, "address", ""))
    await run_in_threadpool(relay.start)
    try:
        with app.state.changes.subscribed(Topic.WORK, relay.wake):
            yield
    finally:
        await run_in_threadpool(relay.stop)


router = APIRouter(tags=["checks"], lifespan=_lifespan)


@router.post("/webhooks/{forge}/{project}", status_code=202, openapi_extra={"requestBody": _PAYLOAD})
async def receive_webhook(database: Store, forge: str, project: str, request: Request) -> Receipt:
    """For `github` or `gitlab` to call, with the project's secret. It is stored before the reply."""
    receive = partial(receiving.receive, database, forge, project, request.headers)
    try:
        return await with_large_body(request, receiving.MOST_BYTES, receive)
    except receiving.UnsignedError:
        throttle(request, None)
        raise


@router.get("/diff")
def read_diff(
    database: Store,
    viewer: Caller,
    target: Annotated[str, Query(examples=["builtin"])],
    base: Annotated[str, Query(min_length=1, description="A version, a commit or a tag.")],
    head: Annotated[str, Query(description="Default: the version that the matrix shows.")] = "",
) -> Diff:
    """What changed between two versions, and whether that would fail a pull request."""
    return diffs.between(database, viewer, target, base, head)


@router.get("/checks")
def list_checks(
    database: Store,
    viewer: Caller,
    project: Name = None,
    state: CheckState | None = None,
    limit: Limit = 50,
    before: Before = None,
) -> CheckList:
    """Latest first."""
    return reading.latest(database, viewer, project, limit, before, state)


@router.get("/checks/{check_id}")
def read_check(database: Store, viewer: Caller, check_id: Id) -> Check:
    """One commit's verdict, with its base and its runs."""
    return reading.get(database, viewer, check_id)


@router.post("/checks/{check_id}/approve")
def approve_check(database: Store, token: Admin, check_id: Id) -> Check:
    """Lets one commit of a fork's pull request run. Needs the scope `admin`."""
    return checks.approve(database, token, check_id)


@router.post("/checks/{check_id}/rerun")
def rerun_check(database: Store, token: Submitter, check_id: Id) -> Check:
    """Runs its commit afresh, judges it again and tells the forge. Needs the scope `submit`."""
    return checks.rerun(database, token, check_id)


@router.get("/deliveries")
def list_deliveries(
    database: Store,
    token: Admin,
    target: Name = None,
    state: DeliveryState | None = None,
    limit: Limit = 50,
    before: Before = None,
) -> DeliveryList:
    """Those that came in and those that go out, latest first. Needs the scope `admin`."""
    return deliveries.latest(database, token, target, state, limit, before)


@router.post("/deliveries/{delivery_id}/retry")
def retry_delivery(database: Store, token: Admin, delivery_id: Id) -> Delivery:
    """Sends it again, or for one that came in, checks its commit again. Needs the scope `admin`."""
    return events.retry(database, token, delivery_id)
