"""GitLab, hosted or self-managed."""

import hmac
from typing import Any
from urllib.parse import quote

from fp8matrix.service.ci.errors import GiveUpError
from fp8matrix.service.ci.forges.base import Call, Headers, IgnoredError, pushed
from fp8matrix.service.ci.schemas import OPEN, CheckState, Event, EventKind, Status
from fp8matrix.service.ci.wording import plain

GIT_USER = "oauth2"
SET_UP = "Settings > Webhooks > Add new webhook, with Push, Tag push and Merge request events"
COMMENTS = "/merge_requests/{pull}/notes"
OLDEST_FIRST = "&order_by=created_at&sort=asc"
EDIT_COMMENT = ("PUT", "/merge_requests/{pull}/notes/{id}")

_LONGEST_TEXT = 255
_ACTIONS = ("open", "reopen", "update", "close", "merge")

# It has no `error`. `failed` would blame the author, and `skipped` can let a merge through.
_STATES = {
    CheckState.NEEDS_APPROVAL: "pending",
    CheckState.QUEUED: "pending",
    CheckState.RUNNING: "running",
    CheckState.SUCCESS: "success",
    CheckState.FAILURE: "failed",
    CheckState.ERROR: "canceled",
    CheckState.CANCELLED: "canceled",
}


def api_url(origin: str) -> str:
    return f"{origin}/api/v4"


def repository_path(path: str) -> str:
    return f"/projects/{quote(path, safe='')}"


def is_signed(headers: Headers, body: bytes, secret: str) -> bool:
    return hmac.compare_digest(headers.get("x-gitlab-token", "").encode(), secret.encode())


def delivery_id(headers: Headers) -> str | None:
    return headers.get("idempotency-key")  # `X-Gitlab-Event-UUID` is shared by events that cause each other.


def read(headers: Headers, payload: Any) -> Event:
    match name := payload.get("object_kind", ""):
        case "push" | "tag_push":
            # For an annotated tag, `after` is the tag's own object.
            commit = payload.get("checkout_sha", payload["after"])
            return pushed(payload["ref"], payload.get("before"), commit)
        case "merge_request":
            return _merge_request(payload["object_attributes"], payload.get("changes") or {})
    raise IgnoredError(f"The event `{plain(name, 50)}` is not used. Pushes and merge requests are.")


def _merge_request(request: Any, changes: Any) -> Event:
    action = request.get("action") or "test"
    is_idle = action == "update" and not request.get("oldrev") and "target_branch" not in changes
    if action not in _ACTIONS or is_idle:
        raise IgnoredError(
            f"A merge request's `{plain(action, 50)}` changes neither its commit nor its base."
        )
    if not request["last_commit"]:
        raise IgnoredError("The merge request has no commit yet.")
    source, changed_at = request["source_project_id"], request.get("updated_at")
    return Event(
        kind=EventKind.PULL,
        ref=request["source_branch"],
        commit=request["last_commit"]["id"],
        before=request.get("oldrev"),
        pull=request["iid"],
        base_branch=request["target_branch"],
        is_fork=source is None or source != request["target_project_id"],
        is_closed=action in ("close", "merge") or request.get("state") in ("closed", "merged"),
        # Older releases write `2024-05-01 09:30:00 UTC`, or `... +0200`.
        changed_at=changed_at and changed_at.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-"),
    )


def set_status(call: Call, status: Status, link: str) -> None:
    body = {
        "state": _STATES[status.state],
        "name": status.context,
        # Under a fork's own branch name, the status would count for our branch of that name.
        "ref": status.ref or f"refs/merge-requests/{status.pull}/head",
        "description": plain(status.description, _LONGEST_TEXT),
    }
    linked = {"target_url": link} if len(link) <= _LONGEST_TEXT else {}
    try:
        call("POST", f"/statuses/{status.commit}", body | linked)
    except GiveUpError as error:
        if status.state not in OPEN or "Cannot transition status" not in str(error):  # It says so already.
            raise
