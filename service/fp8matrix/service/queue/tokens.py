"""Bearer tokens. Only their hashes are stored; they are random enough to need no salt."""

import hashlib
import secrets
from collections.abc import Iterable

from sqlalchemy import bindparam, select

from fp8matrix.core.errors import UsageError, unknown
from fp8matrix.core.fleet.protocol import checked_name
from fp8matrix.service.common import clock
from fp8matrix.service.common.schemas import Scope, TokenInfo
from fp8matrix.service.db.database import Database, Topic, announce
from fp8matrix.service.db.tables import TokenRow
from fp8matrix.service.errors import UnauthorizedError
from fp8matrix.service.queue import workers

_ACTIVE = select(TokenRow).where(TokenRow.revoked_at.is_(None)).order_by(TokenRow.id)
_BY_DIGEST = select(*(getattr(TokenRow, name) for name in TokenInfo.model_fields)).filter_by(
    revoked_at=None, digest=bindparam("digest")
)


def create(database: Database, name: str, scopes: Iterable[Scope], projects: Iterable[str] = ()) -> str:
    """Makes a token and returns its secret, which cannot be had again. No projects means all."""
    if not (name.strip() and name.isprintable() and len(name) <= 200):
        raise UsageError("a token's name must be 1 to 200 printable characters.")
    limits = sorted(set(map(checked_name, projects))) or None
    secret = f"fp8m_{secrets.token_urlsafe(32)}"
    with database.write() as session:
        if session.scalar(_ACTIVE.where(TokenRow.name == name)):
            raise UsageError(f"a token named `{name}` exists. Revoke it, or choose another name.")
        row = TokenRow(name=name, digest=_digest(secret), scopes=sorted({*scopes}), projects=limits)
        row.created_at = clock.now()
        session.add(row)
    return secret


def active(database: Database) -> list[TokenInfo]:
    with database.read() as session:
        return [_info(row) for row in session.scalars(_ACTIVE)]


def revoke(database: Database, name: str) -> None:
    """Ends a token. The jobs that its workers hold go back to the queue."""
    with database.write() as session:
        rows = session.scalars(_ACTIVE).all()
        if not rows:
            raise UsageError(f"unknown token `{name}`. There are no tokens.")
        if not (named := [row for row in rows if row.name == name]):
            raise unknown("token", name, (row.name for row in rows))
        for row in named:
            row.revoked_at = clock.now()
            workers.retire_all(session, row.id)
        announce(session, Topic.RUNS)  # Its open pages then close at once.


def identify(database: Database, secret: str) -> TokenInfo:
    with database.read() as session:
        if row := session.connection().execute(_BY_DIGEST, {"digest": _digest(secret)}).first():
            return _info(row)
    raise UnauthorizedError(
        "the token is unknown or revoked. Make one with `fp8matrix token create` where the service runs."
    )


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def _info(row: object) -> TokenInfo:
    return TokenInfo.model_validate(row, from_attributes=True)
