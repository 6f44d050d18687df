"""The matrix and the runs."""

from typing import Annotated

from fastapi import APIRouter, Query

from fp8matrix.service.routes.parameters import (
    WAKES_WORKERS,
    Before,
    Id,
    Store,
    Submitter,
    VersionName,
    Wanted,
)
from fp8matrix.service.schemas import CellDetail, Matrix, RunList, RunRequest, RunStatus, TargetList
from fp8matrix.service.store import matrix, runs, versions

router = APIRouter()


@router.get("/matrix", tags=["matrix"])
def read_matrix(database: Store, wanted: Wanted) -> Matrix:
    """Each target's newest version. A filter takes lists with commas. An untested cell is absent."""
    return matrix.read(database, wanted)


@router.get("/cells/{target}/{arch}/{op:path}", tags=["matrix"])
def read_cell(
    database: Store, target: str, arch: str, op: str, version: VersionName = "", before: Before = None
) -> CellDetail:
    """A cell's whole result, with its environment and history."""
    return matrix.detail(database, target, arch, op, version, before)


@router.get("/targets", tags=["matrix"])
def list_targets(database: Store) -> TargetList:
    """The targets that workers have announced."""
    return versions.targets(database)


@router.post("/runs", status_code=201, tags=["runs"], dependencies=[WAKES_WORKERS])
def submit_run(database: Store, token: Submitter, request: RunRequest) -> RunStatus:
    """Queues a job for each architecture. Needs the scope `submit`."""
    return runs.submit(database, request, token.name)


@router.get("/runs", tags=["runs"])
def list_runs(
    database: Store,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    before: Before = None,
    unfinished: bool = False,
) -> RunList:
    """Latest first."""
    return runs.latest(database, limit, before, unfinished)


@router.get("/runs/{run_id}", tags=["runs"])
def read_run(database: Store, run_id: Id) -> RunStatus:
    """The state of each job, and what it is waiting for."""
    return runs.get(database, run_id)
