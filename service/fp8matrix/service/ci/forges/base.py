"""What a forge's module provides. It knows its forge's spellings, and nothing of checks."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

from fp8matrix.service.ci.errors import GiveUpError
from fp8matrix.service.common.check_schemas import Event, EventKind, NewPipeline, Status

Headers = Mapping[str, str]  # With names in lower case.

# Takes a method, a path under the repository's own in the API, and a body. Returns the reply's JSON.
Call = Callable[[str, str, Mapping[str, str | int] | None], Any]

NO_COMMIT = "0" * 40

_PAGE = 100
_MOST_PAGES = 30
_KINDS = {"refs/heads/": EventKind.PUSH, "refs/tags/": EventKind.TAG}


class IgnoredError(Exception):
    """The event calls for no check. The message says why."""


class Forge(Protocol):
    GIT_USER: str  # What git gives as the name, with the token as the password.
    SET_UP: str  # Where a maintainer pastes the address and the secret.
    EDIT_COMMENT: tuple[str, str]  # The method, and the path with `{pull}` and `{id}`.
    COMMENTS: str  # The path, with `{pull}`.
    OLDEST_FIRST: str  # The query that lists them so.
    PULLS: str  # The path that lists pull requests. One's own is under it, by number.
    ONLY_OPEN: str  # The query that lists those, the newest first.

    def api_url(self, origin: str) -> str:
        """Of the instance at `https://HOST`."""

    def repository_path(self, path: str) -> str:
        """Under the API's address."""

    def is_signed(self, headers: Headers, body: bytes, secret: str) -> bool: ...

    def delivery_id(self, headers: Headers) -> str | None:
        """The same on a redelivery."""

    def sender(self, payload: Any) -> str | None:
        """The `OWNER/NAME` of the repository that the event is about."""

    def read(self, headers: Headers, payload: Any) -> Event | NewPipeline:
        """Raises `IgnoredError`, or what a payload of another shape leads to."""

    def read_pull(self, pull: Any) -> Event:
        """From one as the API gives it."""

    def set_status(self, call: Call, status: Status, link: str) -> None: ...


def listed(call: Call, path: str, query: str) -> Iterator[Any]:
    """A list's items, a page at a time."""
    for page in range(1, _MOST_PAGES + 1):
        yield from (items := call("GET", f"{path}?per_page={_PAGE}&page={page}{query}", None))
        if len(items) < _PAGE:
            return
    raise GiveUpError(f"`{path}` lists over {_PAGE * _MOST_PAGES:,}, too many to look through.")


def pushed(ref: str, before: str | None, commit: str | None) -> Event:
    if not commit or commit == NO_COMMIT:
        raise IgnoredError("The ref was deleted, which leaves nothing to check.")
    for prefix, kind in _KINDS.items():
        if ref.startswith(prefix):
            is_known = kind is EventKind.PUSH and before != NO_COMMIT
            return Event(
                kind=kind, ref=ref.removeprefix(prefix), commit=commit, before=before if is_known else None
            )
    raise IgnoredError("The ref is neither a branch nor a tag.")
