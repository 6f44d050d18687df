"""A worker's side of the HTTP protocol."""

import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Self, TypeVar

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from fp8matrix.core import protocol
from fp8matrix.core.errors import UsageError
from fp8matrix.core.protocol import Assignment, Completion, ErrorReply, Failure, Lease, Offer, Welcome
from fp8matrix.core.runs import SUITE_VERSION

_FIRST_PAUSE_S = 0.5
_LONGEST_PAUSE_S = 10.0
_TIMEOUT_S = protocol.LONGEST_POLL_S + 20
_SHORT_TIMEOUT_S = 3.0
_CLAIMED: TypeAdapter[Assignment | None] = TypeAdapter(Assignment | None)

_Reply = TypeVar("_Reply")
log = logging.getLogger(__name__)


class UnavailableError(Exception):
    """The service did not answer. It may do so later."""


class RefusedError(UsageError):
    """The service answered no. Asking again will not help."""


class Connection:
    def __init__(self, server: str, token: str) -> None:
        url = _parse_address(server)
        if not (token.isascii() and token.isprintable() and token):
            raise UsageError("the token is malformed. It is one line that starts with `fp8m_`.")
        self.server = str(url.copy_with(username=None, password=None)).rstrip("/")
        self._client = httpx.Client(
            base_url=self.server + protocol.API_PREFIX,
            headers={
                "Authorization": f"Bearer {token}",
                "Content-Type": "application/json",
                protocol.PROTOCOL_HEADER: str(protocol.PROTOCOL_VERSION),
                protocol.SUITE_HEADER: str(SUITE_VERSION),
            },
            trust_env=url.host not in ("127.0.0.1", "::1", "localhost"),  # A proxy cannot reach these.
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._client.close()

    def join(self, offer: Offer) -> Welcome:
        return self._persist(lambda: Welcome.model_validate_json(self._send("POST", "/workers", offer)))

    def claim(self, worker: int) -> Assignment | None:
        return self._persist(lambda: _CLAIMED.validate_json(self._send("POST", f"/workers/{worker}/claim")))

    def report(self, job: int, completion: Completion) -> None:
        self._persist(lambda: self._send("POST", f"/jobs/{job}/report", completion))

    def fail(self, job: int, failure: Failure) -> None:
        self._persist(lambda: self._send("POST", f"/jobs/{job}/failure", failure))

    def heartbeat(self, job: int, lease: Lease) -> None:
        self._send("POST", f"/jobs/{job}/heartbeat", lease)

    def leave(self, worker: int) -> None:
        self._send("DELETE", f"/workers/{worker}", timeout_s=_SHORT_TIMEOUT_S)

    def _persist(self, call: Callable[[], _Reply]) -> _Reply:
        """Waits out an outage, however long."""
        pause_s = _FIRST_PAUSE_S
        while True:
            try:
                return call()
            except ValidationError as error:
                raise RefusedError(f"{self.server} does not answer as an fp8matrix service does.") from error
            except UnavailableError as error:
                if pause_s == _FIRST_PAUSE_S:
                    log.warning("Cannot reach %s (%s). Trying until it answers.", self.server, error)
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def _send(
        self, method: str, path: str, body: BaseModel | None = None, timeout_s: float = _TIMEOUT_S
    ) -> bytes:
        content = body.model_dump_json() if body else None
        try:
            reply = self._client.request(method, path, content=content, timeout=timeout_s)
        except httpx.TransportError as error:
            raise UnavailableError(str(error) or type(error).__name__) from error
        if reply.is_success:
            return reply.content
        status = f"{reply.status_code} {reply.reason_phrase}"
        if (
            reply.status_code > HTTPStatus.INTERNAL_SERVER_ERROR
            or reply.status_code == HTTPStatus.TOO_MANY_REQUESTS
        ):
            raise UnavailableError(status)
        try:
            reason = ErrorReply.model_validate_json(reply.content).error.message
        except ValidationError:
            reason = f"{status}. Is that the address of an fp8matrix service?"
        raise RefusedError(f"{self.server} refused: {reason}")


def _parse_address(server: str) -> httpx.URL:
    malformed = UsageError(f"`{server}` is not a service's address, such as `http://127.0.0.1:8000`.")
    try:
        url = httpx.URL(server)
    except httpx.InvalidURL as error:
        raise malformed from error
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise malformed
    return url
