"""The ways in which the service refuses a request. A plain `UsageError` is answered with 422."""

from http import HTTPStatus

from fp8matrix.core.errors import UsageError


class RefusedError(UsageError):
    status: HTTPStatus


class UnauthorizedError(RefusedError):
    status = HTTPStatus.UNAUTHORIZED


class ForbiddenError(RefusedError):
    status = HTTPStatus.FORBIDDEN


class NotFoundError(RefusedError):
    status = HTTPStatus.NOT_FOUND


class ConflictError(RefusedError):
    status = HTTPStatus.CONFLICT
