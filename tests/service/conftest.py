import os
from datetime import timedelta

import pytest
from sqlalchemy import MetaData

from fp8matrix.service import clock
from fp8matrix.service.listener import LOOPBACK, address, listen
from fp8matrix.service.server import serving
from fp8matrix.service.store import jobs
from fp8matrix.service.store.database import URL_VARIABLE, open_database
from tests.service.lab import Lab


@pytest.fixture
def database(tmp_path, monkeypatch):
    """An empty database: SQLite, or the one that FP8MATRIX_TEST_DATABASE_URL names, which is wiped."""
    url = os.environ.get("FP8MATRIX_TEST_DATABASE_URL", f"sqlite:///{tmp_path / 'test.db'}")
    monkeypatch.setenv(URL_VARIABLE, url)
    with open_database() as opened:
        yield opened
        if not opened.is_sqlite:
            tables = MetaData()
            tables.reflect(opened.engine)
            tables.drop_all(opened.engine)


@pytest.fixture
def lab(database):
    with listen(LOOPBACK, 0) as listener, serving(database, listener):
        running = Lab(database, address(listener))
        with running.http:
            yield running


@pytest.fixture
def pass_time(database, monkeypatch):
    """Moves the service's clock on by some leases, and lets it notice."""

    def advance(leases):
        before = clock.now
        monkeypatch.setattr(clock, "now", lambda: before() + timedelta(seconds=leases * clock.LEASE.seconds))
        jobs.expire_leases(database)

    return advance
