"""The ways in which the service refuses a request. A plain `UsageError` is answered with 422."""

from collections.abc import Mapping
from http import HTTPStatus

from fp8matrix.core.errors import UsageError


class RefusedError(UsageError):
    status: HTTPStatus
    headers: Mapping[str, str] = {}


class UnauthorizedError(RefusedError):
    status = HTTPStatus.UNAUTHORIZED
    headers: Mapping[str, str] = {"WWW-Authenticate": "Bearer"}


class ForbiddenError(RefusedError):
    status = HTTPStatus.FORBIDDEN


class NotFoundError(RefusedError):
    status = HTTPStatus.NOT_FOUND


class UntestedError(NotFoundError):
    """A cell that could have a result, and has none."""

    def __init__(self, op: str, arch: str, where: str, reason: str) -> None:
        super().__init__(f"`{op}` is untested on {arch} in {where}. {reason}".strip())
        self.op, self.arch, self.reason = op, arch, reason


class ConflictError(RefusedError):
    status = HTTPStatus.CONFLICT


class TooOftenError(RefusedError):
    status = HTTPStatus.TOO_MANY_REQUESTS

    def __init__(self, message: str, retry_after_s: int) -> None:
        super().__init__(message)
        self.headers = {"Retry-After": str(retry_after_s)}
