"""Users' kernel sets: bundles, reuse, publishing, and who may see them."""

import re

import pytest

from fp8matrix.core.results.result import Verdict
from fp8matrix.service.common.schemas import Scope
from fp8matrix.worker.fleet.offer import describe
from fp8matrix.worker.machine import Machine
from tests.service.lab import OP, WRONG, bundle_of, offer, refusal

SECRET = "skunkworks"
COMMIT = "c0ffee12" * 5


@pytest.fixture
def submit(lab, tmp_path):
    def upload_and_run(source="", project=SECRET, **request):
        uploaded = lab.upload(project, bundle_of(tmp_path / "set", source).data).raise_for_status().json()
        return lab.submit(target=project, version=uploaded["version"], **request)

    return upload_and_run


def cells(lab, **params):
    return lab.cells(headers=lab.submitter, target=SECRET, **params)


def test_a_worker_gets_the_bundle_of_the_job_that_it_holds_and_no_other(lab, submit, tmp_path):
    holder, other = lab.join("holder"), lab.join("other")
    run = submit(archs=[])
    assert [job["arch"] for job in lab.get(run, lab.submitter)["jobs"]] == ["sm_75", "sm_86"]
    job = holder.claim()
    assert holder.send("bundle", job).content == bundle_of(tmp_path / "set").data
    assert "does not hold" in refusal(other.send("bundle", job), 409)
    holder.report(job).raise_for_status()
    assert "does not hold" in refusal(holder.send("bundle", job), 409)


def test_the_matrix_changes_only_on_publishing_and_only_once_there_are_results(lab, submit):
    worker = lab.join()
    submit("first")
    worker.drain()
    assert cells(lab) == []
    submit("first", publish=True, commit=COMMIT, tag="v1")
    (first,) = cells(lab)
    submit("draft")
    worker.drain(**WRONG)
    submit("second", publish=True)
    assert cells(lab) == [first]
    worker.drain(**WRONG)
    assert [cell["verdict"] for cell in cells(lab)] == ["wrong"]
    for name in ("v1", COMMIT[:7]):
        assert cells(lab, version=name) == [first | {"url": first["url"].replace(first["version"], name)}]


def test_the_version_published_last_is_shown_whichever_finishes_last(lab, submit):
    slow, quick = lab.join("slow"), lab.join("quick")
    submit("older", publish=True)
    held = slow.claim()
    submit("newer", publish=True)
    quick.drain()
    slow.report(held, **WRONG).raise_for_status()
    assert [cell["verdict"] for cell in cells(lab)] == ["pass"]


def test_a_submission_cannot_move_a_published_name(lab, submit, tmp_path):
    submit("first", publish=True, commit=COMMIT)
    version = lab.upload(SECRET, bundle_of(tmp_path, "other").data).json()["version"]
    for name in ({"commit": COMMIT}, {"tag": COMMIT}):
        assert "Only publishing moves it" in refusal(
            lab.post_run(target=SECRET, version=version, **name), 409
        )


def test_results_are_reused_only_for_the_same_bundle_inputs_and_toolchain(lab, submit):
    def is_reused(*arguments, **request):
        job = lab.job(submit(*arguments, **request))
        worker.drain()
        return job["reused_from"] is not None

    worker = lab.join()
    assert not is_reused()
    again = lab.get(submit(), lab.submitter)
    assert (again["state"], again["jobs"][0]["reused_from"], again["jobs"][0]["verdicts"]) == (
        "done",
        1,
        {"pass": 1},
    )
    assert lab.get(f"{again['url']}/reports", lab.submitter)["reports"][0]["results"][0]["op"] == OP
    assert not any([is_reused("edited"), is_reused(seed=9), is_reused(large=False), is_reused(reuse=False)])
    worker.leave()
    worker = lab.join_with(offer("upgraded").model_copy(update={"toolchain": "nvcc 14"}))
    assert [is_reused(), is_reused()] == [False, True]


def test_an_error_or_weaker_evidence_is_not_reused(lab, submit):
    laptop = lab.join("laptop", sm_86="compiled")
    submit()
    laptop.drain(verdict=Verdict.ERROR)
    assert lab.job(submit())["state"] == "queued"
    laptop.drain()
    assert lab.job(submit(min_evidence="forwarded"))["state"] == "queued"
    lab.join("gpu")
    assert lab.job(submit())["state"] == "queued"


def test_a_pass_is_not_reused_if_the_same_job_has_also_failed(lab, submit):
    worker = lab.join()
    submit()
    worker.drain(**WRONG)
    submit(reuse=False)
    worker.drain()
    assert lab.job(submit())["state"] == "queued"


