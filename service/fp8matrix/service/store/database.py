"""Opens the database and hands out transactions. All that differs between the two engines is here."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session

from fp8matrix import migrations
from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.core.settings import data_dir
from fp8matrix.service.store.tables import Base

URL_VARIABLE = "FP8MATRIX_DATABASE_URL"

# `FOR NO KEY UPDATE`. A plain `FOR UPDATE` would also block the checks of foreign keys, and deadlock.
ROW_LOCK: dict[str, Any] = {"key_share": True}

_BUSY_TIMEOUT_S = 30
_MIGRATION_LOCK = 0xF8


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = create_engine(url, connect_args={"timeout": _BUSY_TIMEOUT_S})
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        else:
            self.engine = create_engine(url, pool_pre_ping=True)
        self._writer = self.engine.execution_options(writes=True)
        # SQLite's own writers wait by sleeping and polling, which starves some of them.
        self._turn = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self._turn, Session(self._writer) as session, session.begin():
            yield session

    def check(self) -> None:
        with self.read() as session:
            session.execute(select(1))

    def migrate(self) -> None:
        with self.write() as session:
            if not self.is_sqlite:
                session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            migrations.upgrade(session.connection())


@contextmanager
def open_database() -> Iterator[Database]:
    """The configured database, migrated to the current schema."""
    url = _configured_url()
    try:
        database = Database(url)
    except ImportError as error:
        raise MachineError(f"PostgreSQL needs a driver ({error}). Install `fp8matrix[postgres]`.") from error
    try:
        database.migrate()
    except DBAPIError as error:
        raise MachineError(f"cannot open the database {url}: {error.orig}") from error
    except CommandError as error:
        raise MachineError(f"the database {url} is from a newer fp8matrix ({error}). Upgrade.") from error
    try:
        yield database
    finally:
        database.engine.dispose()


def insert_missing(session: Session, table: type[Base], rows: Sequence[Mapping[str, Any]]) -> None:
    """Inserts the rows whose keys are not taken, even by a transaction that runs at the same time."""
    insert = sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert
    session.execute(insert(table).on_conflict_do_nothing(), rows)


def _configured_url() -> URL:
    if not (text := os.environ.get(URL_VARIABLE)):
        try:
            data_dir().mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise MachineError(f"cannot create the data folder: {error}. Set FP8MATRIX_DATA_DIR.") from error
        return URL.create("sqlite", database=str(data_dir() / "fp8matrix.db"))
    malformed = UsageError(f"{URL_VARIABLE} must be `sqlite:///FILE` or `postgresql://USER@HOST/NAME`.")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise malformed from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise malformed


def _configure_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # `_begin_sqlite` starts transactions instead of the driver.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that reads and then writes fails at once, unless it took the write lock first.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
