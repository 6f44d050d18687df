"""One try at sending a status, a comment or a webhook."""

import hashlib
from datetime import UTC, datetime

from standardwebhooks import Webhook

from fp8matrix.service.ci.errors import GiveUpError, TryLaterError
from fp8matrix.service.ci.forges import FORGES
from fp8matrix.service.ci.forges.base import listed
from fp8matrix.service.ci.outgoing import deliveries, http
from fp8matrix.service.ci.outgoing.deliveries import Endpoint, Parcel
from fp8matrix.service.ci.repository.repositories import Repository
from fp8matrix.service.common.check_schemas import Comment, DeliveryKind, DeliveryState, Status
from fp8matrix.service.db.database import Database


def send(database: Database, address: str, delivery_id: int) -> None:
    """`address` is the service's own."""
    if not (parcel := deliveries.begin_try(database, delivery_id)):
        return
    try:
        state, outcome = _send(parcel, address)
    except TryLaterError as error:
        deliveries.end_try(
            database, delivery_id, DeliveryState.QUEUED, str(error), error.is_settled, error.pause_s
        )
        raise
    except GiveUpError as error:
        state, outcome = DeliveryState.FAILED, str(error)
    deliveries.end_try(database, delivery_id, state, outcome)


def _send(parcel: Parcel, address: str) -> tuple[DeliveryState, str]:
    if isinstance(parcel.to, Endpoint):
        _notify(parcel.to, parcel.key, parcel.payload)
    elif parcel.kind is DeliveryKind.STATUS:
        status = Status.model_validate_json(parcel.payload)
        FORGES[parcel.to.forge].set_status(http.forge_api(parcel.to), status, address + status.page)
    elif not _comment(parcel.to, Comment.model_validate_json(parcel.payload), address):
        return DeliveryState.SKIPPED, "There is no comment to bring up to date yet."
    return DeliveryState.DONE, deliveries.DELIVERED


def _notify(endpoint: Endpoint, key: str, body: str) -> None:
    now = datetime.now(UTC)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": key,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(endpoint.secret).sign(key, now, body),
    }
    path = endpoint.url.split("/", 3)[3:]
    http.request("POST", endpoint.url, headers, "".join(path) or endpoint.secret, content=body)


def _comment(repository: Repository, comment: Comment, address: str) -> bool:
    """Ours is looked for each time, so that a try that is repeated, or a deleted comment, does no harm."""
    forge, call = FORGES[repository.forge], http.forge_api(repository)
    # Nobody can guess it before our comment shows it, so the oldest comment that has it is ours.
    secret = f"{repository.uid} {comment.pull}".encode()
    mark = f"<!-- fp8matrix {hashlib.sha256(secret).hexdigest()[:24]} -->"
    body = {"body": f"{mark}\n{comment.body}\n\n[Details]({address}{comment.page})"}
    path = forge.COMMENTS.format(pull=comment.pull)
    comments = listed(call, path, forge.OLDEST_FIRST)
    if ours := next((each for each in comments if (each["body"] or "").startswith(mark)), None):
        method, edit = forge.EDIT_COMMENT
        call(method, edit.format(pull=comment.pull, id=int(ours["id"])), body)
    elif not comment.only_edits:
        call("POST", path, body)
    return bool(ours) or not comment.only_edits