def test_upgrading_any_package_changes_a_worker_s_toolchain(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (installed := tmp_path / "their_kernels-1.0.dist-info").mkdir()
    before = describe(Machine()).toolchain
    assert describe(Machine()).toolchain == before
    installed.rename(tmp_path / "their_kernels-1.1.dist-info")
    assert describe(Machine()).toolchain != before


def test_python_kernels_wait_for_a_worker_that_opts_in(lab, tmp_path):
    (tmp_path / "ops.py").write_text("def f(x): ...")
    function = (
        'archs = ["sm_86"]\n[[function]]\nops = ["cast.f32.e5m2"]\ncall = "ops.py:f"\narrays = "cupy"\n'
    )
    version = lab.upload(SECRET, bundle_of(tmp_path, more=function).data).raise_for_status().json()["version"]
    run = lab.submit(target=SECRET, version=version)
    assert lab.join().claim() is None
    assert "--allow-python" in lab.job(run)["waiting_for"]
    willing = offer("willing")
    willing.stacks["cupy"] = willing.stacks["cuda"]
    assert lab.join_with(willing).claim()


def test_a_token_is_good_only_for_its_projects(lab, submit, tmp_path):
    limited, data = lab.headers("limited", Scope.ADMIN, projects=["Other"]), bundle_of(tmp_path).data
    before = refusal(lab.upload(SECRET, data, limited), 403)
    run = submit()
    assert refusal(lab.upload(SECRET, data, limited), 403) == before
    refusal(lab.http.post("/api/v1/runs", json={"target": SECRET}, headers=limited), 403)
    refusal(lab.http.post(f"{run}/cancel", headers=limited), 404)
    refusal(lab.http.patch(f"/api/v1/projects/{SECRET}", json={"is_public": True}, headers=limited), 403)
    assert lab.upload("other", data, limited).status_code == 201

    worker = lab.join_with(offer("theirs"), projects=["other"])
    assert worker.claim() is None
    assert "kernels" not in lab.http.get("/api/v1/targets").text  # Nor may it write to the public matrix.
    submit(project="other")
    assert worker.claim().request.target == "other"


def test_a_project_and_an_installed_target_never_share_a_name(lab, submit, tmp_path):
    lab.join()
    for name in ("kernels", "Torch"):
        assert "another name" in refusal(lab.upload(name, bundle_of(tmp_path).data), 409)
    submit(publish=True)
    impostor = lab.join("impostor", target=SECRET, sm_90="native")
    assert impostor.claim() is None
    assert SECRET not in lab.http.get("/api/v1/targets").text + lab.http.get("/api/v1/workers").text


def test_a_private_project_appears_on_no_route_until_it_is_made_public(lab, submit):
    worker = lab.join()
    lab.submit()
    worker.drain()
    run = submit(publish=True, commit=COMMIT)
    worker.drain(**WRONG, message="the confidential kernel")
    submit("held")
    worker.claim()
    version = cells(lab)[0]["version"]

    routes, replies = lab.routes(), {}

    def fetch(headers, path, params):
        """Many requests do not name the project, and so are the same for each name."""
        if (key := str((headers, path, params))) not in replies:
            with lab.http.stream("GET", path, params=params, headers=headers) as reply:
                is_endless = reply.headers.get("content-type", "").startswith("text/event-stream")
                text = "" if is_endless else reply.read().decode(errors="replace")
            assert reply.status_code < 500, (path, text)
            replies[key] = reply.status_code, text, path
        return replies[key]

    def seen(headers, name):
        values = {"target": name, "project": name, "arch": "sm_86", "op": OP}
        query = {"target": name, "base": COMMIT, "head": COMMIT, "q": "e4m3fn 3090", "project": name}
        texts = []
        for method, route in routes:
            path = re.sub(r"\{(\w+).*?\}", lambda part: values.get(part[1], run[-1]), route)
            for params in ({}, query, {"target": name[:-1]}, {"target": "*"}) if method == "GET" else ():
                texts.append(fetch(headers, path, params))
        return texts

    def given(headers):
        return {path for _, text, path in seen(headers, SECRET) if re.search(f"confidential|{version}", text)}

    def leaks(headers):
        return given(headers) | {path for _, text, path in seen(headers, "kernels") if SECRET in text}

    def set_public(is_public):
        body = {"is_public": is_public}
        lab.http.patch(f"/api/v1/projects/{SECRET}", json=body, headers=admin).raise_for_status()
        replies.clear()

    outsiders = [
        {},
        lab.headers("box only", Scope.WORKER),
        lab.headers("others", Scope.ADMIN, projects=["x"]),
    ]
    for headers in outsiders:
        of_secret, of_nothing = (seen(headers, name) for name in (SECRET, "nonesuch"))
        assert leaks(headers) == set()
        assert (
            SECRET not in lab.http.get("/api/v1/matrix", params={"target": SECRET[:-1]}, headers=headers).text
        )
        assert [status for status, *_ in of_secret] == [status for status, *_ in of_nothing]
    assert len(given(lab.headers("reader", Scope.READ, projects=[SECRET]))) > 4

    admin = lab.headers("admin", Scope.ADMIN)
    set_public(True)
    assert len(leaks({})) > 4  # It also fills every cache, which must then forget.
    set_public(False)
    assert leaks({}) == set()
