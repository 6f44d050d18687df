"""Takes a forge's delivery: verifies it, reads it and stores it."""

import hashlib
import json
import secrets
from typing import Any
from urllib.parse import parse_qs

from pydantic import ValidationError

from fp8matrix.core.errors import UsageError, suggestion
from fp8matrix.service.ci.checks import events
from fp8matrix.service.ci.forges import FORGES
from fp8matrix.service.ci.forges.base import Headers, IgnoredError
from fp8matrix.service.ci.repository import repositories
from fp8matrix.service.ci.wording import plain
from fp8matrix.service.common.check_schemas import NewPipeline, Receipt
from fp8matrix.service.db.database import Database
from fp8matrix.service.errors import NotFoundError, UnauthorizedError

MOST_BYTES = 25 << 20  # What GitHub and GitLab send at most.

_NOBODYS_SECRET = secrets.token_hex(32)


class UnsignedError(UnauthorizedError):
    headers = {}  # noqa: RUF012 - A token is of no use here.


def receive(database: Database, forge_name: str, project: str, headers: Headers, body: bytes) -> Receipt:
    if not (forge := FORGES.get(forge_name)):
        raise NotFoundError(f"unknown forge {forge_name[:50]!a}. {suggestion(forge_name[:50], FORGES)}")
    found = repositories.look_up(database, project)
    # An unknown project takes the same work and gets the same answer, so that a private one stays unknown.
    is_signed = forge.is_signed(headers, body, found.secret if found else _NOBODYS_SECRET)
    if not (is_signed and found and found.forge == forge_name):
        raise UnsignedError(
            "the signature is missing or wrong, or no such project uses this forge. "
            "Use the address and the secret that `fp8matrix project add` printed."
        )
    key = hashlib.sha256((forge.delivery_id(headers) or "").encode() or body).hexdigest()
    try:
        payload = _payload(body)
        # An organisation's hook brings other repositories' pull requests, with the same numbers as ours.
        if (sender := forge.sender(payload) or found.path).lower() != found.path.lower():
            key += " foreign"  # So that it can be redelivered once the project has the new address.
            raise IgnoredError(
                f"It is from `{plain(sender, 200)}`, and the project is `{found.path}`. "
                "If the repository has moved, use `fp8matrix project set --url`."
            )
        event = forge.read(headers, payload)
    except IgnoredError as why:
        return events.skip(database, found.project, key, str(why))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        problem = f"the payload is not one of {forge_name}'s: {_problem(error)}."
        events.skip(database, found.project, key, f"Refused: {problem}")
        raise UsageError(problem) from None
    if isinstance(event, NewPipeline):
        return events.repeat_statuses(database, found.project, event)
    return events.accept(database, found.project, key, event)


def _payload(body: bytes) -> Any:
    """A hook's content type is often set wrongly, and the body tells."""
    return json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)


def _problem(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"its {first['loc'][0]} is not valid ({first['msg']})"
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return "it is neither JSON of the right shape, nor a form with that in `payload`"
