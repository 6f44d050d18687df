"""GitHub and GitHub Enterprise."""

import hmac
from typing import Any

from fp8matrix.service.ci.forges.base import Call, Headers, IgnoredError, pushed
from fp8matrix.service.ci.wording import plain
from fp8matrix.service.common.check_schemas import OPEN, CheckState, Event, EventKind, Status

GIT_USER = "x-access-token"
SET_UP = "Settings > Webhooks > Add webhook, with the events Pushes and Pull requests"
COMMENTS = "/issues/{pull}/comments"
OLDEST_FIRST = ""
PULLS = "/pulls"
ONLY_OPEN = "&state=open"
EDIT_COMMENT = ("PATCH", "/issues/comments/{id}")

_LONGEST_DESCRIPTION = 140
_ACTIONS = ("opened", "reopened", "synchronize", "closed")
_STATES = dict.fromkeys(OPEN, "pending") | {
    CheckState.SUCCESS: "success",
    CheckState.FAILURE: "failure",
    CheckState.ERROR: "error",
    CheckState.CANCELLED: "error",
}


def api_url(origin: str) -> str:
    is_hosted = origin == "https://github.com" or origin.endswith(".ghe.com")
    return origin.replace("://", "://api.") if is_hosted else f"{origin}/api/v3"


def repository_path(path: str) -> str:
    return f"/repos/{path}"


def is_signed(headers: Headers, body: bytes, secret: str) -> bool:
    right = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    return hmac.compare_digest(headers.get("x-hub-signature-256", "").encode(), right.encode())


def delivery_id(headers: Headers) -> str | None:
    return headers.get("x-github-delivery")


def sender(payload: Any) -> str | None:
    return (payload.get("repository") or {}).get("full_name")


def read(headers: Headers, payload: Any) -> Event:
    match name := headers.get("x-github-event", ""):
        case "push":
            # For an annotated tag, `after` is the tag's own object.
            commit = (payload.get("head_commit") or {}).get("id") or payload["after"]
            return pushed(payload["ref"], payload.get("before"), None if payload.get("deleted") else commit)
        case "pull_request":
            return _pull(payload)
        case "ping":
            raise IgnoredError("Pong. The address and the secret are right.")
    raise IgnoredError(f"The event `{plain(name, 50)}` is not used. Pushes and pull requests are.")


def _pull(payload: Any) -> Event:
    action, pull = payload["action"], payload["pull_request"]
    if action not in _ACTIONS and not (action == "edited" and "base" in (payload.get("changes") or {})):
        raise IgnoredError(f"A pull request's `{plain(action, 50)}` changes neither its commit nor its base.")
    return read_pull(pull | {"state": "closed"} if action == "closed" else pull, payload.get("before"))


def read_pull(pull: Any, before: str | None = None) -> Event:
    head, base = pull["head"], pull["base"]
    source = (head.get("repo") or {}).get("id")  # A fork that was deleted has none.
    return Event(
        kind=EventKind.PULL,
        ref=head["ref"],
        commit=head["sha"],
        before=before,
        pull=pull["number"],
        base_branch=base["ref"],
        is_fork=source is None or source != base["repo"]["id"],
        is_closed=pull.get("state") == "closed",
        changed_at=pull.get("updated_at"),
    )


def set_status(call: Call, status: Status, link: str) -> None:
    body = {
        "state": _STATES[status.state],
        "context": status.context,
        "description": plain(status.description, _LONGEST_DESCRIPTION),
        "target_url": link,
    }
    call("POST", f"/statuses/{status.commit}", body)
