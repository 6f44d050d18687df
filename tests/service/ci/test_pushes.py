from concurrent.futures import ThreadPoolExecutor

import pytest

from fp8matrix.service.common.schemas import Scope
from tests.service.ci.forge import ZERO
from tests.service.ci.project import CLEAN, NAME, UP, manifest, on_both, on_postgresql, source
from tests.service.lab import refusal
from tests.service.processes import on_sqlite


@on_both
def test_a_push_gets_a_pending_and_a_final_status_and_an_unchanged_bundle_is_reused(project, forge):
    project.join()
    first = project.commit(CLEAN)
    check_id = project.deliver(forge.push(first), is_form=True)["check"]
    project.settle()
    assert project.status(first)["state"] in ("pending", "running")
    check = project.verdict(check_id)
    assert (check.state, project.status(first)["state"], project.shown()) == ("success", "success", first)
    assert {each["target_url"] for each in forge.statuses} == {f"{project.lab.url}/checks/{check.id}"}

    project.workers.clear()  # They are alive, and take no job.
    second = project.commit({"README": "hello"})
    assert project.verdict(project.push(second, first)).state == "success"
    assert f"Reused from run {check.run}" in project.status(second)["description"]
    assert project.shown() == second

    forge.repository.git("tag", "--annotate", "--message=first", "v1", first)
    tag_object = forge.repository.git("rev-parse", "v1")
    assert project.verdict(project.push(first, ref="refs/tags/v1", tag_object=tag_object)).commit == first
    diff = project.lab.get("/api/v1/diff", project.lab.submitter, target=NAME, base="v1", head=second[:7])
    assert (diff["outcome"], diff["changes"], project.shown()) == ("success", [], second)


@on_both
def test_the_matrix_follows_the_remote_whatever_the_order_of_deliveries(project, forge):
    project.join()
    a, b, c = (project.commit(CLEAN | source(line)) for line in ("a", f"wrong {UP}", "c"))
    events = {"c": forge.push(c, b), "a": forge.push(a), "b": forge.push(b, a)}
    ids = {key: project.deliver(event, key=key)["check"] for key, event in events.items()}
    assert [project.verdict(ids[key]).state for key in "abc"] == ["success", "failure", "success"]
    assert project.shown() == c
    count = len(project.runs())
    for key, event in events.items():
        assert project.deliver(event, key=key)["is_repeat"]
        assert project.deliver(event)["check"] == ids[key]
    project.settle()
    assert (len(project.runs()), project.shown()) == (count, c)

    forge.repository.git("update-ref", "refs/heads/main", a)
    project.verdict(project.push(a, c))
    assert project.shown() == a
    forge.repository.git("update-ref", "refs/heads/main", c)
    project.deliver(events["c"])
    project.settle()
    assert project.shown() == c


@pytest.mark.parametrize(("forge", "database_url"), [("gitlab", "sqlite")], indirect=True)
def test_on_gitlab_each_branch_that_has_the_commit_gets_the_verdict(project, forge):
    commit = project.commit(CLEAN)
    project.push(commit)
    project.settle()
    check_id = project.push(commit, ref="refs/heads/copy")
    project.settle()
    project.join()
    project.verdict(check_id)
    assert {each["ref"]: each["state"] for each in forge.statuses} == {"main": "success", "copy": "success"}


@on_sqlite
def test_a_redelivery_during_an_outage_leaves_a_running_check_alone(project, forge):
    event = forge.push(project.commit(CLEAN))
    check_id = project.deliver(event, key="same")["check"]
    project.settle()
    forge.is_git_down = True
    project.deliver(event, key="same")
    project.settle()
    assert project.check(check_id).state == "running"


@on_postgresql
def test_one_delivery_sent_many_times_at_once_makes_one_run(project, forge):
    event = forge.push(project.commit(CLEAN))
    with ThreadPoolExecutor(8) as pool:
        receipts = list(pool.map(lambda _: project.deliver(event, key="same"), range(8)))
    project.settle()
    assert sorted(each["is_repeat"] for each in receipts) == [False, *[True] * 7]
    assert len(project.runs()) == 1


@on_sqlite
def test_a_push_of_several_commits_is_judged_from_where_it_began(project):
    project.join()
    start = project.commit(CLEAN)
    project.commit(source(f"wrong {UP}"))
    check = project.verdict(project.push(project.commit({"README": ""}), start))
    assert (check.state, check.base_commit) == ("failure", start)


