"""Gives every failure one shape: JSON for programs, a page for people."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fp8matrix.core.errors import TooLargeError, UsageError
from fp8matrix.core.fleet.protocol import ErrorReply, Problem
from fp8matrix.service.errors import RefusedError
from fp8matrix.service.web.routes.page_reply import render

_LISTED_PROBLEMS = 5

# Python's own names for statuses change between releases.
_CODES = {
    400: "invalid",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "too_large",
    422: "invalid",
    429: "too_often",
    503: "unavailable",
}

log = logging.getLogger(__name__)


def install(app: FastAPI) -> None:
    @app.exception_handler(UsageError)
    def refused(request: Request, error: UsageError) -> Response:
        if isinstance(error, RefusedError):
            return _reply(request, error.status, str(error), error.headers)
        return _reply(request, 413 if isinstance(error, TooLargeError) else 422, str(error))

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = 0 if _wants_json(request) else 1  # People do not think of a field as `query.before`.
        problems = (
            f"{'.'.join(map(str, problem['loc'][first:]))}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()[:_LISTED_PROBLEMS]
        )
        return _reply(request, HTTPStatus.UNPROCESSABLE_ENTITY, "; ".join(problems))

    @app.exception_handler(HTTPException)
    def unrouted(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, UsageError):  # FastAPI wraps what is raised while it reads a body.
            return refused(request, error.__cause__)
        message = f"{request.method} {request.url.path}: {error.detail}. `/docs` lists the routes."
        return _reply(request, error.status_code, message, error.headers)

    @app.exception_handler(OperationalError)
    @app.exception_handler(InterfaceError)
    @app.exception_handler(InternalError)  # As PostgreSQL refuses a write when it is read-only.
    @app.exception_handler(PoolTimeoutError)
    def unavailable(request: Request, error: Exception) -> Response:
        log.warning("the database failed: %s", error.__cause__ or error)
        return _reply(request, HTTPStatus.SERVICE_UNAVAILABLE, "the database is not available. Try again.")

    @app.exception_handler(ClientDisconnect)
    def hung_up(request: Request, _error: ClientDisconnect) -> Response:
        return _reply(request, HTTPStatus.BAD_REQUEST, "the body was cut short.")

    @app.exception_handler(Exception)
    def broken(request: Request, _error: Exception) -> Response:
        return _reply(request, HTTPStatus.INTERNAL_SERVER_ERROR, "the service failed. Its log says why.")


def _wants_json(request: Request) -> bool:
    return request.url.path.startswith(("/api/", "/healthz"))


def _reply(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    text = message.encode(errors="backslashreplace").decode()  # JSON input can hold half a surrogate pair.
    if _wants_json(request):
        body = ErrorReply(error=Problem(code=_CODES.get(status, "internal"), message=text))
        return Response(body.model_dump_json(), status, headers, media_type="application/json")
    query = request.query_params
    is_of_filter = request.url.path == "/" and status in (
        HTTPStatus.NOT_FOUND,
        HTTPStatus.UNPROCESSABLE_ENTITY,
    )
    typed = {name: ",".join(query.getlist(name)) for name in query} if is_of_filter else None
    page = render(request, "problem.html", status, title=HTTPStatus(status).phrase, message=text, typed=typed)
    page.headers.update(headers or {})
    return page
