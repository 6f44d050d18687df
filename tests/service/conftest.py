import shutil
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import make_url

from fp8matrix.service.common import clock
from fp8matrix.service.db.database import URL_VARIABLE, Database, open_database
from fp8matrix.service.queue import jobs
from fp8matrix.service.web.listener import LOOPBACK, address, listen
from fp8matrix.service.web.server import serving
from tests.service.lab import Lab
from tests.service.postgres import Postgres, programs
from tests.service.processes import Command


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        pytest.skip("needs PostgreSQL's server programs")
    with Postgres("fsync=off") as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path, monkeypatch):
    """Of an empty database of each engine, which commands then use."""
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path / 'test.db'}"
    else:
        url = request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv(URL_VARIABLE, url)
    return url


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """A new SQLite database, since copying one is quicker than migrating."""
    file = tmp_path_factory.mktemp("migrated") / "new.db"
    Database(make_url(f"sqlite:///{file}")).migrate()
    return file


@pytest.fixture
def database(database_url, migrated):
    if (url := make_url(database_url)).drivername == "sqlite" and not Path(url.database).exists():
        shutil.copy(migrated, url.database)
    with open_database() as opened:
        yield opened
    opened.engine.clear_compiled_cache()  # SQLAlchemy's mappers keep the last 150 engines alive.


@pytest.fixture
def start(database_url, tmp_path):
    """Starts `fp8matrix` commands as processes, and stops them at the end."""
    started = []

    def begin(*arguments, **environment):
        started.append(Command(tmp_path / f"{len(started)}.log", arguments, environment))
        return started[-1]

    yield begin
    for command in reversed(started):
        command.stop()
        print(command.output)


@pytest.fixture
def service_url(database):
    """Without the warm-up, whose queries would mix with a test's own."""
    with listen(LOOPBACK, 0) as listener, serving(database, listener, warms_up=False):
        yield address(listener)


@pytest.fixture
def lab(database, service_url):
    with (running := Lab(database, service_url)).http:
        yield running


@pytest.fixture
def pass_time(database, monkeypatch):
    """Moves the service's clock on by some leases, and lets it notice."""

    def advance(leases):
        before = clock.now
        monkeypatch.setattr(clock, "now", lambda: before() + timedelta(seconds=leases * clock.LEASE.seconds))
        jobs.expire_leases(database)
        jobs.expire_runs(database)

    return advance