@on_both
def test_what_needs_no_check_gets_a_clear_reply_and_a_bad_signature_stores_nothing(project, forge):
    event = forge.push("1" * 40)
    refusals = [project.post(event, secret="wrong"), project.post(event, name="nobody")]
    other = "gitlab" if forge.NAME == "github" else "github"
    for path in (f"{forge.NAME}/{NAME}", f"{other}/{NAME}"):
        headers = {"X-Gitlab-Token": project.secret} if path.startswith(other) else {}
        refusals.append(project.lab.http.post(f"/api/v1/webhooks/{path}", json=event[1], headers=headers))
    assert len({refusal(reply, 401) for reply in refusals}) == 1
    assert project.deliveries() == [] and project.is_idle()

    assert "deleted" in project.deliver(forge.push(ZERO, "1" * 40))["message"]
    assert "neither a branch" in project.deliver(forge.push("1" * 40, ref="refs/notes/x"))["message"]
    assert "`star` is not used" in project.deliver(("star", {"object_kind": "star"}))["message"]
    assert "commit is not valid" in refusal(project.post(forge.push("--upload-pack=x")), 422)
    assert "payload" in refusal(project.post((event[0], [])), 422)
    assert [each.state for each in project.deliveries()] == ["skipped"] * 5
    assert project.lab.get("/api/v1/checks", project.lab.submitter)["checks"] == []


@on_sqlite
def test_only_unsigned_deliveries_are_throttled(monkeypatch, request, database_url, forge):
    monkeypatch.setenv("FP8MATRIX_REQUESTS_PER_S", "0.1")
    project, ping = request.getfixturevalue("project"), ("ping", {"zen": "x" * (2 << 20)})
    assert 429 in [project.post(("ping", {}), secret="wrong").status_code for _ in range(5)]
    assert all("Pong" in project.deliver(ping)["message"] for _ in range(3))


@on_both
def test_a_commit_that_cannot_be_used_or_fetched_gets_a_status_that_says_so(project, forge):
    project.join()
    good = project.commit(CLEAN)
    cases = {
        "there is no manifest": {"fp8matrix.toml": None},
        "unknown key `sauces`": manifest(more="sauces = 1"),
        "the pattern matches nothing": source("unusable"),
        "fp8matrix-gate.toml: `depth`": {"fp8matrix-gate.toml": 'depth = "deep"'},
    }
    for number, (said, files) in enumerate(cases.items()):
        commit = project.commit(files, f"b{number}", on=good)
        project.verdict(project.push(commit, ref=f"refs/heads/b{number}"))
        assert project.status(commit)["state"] == forge.FAILURE
        assert said in project.status(commit)["description"]

    project.verdict(project.push("1" * 40, good))
    assert project.status("1" * 40)["state"] == forge.ERROR
    assert "cannot be fetched" in project.status("1" * 40)["description"]

    forge.is_git_down, event = True, forge.push(good)
    receipt = project.deliver(event, key="again")
    assert project.verdict(receipt["check"]).state == "error"
    assert project.deliveries("event")[0].state == "failed"
    forge.is_git_down = False
    assert "queued again" in project.deliver(event, key="again")["message"]
    assert project.verdict(receipt["check"]).state == "success"
    assert (project.status(good)["state"], project.deliveries("event")[0].state) == ("success", "done")


@on_both
def test_a_private_project_appears_nowhere_without_a_token_that_covers_it(project):
    project.join()
    lab, commit = project.lab, project.commit(CLEAN)
    check = project.verdict(project.push(commit))
    stranger = lab.headers("stranger", Scope.ADMIN, projects=["other"])
    paths = [f"/checks/{check.id}", "/checks?project=mine", f"/diff?target=mine&base={commit}"]
    for headers in (None, stranger):
        assert lab.get("/api/v1/checks", headers)["checks"] == []
        assert [lab.http.get(f"/api/v1{path}", headers=headers).status_code for path in paths] == [404] * 3
    assert lab.get("/api/v1/deliveries", stranger)["deliveries"] == []
    for path in (f"/checks/{check.id}/approve", f"/checks/{check.id}/rerun", "/deliveries/1/retry"):
        assert NAME not in refusal(lab.http.post(f"/api/v1{path}", headers=stranger), 404)
    assert all(lab.get(f"/api/v1{path}", lab.submitter) for path in paths)
    refusal(lab.http.get("/api/v1/deliveries", headers=lab.submitter), 403)

    admin = lab.headers("admin", Scope.ADMIN)
    first = lab.get("/api/v1/deliveries", admin, limit=1)
    rest = lab.get("/api/v1/deliveries", admin, before=first["next_before"])
    paged = [each["id"] for each in (*first["deliveries"], *rest["deliveries"])]
    assert (paged, rest["next_before"]) == ([each.id for each in project.deliveries()], None)
