"""What routes ask for: the database, the caller's token, a filter."""

from collections.abc import Callable
from typing import Annotated

from fastapi import BackgroundTasks, Depends, Header, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from fp8matrix.core.protocol import PROTOCOL_HEADER, PROTOCOL_VERSION, SUITE_HEADER
from fp8matrix.core.runs import SUITE_VERSION
from fp8matrix.service.dispatch import Dispatcher
from fp8matrix.service.errors import ConflictError
from fp8matrix.service.filters import Filter
from fp8matrix.service.schemas import Scope, TokenInfo
from fp8matrix.service.store import tokens
from fp8matrix.service.store.database import Database

Id = Annotated[int, Path(ge=1, lt=2**31)]
Before = Annotated[int | None, Query(ge=1, lt=2**31, description="The last page's `next_before`.")]
VersionName = Annotated[str, Query(description="Default: the newest that has results.")]

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _dispatcher(request: Request) -> Dispatcher:
    dispatcher: Dispatcher = request.app.state.dispatcher
    return dispatcher


Store = Annotated[Database, Depends(_database)]
Dispatch = Annotated[Dispatcher, Depends(_dispatcher)]


def _token_with(scope: Scope) -> Callable[..., TokenInfo]:
    def authorize(database: Store, bearer: _Bearer) -> TokenInfo:
        return tokens.authorize(database, bearer.credentials if bearer else None, scope)

    return authorize


async def _compatible_worker(
    token: Annotated[TokenInfo, Depends(_token_with(Scope.WORKER))],
    request: Request,
    protocol: Annotated[int, Header(alias=PROTOCOL_HEADER)],
    suite: Annotated[int, Header(alias=SUITE_HEADER)],
) -> TokenInfo:
    if (protocol, suite) != (PROTOCOL_VERSION, SUITE_VERSION):
        raise ConflictError(
            f"this worker has protocol {protocol} and suite {suite}; the service has protocol "
            f"{PROTOCOL_VERSION} and suite {SUITE_VERSION}. "
            f"Install the service's fp8matrix, {request.app.version}, on the worker."
        )
    return token


async def _filter(
    target: Annotated[tuple[str, ...], Query(description="Such as `builtin`.")] = (),
    arch: Annotated[tuple[str, ...], Query(description="Such as `sm_86`, `8.6`, `T4` or `sm_8*`.")] = (),
    op: Annotated[tuple[str, ...], Query(description="Such as `cast.f32.F8E4M3` or `cast.f32.*`.")] = (),
    suite: Annotated[tuple[str, ...], Query(description="Such as `cast`.")] = (),
    version: VersionName = "",
) -> Filter:
    return Filter.parse(target, arch, op, suite, version)


async def _wake_workers(dispatcher: Dispatch, afterwards: BackgroundTasks) -> None:
    afterwards.add_task(dispatcher.wake)


Submitter = Annotated[TokenInfo, Depends(_token_with(Scope.SUBMIT))]
WorkerToken = Annotated[TokenInfo, Depends(_compatible_worker)]
Wanted = Annotated[Filter, Depends(_filter)]

# For a route that may leave a job to be claimed.
WAKES_WORKERS = Depends(_wake_workers)
