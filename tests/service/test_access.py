import re

import pytest
from sqlalchemy import text
from typer.testing import CliRunner

from fp8matrix.cli.service import app
from fp8matrix.core.fleet.protocol import PROTOCOL_HEADER, SUITE_HEADER
from fp8matrix.service.common.schemas import Scope
from fp8matrix.service.queue import tokens
from tests.service.lab import offer, refusal

# What each write needs. A new one fails the test below until it is listed.
NEEDS = {
    r"/api/v1/(workers|jobs)\b.*": Scope.WORKER,
    r"/api/v1/runs(/1/cancel|/1/rerun)?|/api/v1/(projects/1/bundles|checks/1/rerun)": Scope.SUBMIT,
    r"/api/v1/(projects/1|checks/1/approve|deliveries(/1/retry)?)": Scope.ADMIN,
    r"/api/v1/session": Scope.READ,
}


def test_every_write_needs_a_token_with_its_scope(lab):
    holders = {scope: lab.headers(f"only {scope}", scope) for scope in Scope}
    writes = [(method, re.sub(r"\{.+?\}", "1", path)) for method, path in lab.routes() if method != "GET"]
    writes.remove(("DELETE", "/api/v1/session"))  # Signing out only drops the caller's cookie.
    writes.remove(("POST", "/api/v1/ask"))  # It only reads, for a text that is too long for a URL.
    assert len(writes) > 10
    for method, path in [*writes, ("GET", "/api/v1/deliveries")]:
        if path.startswith("/api/v1/webhooks/"):  # It takes a signature in place of a token.
            assert (
                lab.http.post("/api/v1/webhooks/github/mine", headers=holders[Scope.ADMIN]).status_code == 401
            )
            continue
        (needed,) = (scope for pattern, scope in NEEDS.items() if re.fullmatch(pattern, path))
        assert f"--scope {needed}" in refusal(lab.http.request(method, path), 401)
        assert "unknown" in refusal(
            lab.http.request(method, path, headers={"Authorization": "Bearer x"}), 401
        )
        for scope, headers in holders.items():
            reply = lab.http.request(method, path, headers=headers)
            is_allowed = scope in (needed, Scope.ADMIN) or (scope, needed) == (Scope.SUBMIT, Scope.READ)
            lab.http.cookies.clear()
            assert (reply.status_code == 403 and "lacks the scope" in reply.text) != is_allowed


def test_a_token_is_stored_only_as_a_hash(database):
    secret = tokens.create(database, "me", [Scope.READ])
    with database.read() as session:
        assert secret not in repr(session.execute(text("SELECT * FROM tokens")).all())


def test_revoking_a_token_stops_its_worker_and_frees_its_job(lab):
    worker = lab.join()
    run = lab.submit()
    job = worker.claim()
    tokens.revoke(lab.database, "box")
    assert "revoked" in refusal(worker.report(job), 401)
    assert lab.job(run)["state"] == "queued"


def test_a_worker_reports_only_on_the_job_that_it_holds(lab):
    holder, other = lab.join("holder"), lab.join("other")
    lab.submit()
    job = holder.claim()
    assert "does not hold" in refusal(other.report(job), 409)
    other.id = holder.id
    assert "did not join with" in refusal(other.report(job), 403)
    assert lab.cells() == []


@pytest.mark.parametrize("header", [PROTOCOL_HEADER, SUITE_HEADER])
def test_a_worker_of_another_version_is_told_the_fix_whatever_its_body(lab, header):
    headers = {**lab.headers("old", Scope.WORKER), header: "99"}
    reply = lab.http.post("/api/v1/workers", json={"another": "shape"}, headers=headers)
    assert "Install the service's fp8matrix" in refusal(reply, 409)


def test_a_path_can_be_neither_announced_nor_queued(lab, tmp_path):
    worker = lab.join()
    announced = offer().model_dump()
    announced["targets"][0]["name"] = str(tmp_path)
    assert "targets.0.name" in refusal(worker.post("/workers", json=announced), 422)
    assert "unknown target" in refusal(lab.post_run(target=str(tmp_path)), 404)
    assert worker.claim() is None


def test_the_token_commands_create_list_and_revoke(database):
    def token(*arguments):
        return CliRunner().invoke(app, ["token", *arguments])

    secret = token("create", "ci", "--scope", "submit,read").stdout.strip()
    assert tokens.identify(database, secret).name == "ci"
    assert re.fullmatch(r"ci  .* UTC  read,submit\n", token("list").stdout)
    assert "exists" in str(token("create", "ci", "--scope", "read").exception)
    assert "Did you mean `worker`" in str(token("create", "box", "--scope", "wroker").exception)
    assert "Did you mean `ci`" in str(token("revoke", "cii").exception)
    assert token("revoke", "ci").exit_code == 0
    assert tokens.active(database) == []
