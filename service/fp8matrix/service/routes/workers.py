"""The workers' protocol. Every route needs the scope `worker`."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from fp8matrix.core.protocol import LONGEST_POLL_S, Assignment, Completion, Failure, Lease, Offer, Welcome
from fp8matrix.service.routes.parameters import WAKES_WORKERS, Dispatch, Id, Store, WorkerToken
from fp8matrix.service.store import jobs, workers

router = APIRouter(tags=["workers"])


@router.post("/workers", status_code=201)
def join(database: Store, token: WorkerToken, offer: Offer) -> Welcome:
    return workers.join(database, token, offer)


@router.delete("/workers/{worker_id}", status_code=204, dependencies=[WAKES_WORKERS])
def leave(database: Store, token: WorkerToken, worker_id: Id) -> None:
    """A job that the worker holds goes back to the queue, and has not used up a try."""
    workers.leave(database, token, worker_id)


@router.post("/workers/{worker_id}/claim")
async def claim(
    dispatcher: Dispatch,
    token: WorkerToken,
    worker_id: Id,
    request: Request,
    wait_s: Annotated[float, Query(ge=0, le=LONGEST_POLL_S)] = LONGEST_POLL_S,
) -> Assignment | None:
    """Answers as soon as there is a job, or with `null` after `wait_s`."""
    return await dispatcher.claim(token, worker_id, wait_s, request.is_disconnected)


@router.post("/jobs/{job_id}/heartbeat", status_code=204)
def heartbeat(database: Store, token: WorkerToken, job_id: Id, lease: Lease) -> None:
    jobs.heartbeat(database, token, job_id, lease)


@router.post("/jobs/{job_id}/report", status_code=204)
def report(database: Store, token: WorkerToken, job_id: Id, completion: Completion) -> None:
    """Ends the job. Sending it again changes nothing."""
    jobs.complete(database, token, job_id, completion)


@router.post("/jobs/{job_id}/failure", status_code=204, dependencies=[WAKES_WORKERS])
def fail(database: Store, token: WorkerToken, job_id: Id, failure: Failure) -> None:
    """The worker could not make a report. This uses up a try."""
    jobs.fail(database, token, job_id, failure)
