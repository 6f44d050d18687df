from datetime import timedelta

from fp8matrix.service.ci import pruning
from fp8matrix.service.common import clock
from fp8matrix.service.common.access import OPERATOR
from fp8matrix.service.common.schemas import Scope
from fp8matrix.service.queue import submissions
from tests.service.ci.project import CLEAN, DOWN, UP, answer, manifest, on_both, source
from tests.service.lab import eventually, refusal
from tests.service.processes import on_sqlite

BUILDS = {"sm_75": "compiled", "sm_86": "compiled"}


@on_both
def test_a_pull_request_is_judged_against_its_merge_base_in_one_comment(project, forge):
    project.join()
    fork_point = project.commit(CLEAN | source(f"wrong {DOWN}"))
    project.commit(source("main has fixed it since"))
    forge.comments += [{"id": number, "pull": 1, "body": "Looks good."} for number in range(120)]

    harmless = project.commit(source(f"wrong {DOWN}", "tidied"), "topic", on=fork_point)
    check = project.verdict(project.pull(harmless))
    assert (check.state, check.base_commit) == ("success", fork_point)
    assert check.base_run < check.run

    worse = project.commit(source(f"wrong {DOWN}", f"wrong {UP}"), "topic")
    project.verdict(project.pull(worse, before=harmless))
    assert project.status(worse, "pull")["state"] == forge.FAILURE
    (ours,) = forge.comments[120:]
    assert f"'{UP}' gave wrong bits: rounding" in ours["body"] and worse[:10] in ours["body"]
    assert project.shown() is None


@on_sqlite
def test_dropping_an_op_or_an_architecture_fails_and_an_error_is_nobodys_fault(project, forge):
    project.join()
    base = project.commit(CLEAN)
    cases = [
        (manifest(ops=[UP]), "failure", f"`{DOWN}` on sm_75: it was pass, and is gone"),
        (manifest(archs=["sm_86"]), "failure", "on sm_75: it was pass, and is gone"),
        (source(f"error {UP}"), "error", f"an error kept `{UP}`"),
    ]
    for number, (files, state, said) in enumerate(cases, 1):
        commit = project.commit(files, f"b{number}", on=base)
        project.verdict(project.pull(commit, number))
        assert project.status(commit, "pull")["state"] == state
        assert said in project.status(commit, "pull")["description"]
    assert "-archs = ['sm_75', 'sm_86']\n+archs = ['sm_86']" in forge.comments[1]["body"]


@on_both
def test_a_newer_push_cancels_the_older_runs_and_a_late_event_cancels_nothing(project, forge):
    base = project.commit(CLEAN)
    one, two, three = (project.commit(source(line), "topic", on=base) for line in "123")
    forge.repository.git("update-ref", "refs/heads/topic", one)
    events = forge.pull(one), forge.pull(two, before=one), forge.pull(three, before=two)
    old, pushed = project.deliver(events[0])["check"], project.push(one, ref="refs/heads/topic")
    project.settle()
    assert project.check(old).run == project.check(pushed).run

    forge.repository.git("update-ref", "refs/heads/topic", three)
    new = project.deliver(events[2])["check"]
    project.push(three, one, ref="refs/heads/topic")
    assert project.deliver(events[1])["check"] is None
    project.settle()
    states = {run.id: run.state for run in project.runs()}
    assert (states[project.check(old).run], states[project.check(new).run]) == ("cancelled", "queued")
    assert "moved on" in project.status(one, "pull")["description"]

    project.pull(three, is_closed=True)
    assert project.check(new).state == "cancelled"
    project.join()
    assert project.verdict(project.pull(three)).state == "success"


@on_both
def test_a_forks_commit_is_not_even_fetched_until_that_commit_is_approved(project, forge):
    project.join()
    lab, base = project.lab, project.commit(CLEAN)
    first = project.commit(source("1"), "refs/pull/1/head", on=base)
    held = project.pull(first, is_fork=True)
    project.settle()
    assert (forge.fetches, project.runs(), project.status(first, "pull")["state"]) == (0, [], "pending")

    admin = lab.headers("maintainer", Scope.ADMIN, projects=["mine"])
    refusal(lab.http.post(f"/api/v1/checks/{held}/approve", headers=lab.submitter), 403)
    lab.http.post(f"/api/v1/checks/{held}/approve", headers=admin).raise_for_status()
    check = project.verdict(held)
    assert (check.state, check.approved_by) == ("success", "maintainer")
    assert {each.state for each in project.deliveries()} <= {"done", "skipped"}
    assert "topic" not in {each.get("ref") for each in forge.statuses}

    second, third = (project.commit(source(line), "refs/pull/1/head") for line in "23")
    stale, latest = (
        project.pull(second, before=first, is_fork=True),
        project.pull(third, before=second, is_fork=True),
    )
    assert "cancelled" in refusal(lab.http.post(f"/api/v1/checks/{stale}/approve", headers=admin), 409)
    assert project.check(latest).state == "needs_approval"


