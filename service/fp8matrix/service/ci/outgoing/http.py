"""Requests to forges and to the receivers of webhooks, and what each kind of refusal calls for."""

import json
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus
from typing import Any

import httpx

from fp8matrix.core.errors import UsageError
from fp8matrix.core.fleet import tls
from fp8matrix.core.fleet.client import is_loopback
from fp8matrix.service.ci.errors import GiveUpError, TryLaterError
from fp8matrix.service.ci.forges import FORGES
from fp8matrix.service.ci.forges.base import Call
from fp8matrix.service.ci.repository.repositories import Repository

_TIMEOUT_S = 20
_UNSTATED_PAUSE_S = 60
_LONGEST_PAUSE_S = 3700  # GitHub's limits are by the hour.
_MOST_REPLY_BYTES = 16 << 20
_PASSING = (HTTPStatus.FORBIDDEN, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT)
_FROM_A_PROXY = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)

logging.getLogger("httpx").setLevel(logging.WARNING)  # It would log whole addresses, which can be secrets.


@cache
def _client(is_local: bool) -> httpx.Client:
    """It follows no redirect, so that nothing goes to an address that no admin set."""
    headers = {"User-Agent": "fp8matrix"}
    return httpx.Client(timeout=_TIMEOUT_S, trust_env=not is_local, verify=tls.context(), headers=headers)


def forge_api(repository: Repository) -> Call:
    if not (token := repository.token):
        raise GiveUpError(
            f"`{repository.project}` has no token for its forge. "
            "Give it one with `fp8matrix project set --forge-token-file`, and retry."
        )
    root = repository.api_url + FORGES[repository.forge].repository_path(repository.path)

    def call(method: str, path: str, body: Mapping[str, str | int] | None) -> Any:
        reply = request(method, root + path, {"Authorization": f"Bearer {token}"}, token, json=body)
        try:
            return json.loads(reply)
        except ValueError:  # Such as a page to sign in at, which must not pass for a status that was set.
            raise GiveUpError(f"{repository.api_url} does not answer with JSON. Correct --api-url.") from None

    return call


def request(method: str, url: str, headers: Mapping[str, str], secret: str, **options: Any) -> bytes:
    """The body of a successful reply. `options` are httpx's. `secret` is kept out of errors."""
    host, body, deadline = httpx.URL(url).host, bytearray(), time.monotonic() + _TIMEOUT_S
    try:
        with _client(is_loopback(host)).stream(method, url, headers=headers, **options) as reply:
            for chunk in reply.iter_bytes():
                body += chunk
                if len(body) > _MOST_REPLY_BYTES or time.monotonic() > deadline:
                    break
    except UsageError as error:
        raise GiveUpError(str(error)) from None
    except httpx.HTTPError as error:
        never_left = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        cause = tls.explained(error).replace(secret, "***")
        raise TryLaterError(f"{host} did not answer: {cause}", is_settled=never_left) from None
    if reply.is_success:
        return bytes(body)
    # Some servers quote the request back.
    said = body[:2000].decode(errors="replace").replace(secret, "***")[:300]
    message = f"{host} answered {reply.status_code} {reply.reason_phrase}. {said}".strip()
    # Any other 403 may be a permission that only this request lacks, and must not hold up the rest.
    if reply.status_code == HTTPStatus.TOO_MANY_REQUESTS or "rate limit" in said.lower():
        raise TryLaterError(message, _pause_s(reply.headers) or _UNSTATED_PAUSE_S)
    if reply.is_server_error or reply.status_code in _PASSING:
        raise TryLaterError(message, _pause_s(reply.headers), reply.status_code not in _FROM_A_PROXY)
    raise GiveUpError(message)


def _pause_s(headers: httpx.Headers) -> float:
    """What `Retry-After` asks for, or else the time until a limit that is used up is reset."""
    asked = 0.0
    with suppress(ValueError):
        if after := headers.get("retry-after"):
            asked = (
                int(after) if after.isdecimal() else parsedate_to_datetime(after).timestamp() - time.time()
            )
        for prefix in () if after else ("x-ratelimit", "ratelimit"):
            if headers.get(f"{prefix}-remaining") == "0":
                asked = max(1, int(headers.get(f"{prefix}-reset", "")) - time.time())
    return min(max(asked, 0), _LONGEST_PAUSE_S)
