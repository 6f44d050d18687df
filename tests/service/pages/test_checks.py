"""The pages of checks in Chromium, reached by the links that the forge was given."""

import re

import pytest
from playwright.sync_api import expect

from fp8matrix.service.common.schemas import Scope
from fp8matrix.service.queue import tokens
from tests.service.ci.forge import GitHub
from tests.service.ci.project import CLEAN, NAME, UP, Project, source
from tests.service.lab import eventually, refusal
from tests.service.pages.test_browser import MARKUP, check_access, sign_in

PHONE = {"width": 390, "height": 844}


@pytest.fixture
def project(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("FP8MATRIX_RETRY_S", "0.05")
    with (forge := GitHub(tmp_path / "forge")).server:
        yield Project(lab, forge)
    assert forge.violations == []


@pytest.fixture
def phone(page, lab):
    """Signed in as an admin."""
    page.set_viewport_size(PHONE)
    page.goto("/checks")
    sign_in(page, lab)
    return page


def heading(tab):
    return tab.get_by_role("heading", level=1)


def on_screen(tab, name):
    """The button, which must need no scrolling sideways."""
    button = tab.get_by_role("button", name=name)
    box = eventually(button.bounding_box, 60)  # It has none at the moment when a live update replaces it.
    assert 0 <= box["x"] <= PHONE["width"] - box["width"]
    return button


def test_a_push_and_a_pull_request_of_one_commit_each_link_to_their_own_verdict(phone, project):
    project.join()
    faulty = project.commit(source(f"wrong {UP}"), "stack", on=project.commit(CLEAN))
    commit = project.commit(source(f"wrong {UP}", "tidied"), "topic", on=faulty)
    pull, push = project.pull(commit, base="stack"), project.push(commit, ref="refs/heads/topic")
    project.settle()
    (run,) = {project.verdict(check_id).run for check_id in (pull, push)}

    for kind, state, name in (("pull", "success", "Pull request 1"), ("push", "failure", "Push to topic")):
        status = project.status(commit, kind)
        assert status["state"] == state
        phone.goto(status["target_url"])
        expect(heading(phone)).to_contain_text(re.compile(f"{name}.* {state}"))
        expect(phone.get_by_role("region", name="On the forge")).to_contain_text(
            re.compile(f"{state}.*delivered", re.S)
        )
        assert ("pass is now wrong" in phone.get_by_role("main").inner_text()) == (state == "failure")
        check_access(phone)
    assert f"/checks/{pull})" in project.forge.comments[0]["body"]
    phone.get_by_role("link", name="See the diff").click()
    expect(phone.get_by_role("main")).to_contain_text("pass is now wrong")

    phone.goto(f"/runs/{run}")  # As the statuses of earlier releases link.
    for check_id, state in ((pull, "success"), (push, "failure")):
        expect(phone.get_by_role("listitem").filter(has_text=f"Check {check_id}")).to_contain_text(state)
    expect(phone.get_by_role("button", name="Re-run")).to_have_count(0)


def test_a_fork_can_be_approved_however_many_checks_came_after_it(phone, project):
    project.join()
    base = project.commit(CLEAN)
    replaced, head = (project.commit(source(line), "refs/pull/1/head", on=base) for line in "12")
    old = project.pull(replaced, is_fork=True)
    name, payload = project.forge.pull(head, before=replaced, is_fork=True)
    payload["pull_request"]["head"]["ref"] = branch = MARKUP.replace(" ", "/")
    held = project.deliver((name, payload))["check"]
    project.settle()

    phone.goto(project.status(replaced, "pull")["target_url"])
    expect(heading(phone)).to_contain_text(re.compile(f"Check {old} .* cancelled"))
    expect(phone.get_by_role("button", name=re.compile("Approve|Re-run"))).to_have_count(0)
    phone.get_by_role("region", name="Verdict").get_by_role("link", name=f"check {held}").click()
    expect(phone).to_have_url(project.status(head, "pull")["target_url"])
    expect(heading(phone)).to_contain_text(branch)
    phone.wait_for_load_state()
    phone.on("dialog", lambda dialog: dialog.accept() if head in dialog.message else dialog.dismiss())
    on_screen(phone, "Approve").click()
    expect(heading(phone)).to_contain_text("running")
    assert project.verdict(held).approved_by == "dana"
    expect(heading(phone)).to_contain_text("success")
    refusal(project.lab.http.post(f"/api/v1/checks/{old}/rerun", headers=project.lab.submitter), 409)

    project.pull(replaced, 2, is_fork=True)
    for number in range(16):
        project.push(base, ref=f"refs/heads/b{number}")
    for path in ("/runs", "/checks", "/checks?state=needs_approval"):
        phone.goto(path)
        on_screen(phone, "Approve")
    check_access(phone)


def test_a_rerun_runs_afresh_and_updates_the_check_and_the_forge(phone, project):
    project.join()
    lab = project.lab
    commit = project.commit(source("new"), "topic", on=project.commit(CLEAN))
    check_id = project.pull(commit)
    project.settle()
    lab.http.post(f"/api/v1/runs/{project.check(check_id).run}/cancel", headers=lab.submitter)
    assert project.verdict(check_id).state == project.status(commit, "pull")["state"] == "error"
    rerun = f"/api/v1/checks/{check_id}/rerun"
    refusal(lab.http.post(rerun, headers=lab.headers("reader", Scope.READ)), 403)

    phone.goto(project.status(commit, "pull")["target_url"])
    for _ in range(2):  # The second time, there are results that could have been reused.
        earlier = project.check(check_id)
        phone.wait_for_load_state()
        on_screen(phone, "Re-run").click()
        expect(heading(phone)).to_contain_text("running")
        project.settle()
        assert project.status(commit, "pull")["state"] == "pending"
        assert "has not ended" in refusal(lab.http.post(rerun, headers=lab.submitter), 409)
        check = project.verdict(check_id)
        expect(heading(phone)).to_contain_text("success")
        assert check.run != earlier.run and "Reused" not in check.description
        assert project.status(commit, "pull")["state"] == "success"
    (comment,) = project.forge.comments
    assert "passed" in comment["body"] and "had it run again" in comment["body"]


def test_a_status_that_the_forge_refuses_is_shown_and_can_be_sent_again(phone, project):
    project.join()
    project.forge.interfere = lambda body: (403, {}, {"message": "Resource not accessible"})
    commit = project.commit(CLEAN)
    phone.goto(f"/checks/{(check_id := project.push(commit))}")
    told = phone.get_by_role("region", name="On the forge")
    expect(told).to_contain_text(re.compile("not accepted.*being tried again.*not accessible", re.S))

    project.forge.interfere = lambda body: (404, {}, {"message": MARKUP})
    assert project.verdict(check_id).is_refused
    expect(told).to_contain_text(re.compile("success.*not accepted.*404.*injected", re.S))
    assert not phone.locator("#injected").count()
    reader = project.lab.http.get(f"/checks/{check_id}", headers=project.lab.submitter).text
    assert "not accepted" in reader and "injected" not in reader and "Send again" not in reader
    assert "not on the forge" in project.lab.http.get("/runs", headers=project.lab.submitter).text

    project.forge.interfere = lambda body: None
    on_screen(phone, "Send again").click()
    expect(told).to_contain_text("was delivered")
    assert project.status(commit)["state"] == "success" and not project.check(check_id).is_refused


def test_a_private_check_needs_its_token_and_leaves_open_pages_when_that_is_revoked(page, project):
    lab, commit = project.lab, project.commit(source("1"), "refs/pull/1/head", on=project.commit(CLEAN))
    link = f"/checks/{project.pull(commit, is_fork=True)}"
    project.settle()
    for headers in (None, lab.headers("stranger", Scope.ADMIN, projects=["other"])):
        hidden, absent = (lab.http.get(path, headers=headers) for path in (link, "/checks/2"))
        assert hidden.status_code == 404 and hidden.text == re.sub(
            r"(check |checks(?:/|%2F))2", r"\g<1>1", absent.text
        )
        assert NAME not in lab.http.get("/checks", headers=headers).text
        assert lab.http.get(f"/checks?project={NAME}", headers=headers).status_code == 404

    page.refusals = [404]
    page.goto(link)
    sign_in(page, lab)
    expect(heading(page)).to_contain_text("needs approval")
    (listing := page.context.new_page()).goto("/checks")
    expect(listing.get_by_role("main")).to_contain_text(commit[:7])
    tokens.revoke(lab.database, "dana")
    for tab in (listing, page):
        tab.bring_to_front()
        expect(tab.locator("html")).not_to_contain_text(re.compile(f"{NAME}|{commit[:7]}"))
