"""Talks to a service's API, for workers and commands alike."""

import logging
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address
from typing import Any, Self, TypeVar

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.core.fleet import protocol, tls
from fp8matrix.core.fleet.protocol import ErrorReply

ALLOW_HTTP = "FP8MATRIX_ALLOW_HTTP"

_FIRST_PAUSE_S = 0.25
_LONGEST_PAUSE_S = 5.0
_TIMEOUT_S = protocol.LONGEST_POLL_S + 20

Reply = TypeVar("Reply")
log = logging.getLogger(__name__)


class UnavailableError(MachineError):
    """The service did not answer. It may do so later."""


class FailedError(UnavailableError):
    """The service failed on this request. It may or may not do so again."""


class RefusedError(UsageError):
    """The service answered no. Asking again will not help."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, server: str, token: str | None, headers: Mapping[str, str] = {}) -> None:
        url = _parse_address(server)
        self.server = str(url.copy_with(username=None, password=None)).rstrip("/")
        if token is not None and not (token.isascii() and token.isprintable() and token):
            raise UsageError("the token is malformed. It is one line that starts with `fp8m_`.")
        is_local = is_loopback(url.host)
        if token and url.scheme == "http" and not is_local and os.environ.get(ALLOW_HTTP) != "1":
            raise UsageError(
                f"{self.server} is plain HTTP, which would show the token to the network. "
                f"Use its https:// address, or set {ALLOW_HTTP}=1 on a network that you trust."
            )
        self._http = httpx.Client(
            base_url=self.server + protocol.API_PREFIX,
            headers={**({"Authorization": f"Bearer {token}"} if token else {}), **headers},
            timeout=_TIMEOUT_S,
            trust_env=not is_local,  # A proxy cannot reach this machine's loopback.
            # Loading the certificates is slow, and HTTP has no use for them.
            verify=url.scheme == "https" and tls.context(),
        )
        self.stopping = threading.Event()  # Set it to end `persist` in every thread.
        self._has_answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._http.close()

    def send(self, method: str, path: str, body: BaseModel | bytes | None = None, **options: Any) -> bytes:
        """`options` are httpx's. A body of bytes is JSON, unless their `headers` say otherwise."""
        content = body.model_dump_json() if isinstance(body, BaseModel) else body
        headers = {"Content-Type": "application/json", **options.pop("headers", {})}
        try:
            reply = self._http.request(method, path, content=content, headers=headers, **options)
        except httpx.TransportError as error:
            raise UnavailableError(f"cannot reach {self.server}: {tls.explained(error)}") from error
        if reply.is_success:
            self._has_answered = True
            return reply.content
        status = f"{reply.status_code} {reply.reason_phrase}"
        if reply.status_code == HTTPStatus.INTERNAL_SERVER_ERROR:
            raise FailedError(f"{self.server} answers {status}. Its log says why.")
        if reply.status_code > HTTPStatus.INTERNAL_SERVER_ERROR or reply.status_code in (408, 429):
            raise UnavailableError(f"{self.server} answers {status}")
        try:
            reason = ErrorReply.model_validate_json(reply.content).error.message
        except ValidationError:
            if self._has_answered and reply.status_code == HTTPStatus.NOT_FOUND:
                # As some proxies answer while the service's container is being replaced.
                raise UnavailableError(f"{self.server} answers {status}") from None
            reason = f"{status}. Is that the address of an fp8matrix service?"
        raise RefusedError(f"{self.server} refused: {reason}", reply.status_code)

    def ask(
        self, kind: type[Reply], method: str, path: str, body: BaseModel | bytes | None = None, **options: Any
    ) -> Reply:
        try:
            return TypeAdapter(kind).validate_json(self.send(method, path, body, **options))
        except ValidationError as error:
            raise RefusedError(f"{self.server} does not answer as this fp8matrix expects.", 200) from error

    def persist(self, call: Callable[[], Reply]) -> Reply:
        """Waits out an outage, however long. The call must be safe to repeat."""
        pause_s = _FIRST_PAUSE_S
        while True:
            try:
                return call()
            except UnavailableError as error:
                if pause_s == _FIRST_PAUSE_S:
                    log.warning("No answer (%s). Trying until there is one.", error)
                if self.stopping.wait(pause_s):
                    raise
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _parse_address(server: str) -> httpx.URL:
    malformed = UsageError(f"`{server}` is not a service's address, such as `http://127.0.0.1:8000`.")
    try:
        url = httpx.URL(server.strip())
    except httpx.InvalidURL as error:
        raise malformed from error
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise malformed
    return url
