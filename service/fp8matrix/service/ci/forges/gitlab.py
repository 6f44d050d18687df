"""GitLab, hosted or self-managed."""

import hmac
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from fp8matrix.service.ci.errors import GiveUpError
from fp8matrix.service.ci.forges.base import Call, Headers, IgnoredError, pushed
from fp8matrix.service.ci.wording import plain
from fp8matrix.service.common.check_schemas import OPEN, CheckState, Event, EventKind, NewPipeline, Status

GIT_USER = "oauth2"
SET_UP = "Settings > Webhooks > Add new webhook, with Push, Tag push, Merge request and Pipeline events"
COMMENTS = "/merge_requests/{pull}/notes"
OLDEST_FIRST = "&order_by=created_at&sort=asc"
PULLS = "/merge_requests"
ONLY_OPEN = "&state=opened"
EDIT_COMMENT = ("PUT", "/merge_requests/{pull}/notes/{id}")

_LONGEST_TEXT = 255
_ACTIONS = ("open", "reopen", "update", "close", "merge")
_ENDED = ("success", "failed", "canceled", "skipped")
_MAY_PASS = ("pending", "running", "success")  # A pipeline reaches one of these before it lets a merge by.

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


def sender(payload: Any) -> str | None:
    return (payload.get("project") or {}).get("path_with_namespace")


def read(headers: Headers, payload: Any) -> Event | NewPipeline:
    match name := payload.get("object_kind", ""):
        case "push" | "tag_push":
            # For an annotated tag, `after` is the tag's own object.
            commit = payload.get("checkout_sha", payload["after"])
            return pushed(payload["ref"], payload.get("before"), commit)
        case "merge_request":
            return _merge_request(payload["object_attributes"])
        case "pipeline":
            return _pipeline(payload["object_attributes"], payload.get("merge_request") or {})
    raise IgnoredError(f"The event `{plain(name, 50)}` is not used. Pushes and merge requests are.")


def _pipeline(pipeline: Any, request: Any) -> NewPipeline:
    if pipeline.get("source") == "external" or pipeline["status"] not in _MAY_PASS:
        raise IgnoredError("The pipeline was made by a status, or lets no merge through as it is.")
    key = f"pipeline {pipeline['id']} {pipeline['status']}"
    return NewPipeline(key=key, commit=pipeline["sha"], pull=request.get("iid"))


def _merge_request(request: Any) -> Event:
    """Every `update` counts, since one that changes the target branch does not say so."""
    if (action := request.get("action") or "test") not in _ACTIONS:
        raise IgnoredError(
            f"A merge request's `{plain(action, 50)}` changes neither its commit nor its base."
        )
    closed = {"state": "closed"} if action in ("close", "merge") else {}
    return read_pull(request | closed | {"sha": request["last_commit"] and request["last_commit"]["id"]})


def read_pull(request: Any) -> Event:
    if not request["sha"]:
        raise IgnoredError("The merge request has no commit yet.")
    source, changed_at = request["source_project_id"], request.get("updated_at")
    return Event(
        kind=EventKind.PULL,
        ref=request["source_branch"],
        commit=request["sha"],
        before=request.get("oldrev"),
        pull=request["iid"],
        base_branch=request["target_branch"],
        is_fork=source is None or source != request["target_project_id"],
        is_closed=request.get("state") in ("closed", "merged"),
        # Older releases write `2024-05-01 09:30:00 UTC`, or `... +0200`.
        changed_at=changed_at and changed_at.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-"),
    )


def set_status(call: Call, status: Status, link: str) -> None:
    """A status is a job in one pipeline, and holds a merge back only if that is the request's head."""
    body = {
        "state": _STATES[status.state],
        "name": status.context,
        "description": plain(status.description, _LONGEST_TEXT),
        **({"target_url": link} if len(link) <= _LONGEST_TEXT else {}),
    }

    def post(commit: str, **where: str | int) -> None:
        try:
            call("POST", f"/statuses/{commit}", {**body, **where})
        except GiveUpError as error:
            if status.state not in OPEN or "Cannot transition status" not in str(error):  # It has it already.
                raise

    pipelines = {each["id"]: each for pull in status.pulls for each in _pipelines(call, pull, status.commit)}
    for each in pipelines.values():
        post(each["sha"], ref=each["ref"], pipeline_id=each["id"])
    for place in status.places:
        # Under a fork's own branch name, the status would count for our branch of that name.
        ref = place if isinstance(place, str) else f"refs/merge-requests/{place}/head"
        if all(each["ref"] != ref for each in pipelines.values()):
            post(status.commit, ref=ref)  # To the ref's newest pipeline, which GitLab makes if need be.


def _pipelines(call: Call, pull: int, commit: str) -> Iterator[Any]:
    """A merge request's pipelines of this commit that need its status, of those in our own project.

    The head is the newest of some ref. An older one that has not ended may be waiting for our last status.
    `head_pipeline` would not do, since GitLab sets it a while after a push.
    """
    found = call("GET", f"{PULLS}/{pull}/pipelines?per_page=100", None)
    project = found and call("GET", "", None)["id"]
    ours = sorted((each for each in found if each["project_id"] == project), key=lambda each: each["id"])
    newest = {each["ref"]: each for each in ours}
    for each in reversed(ours):  # So that a refusal for an old one does not keep it from the head.
        if (each is newest[each["ref"]] or each["status"] not in _ENDED) and _is_of(call, each, commit):
            yield each


def _is_of(call: Call, pipeline: Any, commit: str) -> bool:
    """A pipeline for merged results, or of a merge train, runs on a merge of the commit into its target."""
    sha, ref = pipeline["sha"], pipeline["ref"]
    if ref.startswith("refs/merge-requests/") and not ref.endswith("/head"):
        return commit in call("GET", f"/repository/commits/{quote(sha, safe='')}", None)["parent_ids"][1:]
    return bool(sha == commit)