@on_both
def test_with_every_gpu_away_a_pull_request_waits_and_ends_as_an_error(project, forge, pass_time):
    gpu = project.join()
    base = project.commit(CLEAN | {"fp8matrix-gate.toml": "deadline_s = 1000"})
    project.verdict(project.push(base))
    project.leave(gpu)
    project.join("builder", **BUILDS)
    lax = 'deadline_s = 100000\n[evidence]\nsm_75 = "compiled"\nsm_86 = "compiled"'
    commit = project.commit(source(f"wrong {UP}") | {"fp8matrix-gate.toml": lax}, "topic", on=base)
    check_id = project.pull(commit)
    project.settle()
    project.work()
    assert project.check(check_id).state == "running"
    pass_time(20)
    check = project.verdict(check_id)
    assert project.status(commit, "pull")["state"] == forge.ERROR
    assert "did not run" in check.description and "+[evidence]" in check.manifest_diff

    # Once the base branch itself says so, a build will do.
    project.commit({"fp8matrix-gate.toml": lax})
    admin = project.lab.headers("admin", Scope.ADMIN)
    retry = f"/api/v1/deliveries/{project.deliveries('event')[0].id}/retry"
    project.lab.http.post(retry, headers=admin).raise_for_status()
    assert "4 build only" in project.verdict(check_id).description
    assert project.status(commit, "pull")["state"] == "success"


@on_sqlite
def test_an_outage_that_left_the_base_unchecked_lowers_no_minimum(project):
    gpu = project.join()
    project.verdict(project.push(project.commit(CLEAN)))
    project.leave(gpu)
    project.join("builder", **BUILDS)
    unchecked = project.commit(source("merged during the outage"))
    project.pull(project.commit(source("new"), "topic", on=unchecked))
    project.settle()
    assert [job.min_evidence for job in project.runs()[0].jobs] == ["forwarded", "native"]


@on_sqlite
def test_a_gpu_that_joins_between_base_and_head_does_not_blame_the_head_for_an_old_fault(project):
    builder = project.join("builder", **BUILDS)
    base = project.commit(CLEAN | source(f"wrong {UP}"))
    check_id = project.pull(project.commit(source(f"wrong {UP}", "tidied"), "topic", on=base))
    project.settle()
    for _ in BUILDS:
        answer(builder, builder.claim()).raise_for_status()
    project.join()
    assert project.verdict(check_id).state == "success"


@on_sqlite
def test_a_second_pull_request_cannot_turn_a_failed_commit_green(project):
    project.join()
    base = project.commit(CLEAN)
    faulty = project.commit(source(f"wrong {UP}"), "stack", on=base)
    commit = project.commit({"README": ""}, "topic", on=faulty)
    assert project.verdict(project.pull(commit, 1)).state == "failure"
    assert project.verdict(project.pull(commit, 2, base="stack")).state == "success"
    assert project.status(commit, "pull")["state"] == "failure"
    project.pull(commit, 1, is_closed=True)
    project.settle()
    assert project.status(commit, "pull")["state"] == "success"


@on_both
def test_a_pull_request_that_is_given_another_base_is_judged_again(project, forge):
    project.join()
    faulty = project.commit(source(f"wrong {UP}"), "stack", on=project.commit(CLEAN))
    commit = project.commit({"README": ""}, "topic", on=faulty)
    assert project.verdict(project.pull(commit, base="stack")).state == "success"
    name, payload = forge.pull(commit)
    if forge.NAME == "github":
        payload |= {"action": "edited", "changes": {"base": {"ref": {"from": "stack"}}}}
    else:
        payload["object_attributes"]["action"] = "update"
    project.verdict(project.deliver((name, payload))["check"])
    assert project.status(commit, "pull")["state"] == forge.FAILURE
    assert len(forge.comments) == 1


@on_sqlite
def test_repairing_the_manifest_is_not_blamed_for_old_faults(project):
    project.join()
    old = project.commit(CLEAN | source(f"wrong {UP}"))
    broken = project.commit({"fp8matrix.toml": "["})
    check = project.verdict(project.pull(project.commit(manifest(), "topic", on=broken)))
    assert (check.state, check.base_commit) == ("success", old)

    rejected = project.commit(manifest() | source("unusable"))
    check = project.verdict(project.pull(project.commit(source(f"wrong {UP}"), "other", on=rejected), 2))
    assert check.state == "error" and "may have been there already" in check.description


@on_sqlite
def test_a_problem_that_the_base_has_too_is_not_the_authors_fault(project):
    project.join()
    good = project.commit(CLEAN)
    cases = (
        {"fp8matrix.toml": None},
        {"fp8matrix.toml": "["},
        {"fp8matrix-gate.toml": "["},
        source("unusable"),
    )
    for number, files in enumerate(cases, 1):
        commit = project.commit({"README": ""}, f"b{number}", on=project.commit(files, on=good))
        check = project.verdict(project.pull(commit, number))
        assert check.state == "error" and "as in the base" in check.description


