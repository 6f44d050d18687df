"""The worker's loop against a running service. Each test ends it as Ctrl-C would."""

import logging
import threading
from datetime import timedelta

import pytest

from fp8matrix.core.errors import UsageError
from fp8matrix.core.protocol import Assignment
from fp8matrix.core.runs import Request
from fp8matrix.service import clock
from fp8matrix.service.listener import LOOPBACK, address, listen
from fp8matrix.service.schemas import RunRequest, Scope
from fp8matrix.service.server import serving
from fp8matrix.service.store import jobs, runs, tokens, versions
from fp8matrix.worker.agent import Agent
from fp8matrix.worker.connection import Connection
from tests.service.lab import OP, eventually, offer, report_on


def connect(lab):
    return Connection(lab.url, tokens.create(lab.database, "agent", [Scope.WORKER]))


def work(connection, *steps):
    """Runs a job with each step in turn, and is interrupted in the job after the last."""
    remaining = iter(steps)

    def run(request):
        if step := next(remaining, None):
            return step(request)
        raise KeyboardInterrupt

    with connection, pytest.raises(KeyboardInterrupt):
        Agent(connection, offer("agent"), run).work()


def succeed(request):
    return report_on(request, offer("agent"))


def test_it_reports_each_job_and_hands_back_the_one_that_is_interrupted(lab):
    lab.join()
    first, second = lab.submit(), lab.submit()
    work(connect(lab), succeed)
    assert (lab.job(first)["verdicts"], lab.job(first)["worker"]) == ({"pass": 1}, "agent")
    assert (lab.job(second)["state"], lab.job(second)["notes"]) == ("queued", [])


def test_it_outlives_a_job_that_raises_or_whose_report_is_refused(lab):
    def misuse(_request):
        raise UsageError("no such kernel")

    lab.join()
    doomed, _ = lab.submit(), lab.submit()
    work(connect(lab), misuse, lambda _: 1 / 0, lambda request: report_on(request, offer(version="9")))
    job = lab.job(doomed)
    assert job["state"] == "error"
    for note, reason in zip(job["notes"], ["no such kernel", "ZeroDivisionError", "kernels 9"], strict=True):
        assert reason in note


def test_it_sends_heartbeats_while_a_job_runs(lab, monkeypatch):
    beats, heartbeat = [], jobs.heartbeat
    monkeypatch.setattr(clock, "HEARTBEAT", timedelta(milliseconds=10))
    monkeypatch.setattr(jobs, "heartbeat", lambda *arguments: beats.append(heartbeat(*arguments)))
    lab.join()
    run, _ = lab.submit(), lab.submit()
    work(connect(lab), lambda request: eventually(lambda: len(beats) >= 3) and succeed(request))
    assert lab.job(run)["state"] == "done"


def test_it_never_runs_a_target_that_it_did_not_offer(lab, monkeypatch, tmp_path):
    lab.join()
    run, _ = lab.submit(), lab.submit()
    claim = jobs.claim

    def with_a_path(*arguments):
        job = claim(*arguments)
        return Assignment(job=1, attempt=job.attempt, request=Request(str(tmp_path))) if job.job == 1 else job

    monkeypatch.setattr(jobs, "claim", with_a_path)
    work(connect(lab))
    assert lab.job(run)["state"] == "error"
    assert "does not offer the target" in lab.job(run)["notes"][0]


def test_a_report_waits_out_a_restart_of_the_service(database, caplog):
    caplog.set_level(logging.WARNING)
    listener = listen(LOOPBACK, 0)
    port = listener.getsockname()[1]
    connection = Connection(address(listener), tokens.create(database, "agent", [Scope.WORKER]))
    running, stopped = threading.Event(), threading.Event()

    def slow(request):
        running.set()
        stopped.wait()
        return succeed(request)

    agent = threading.Thread(target=work, args=(connection, slow), daemon=True)
    with listener, serving(database, listener):
        agent.start()
        eventually(lambda: versions.targets(database).targets)
        run = runs.submit(database, RunRequest(target="kernels", ops=[OP]), "me")
        eventually(running.is_set)
    stopped.set()
    eventually(lambda: "Cannot reach" in caplog.text)
    with listen(LOOPBACK, port) as again, serving(database, again):
        agent.join()
    assert [(job.state, job.attempt) for job in runs.get(database, run.id).jobs] == [
        ("done", 1),
        ("queued", 1),
    ]


def test_a_bad_token_or_address_is_named(lab):
    for server, token, cause in [
        (lab.url, "fp8m_wrong", "the token is unknown or revoked"),
        (lab.url, "two\nlines", "the token is malformed"),
        (f"{lab.url}/elsewhere", "fp8m_x", "Is that the address of an fp8matrix service"),
        (lab.url.removeprefix("http://"), "fp8m_x", "not a service's address"),
    ]:
        with pytest.raises(UsageError, match=cause), Connection(server, token) as connection:
            connection.join(offer())
