"""A database of each released schema, with what that release's API answered about it."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest

from fp8matrix.service import clock
from fp8matrix.service.store import tokens
from tests.service.lab import OP, Lab, offer

STORED = Path(__file__).with_name("stored")


@pytest.fixture(params=sorted(path.stem for path in STORED.glob("*.json")))
def answers(request, database_url, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: datetime(2027, 1, 1, 13, tzinfo=UTC))
    engine, _, path = database_url.partition(":///" if database_url.startswith("sqlite") else "://")
    dump = (STORED / f"{request.param}.{engine}.sql").read_text()
    if engine == "sqlite":
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(dump)
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute(dump)
    return json.loads((STORED / f"{request.param}.json").read_text())


def within(old, new):
    """`new` without the fields that were added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(value, new[key]) for key, value in old.items() if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


@pytest.fixture
def lab(answers, service_url, database):
    tokens.revoke(database, "submitter")
    with (running := Lab(database, service_url)).http:
        yield running


def test_it_answers_as_it_did(answers, lab):
    assert {path: within(old, lab.http.get(path).json()) for path, old in answers.items()} == answers
    assert tokens.identify(lab.database, "fp8m_stored2").name == "first"


def test_its_queued_job_runs_and_new_results_meet_the_old(lab):
    worker = lab.join_with(offer("third"))
    assert worker.claim().request.min_evidence == "forwarded"
    lab.submit()
    worker.drain()
    assert not lab.get("/api/v1/runs", unfinished=True)["runs"]
    (cell,) = lab.cells(op=OP, arch="sm_86")
    history = lab.get(cell["url"])["history"]
    assert [seen["result"]["verdict"] for seen in history] == ["pass", "wrong", "pass"]
    assert cell["verdict"] == "pass"  # A newer suite replaces what an older one said.