@on_sqlite
def test_repairing_the_gate_passes_and_moves_the_matrix_but_cannot_loosen_it(project):
    gpu = project.join()
    broken = project.commit(CLEAN | {"fp8matrix-gate.toml": 'depth = "deep"'})
    repair = project.commit({"fp8matrix-gate.toml": 'depth = "quick"\n[evidence]\nsm_86 = "compiled"'})
    check = project.verdict(project.push(repair, broken))
    assert (check.state, project.shown()) == ("success", repair)
    assert "defaults" in check.notes[0] and project.runs()[0].request.depth is None

    project.leave(gpu)
    project.commit({"fp8matrix-gate.toml": "["})
    project.pull(project.commit(source("new"), "topic", on=repair))
    project.settle()
    assert [job.min_evidence for job in project.runs()[0].jobs] == ["forwarded", "native"]


@on_sqlite
def test_a_fault_that_only_an_earlier_compiler_gave_excuses_no_regression(project):
    old = project.join("old", "nvcc 12")
    base = project.commit(CLEAN | source(f"wrong on old {UP}"))
    project.verdict(project.push(base))
    project.leave(old)
    project.join("new")
    commit = project.commit(source(f"wrong {UP}"), "topic", on=base)
    assert project.verdict(project.pull(commit)).state == "failure"


@on_sqlite
def test_a_commit_that_failed_does_not_pass_by_being_run_again_on_a_like_gpu(project):
    first, base = project.join("first"), project.commit(CLEAN)
    commit = project.commit(source(f"wrong on first {UP}"), "topic", on=base)
    check = project.verdict(project.pull(commit))
    project.leave(first)
    project.join("second")
    submissions.rerun(project.database, OPERATOR, check.run)
    project.work()
    assert project.verdict(project.pull(project.commit({"README": ""}, "topic"), 2)).state == "failure"


@on_both
def test_a_base_that_ran_on_another_compiler_is_run_again_before_anyone_is_blamed(project):
    old = project.join("old", "nvcc 12")
    base = project.commit(CLEAN | source(f"wrong on new {UP}"))
    project.verdict(project.push(base))
    project.leave(old)
    check_id = project.pull(project.commit(source(f"wrong on new {UP}", "tidied"), "topic", on=base))
    project.settle()
    project.join("new")
    assert project.verdict(check_id).state == "success"


@on_sqlite
def test_a_change_that_may_be_the_compilers_is_an_error_that_names_both(project, forge):
    old, new = project.join("old", "nvcc 12"), project.join("new")
    project.workers.clear()
    base = project.commit(CLEAN)
    check_id = project.pull(project.commit(source(f"wrong {UP}"), "topic", on=base))
    for worker in (old, old, new, new, old, old):
        answer(worker, eventually(worker.claim, 10)).raise_for_status()
    check = project.verdict(check_id)
    assert check.state == "error" and "nvcc 12, and this commit with nvcc 13" in check.description
    assert "gave wrong bits" in forge.comments[0]["body"]


@on_sqlite
def test_a_green_commit_is_pending_as_soon_as_it_heads_another_pull_request(project, forge):
    project.join()
    faulty = project.commit(source(f"wrong {UP}"), "stack", on=project.commit(CLEAN))
    commit = project.commit({"README": ""}, "topic", on=faulty)
    project.verdict(project.pull(commit, 1, base="stack"))
    forge.is_git_down = True
    project.verdict(project.pull(commit, 2))
    assert [each.summary.split()[0] for each in project.deliveries("status")[:3]] == [
        "error",
        "queued",
        "success",
    ]


@on_sqlite
def test_a_fork_waits_for_as_long_as_it_is_open_and_its_comment_says_what_to_do(project, forge):
    commit = project.commit(source("1"), "refs/pull/1/head", on=project.commit(CLEAN))
    held = project.pull(commit, is_fork=True)
    project.settle()
    assert f"`fp8matrix project approve mine {commit}`" in forge.comments[0]["body"]
    pruning.prune(project.database, clock.now() + timedelta(days=1))
    assert project.check(held).state == "needs_approval"

    project.pull(commit, is_fork=True, is_closed=True)
    project.settle()
    (comment,) = forge.comments
    assert "was closed" in comment["body"]


@on_both
def test_another_repositorys_pull_request_is_not_taken_for_ours(project, forge):
    name, payload = forge.pull(project.commit(source("1"), "topic", on=project.commit(CLEAN)))
    outer, inner = (
        ("repository", "full_name") if forge.NAME == "github" else ("project", "path_with_namespace")
    )
    foreign = project.deliver((name, payload | {outer: {inner: "team/website"}}), key="same")
    assert foreign["check"] is None and "`team/website`" in foreign["message"]
    assert project.deliver((name, payload | {outer: {inner: "Team/Kernels"}}), key="same")["check"]
