"""Pages that stay open, the buttons on them and the lists of runs and workers, in Chromium."""

import pytest
from playwright.sync_api import expect

from fp8matrix.core.results.result import Cause, Verdict
from fp8matrix.service.common.schemas import Scope
from fp8matrix.service.queue import tokens
from tests.service.lab import OP, WRONG, offer
from tests.service.pages.history import Project
from tests.service.pages.test_browser import sign_in


@pytest.mark.parametrize("ending", ["revoked", "signed out"])
def test_open_pages_lose_a_private_project_with_their_token(page, lab, tmp_path, ending):
    worker = lab.join()
    lab.submit()
    Project(lab, tmp_path / "set", "zebra").publish(worker)
    page.goto("/sign-in")
    sign_in(page, lab)
    # Each visible tab holds one of the browser's six connections.
    paths = ("/runs", "/runs/2", "/diff?target=kernels", f"/cells/zebra/sm_86/{OP}")
    tabs = [page.context.new_page() for _ in paths]
    for tab, path in zip(tabs, paths, strict=True):
        tab.goto(path)
        expect(tab.get_by_role("main")).to_contain_text("zebra")
    if ending == "revoked":
        tokens.revoke(lab.database, "dana")
    else:
        page.get_by_role("button", name="Sign out").click()
    for tab in tabs:
        expect(tab.get_by_role("banner").get_by_role("link", name="Sign in")).to_be_visible()
        assert "zebra" not in tab.get_by_role("main").inner_text().replace("unknown target zebra", "")


def test_the_start_form_comes_by_itself_and_offers_what_can_start(page, lab, tmp_path):
    page.goto("/runs")
    sign_in(page, lab, Scope.SUBMIT)
    lab.join()
    expect(options := page.get_by_label("Target").get_by_role("option")).to_have_text(["kernels"])
    page.get_by_label("Ops").fill("half typed")
    (project := Project(lab, tmp_path / "set")).publish(request={"publish": False})
    expect(page.get_by_role("main")).to_contain_text("use fp8matrix submit for mine.")
    expect(options).to_have_text(["kernels"])
    project.publish()
    expect(options).to_have_text(["kernels", "mine"])
    expect(page.get_by_label("Ops")).to_have_value("half typed")


def test_a_double_click_asks_once(page, lab):
    lab.join()
    page.goto("/runs")
    sign_in(page, lab, Scope.SUBMIT)
    page.route("**/runs/1", lambda route: route.fulfill(status=204))  # As if the next page were slow.
    with page.expect_request("**/runs/1"):
        page.get_by_role("button", name="Start a run").dblclick(delay=60)
    page.get_by_role("button", name="Start a run").press("Enter")
    page.unroute_all()
    page.goto("/runs/1")
    page.get_by_role("button", name="Cancel").click()
    # Re-run takes the place of Cancel, and gets the second click.
    expect(page.get_by_role("button", name="Re-run")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Re-run").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.goto("/runs")
    assert [run["state"] for run in lab.get("/api/v1/runs")["runs"]] == ["cancelled"]


def test_the_list_tells_faults_from_limits_and_waiting_from_running(page, lab):
    worker = lab.join()
    for changes in (
        {},
        WRONG,
        {"verdict": Verdict.UNREACHABLE, "causes": (Cause.ARCH_GUARD,)},
        {"verdict": Verdict.UNREACHABLE, "causes": (Cause.NAME_MISMATCH,)},
        {"verdict": Verdict.ERROR},
    ):
        lab.submit()
        worker.drain(**changes)
    lab.submit(archs=["sm_86", "sm_120"])
    worker.drain()
    page.goto("/runs")
    states = ["waiting", "done", "done with faults", "done", "done with faults", "done"]
    expect(page.locator("#runs tbody td:nth-child(2)")).to_have_text(states)
    expect(page.get_by_role("row", name="Run 5")).to_contain_text("sm_86 1 error")
    page.get_by_role("link", name="Run 4").click()
    expect(page.get_by_role("row", name="sm_86")).to_contain_text("1 fault")


def test_a_limited_worker_is_listed_with_what_it_is_given(page, lab):
    lab.join("free")
    lab.join_with(offer("theirs"), projects=["zebra"])
    lab.join_with(offer("installed"), projects=["kernels"])
    page.goto("/workers")
    expect(page.locator("tbody td:nth-child(4)")).to_have_text(
        [
            "kernels 1.0 and bundles of cuda",
            "bundles of cuda, for the projects that its token names",
            "kernels 1.0",
        ]
    )
