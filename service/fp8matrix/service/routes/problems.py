"""Gives every failure one shape: JSON for programs, a page for people."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from fp8matrix.core.errors import UsageError
from fp8matrix.core.protocol import ErrorReply, Problem
from fp8matrix.service.errors import RefusedError, UnauthorizedError
from fp8matrix.service.rendering import render

_LISTED_PROBLEMS = 5

# Python's own names for statuses change between releases.
_CODES = {
    400: "invalid",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    422: "invalid",
    503: "unavailable",
}

log = logging.getLogger(__name__)


def install(app: FastAPI) -> None:
    @app.exception_handler(UsageError)
    def refused(request: Request, error: UsageError) -> Response:
        status = error.status if isinstance(error, RefusedError) else HTTPStatus.UNPROCESSABLE_ENTITY
        headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, UnauthorizedError) else None
        return _reply(request, status, str(error), headers)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        problems = (
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()[:_LISTED_PROBLEMS]
        )
        return _reply(request, HTTPStatus.UNPROCESSABLE_ENTITY, "; ".join(problems))

    @app.exception_handler(HTTPException)
    def unrouted(request: Request, error: HTTPException) -> Response:
        message = f"{request.method} {request.url.path}: {error.detail}. `/docs` lists the routes."
        return _reply(request, error.status_code, message, error.headers)

    @app.exception_handler(OperationalError)
    def unavailable(request: Request, error: OperationalError) -> Response:
        log.warning("the database failed: %s", error.orig)
        return _reply(request, HTTPStatus.SERVICE_UNAVAILABLE, "the database is not available. Try again.")

    @app.exception_handler(Exception)
    def broken(request: Request, _error: Exception) -> Response:
        return _reply(request, HTTPStatus.INTERNAL_SERVER_ERROR, "the service failed. Its log says why.")


def _reply(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    text = message.encode(errors="backslashreplace").decode()  # JSON input can hold half a surrogate pair.
    if request.url.path.startswith(("/api/", "/healthz")):
        body = ErrorReply(error=Problem(code=_CODES.get(status, "internal"), message=text))
        return Response(body.model_dump_json(), status, headers, media_type="application/json")
    return render("problem.html", status, title=HTTPStatus(status).phrase, message=text)
