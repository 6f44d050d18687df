"""Filters, cells' pages and small screens, in Chromium."""

import io
import re
import zipfile
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from fp8matrix.core.results.result import Cause, Verdict
from fp8matrix.core.results.runs import Untested
from tests.service.lab import OP, WRONG, report_on
from tests.service.pages.chromium import DESKTOP
from tests.service.pages.history import Project
from tests.service.pages.test_browser import check_access, sign_in

OTHER = "cast.f32.e5m2"
NARROW = {"width": 390, "height": 740}
EVERY_ARCH = dict.fromkeys(
    ("sm_75", "sm_80", "sm_86", "sm_87", "sm_89", "sm_90", "sm_100", "sm_103", "sm_120"), "native"
)


@pytest.fixture
def two_targets(lab):
    """`kernels` is wrong on a diagonal of four cells. `clean` passes another op."""
    worker = lab.join()
    for op, arch, changes in (
        (OP, "sm_75", WRONG),
        (OP, "sm_86", {}),
        (OTHER, "sm_75", {}),
        (OTHER, "sm_86", WRONG),
    ):
        lab.submit(ops=[op], archs=[arch])
        worker.drain(**changes)
    clean = lab.join("clean", target="clean")
    lab.submit(target="clean", ops=["copy.fill.e5m2"])
    clean.drain()


def exported(page, name):
    return page.request.get(page.get_by_role("link", name=name).get_attribute("href"))


def test_with_only_faults_nothing_that_was_tested_reads_untested(page, two_targets, tmp_path):
    page.goto("/?only=faults")
    expect(page.get_by_role("row", name="clean").get_by_role("cell")).to_have_text(["untested", "no faults"])
    markdown = exported(page, "Markdown").text()
    assert "No faults in its results." in markdown and "not listed is untested" not in markdown
    page.get_by_role("link", name="clean").click()
    assert "no faults | pass: 1 native" in exported(page, "Badge").text()
    assert exported(page, "Static site").ok
    page.go_back()
    zipfile.ZipFile(io.BytesIO(exported(page, "Static site").body())).extractall(tmp_path)
    for name in ("index", "target.clean", "arch.sm_86", f"op.kernels.{OP}"):
        page.goto((tmp_path / f"{name}.html").as_uri())
        expect(page.locator(".filtered")).to_contain_text("ops that have faults")


def test_a_finding_shows_and_exports_its_own_cells(page, two_targets):
    page.goto("/?target=kernels")
    page.get_by_text("2 cast ops gave wrong bits").click()
    page.get_by_role("link", name="Show its 2 cells").click()
    expect(page.locator("table a.cell")).to_have_count(2)
    assert "untested" not in page.locator("table").inner_text()
    assert len(exported(page, "JSON").json()["cells"]) == 2 == exported(page, "CSV").text().count("\n") - 1
    page.get_by_role("link", name="Back to all findings").click()
    expect(page.locator("table a.cell")).to_have_count(4)


def test_the_filter_form_follows_back_and_outlives_a_mistake(page, two_targets):
    page.refusals = [422]
    page.goto("/?target=kernels")
    page.get_by_label("Architectures").fill("T4")
    page.get_by_role("combobox", name="Show").select_option("only faults")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("table a.cell")).to_have_count(1)
    page.go_back()
    expect(page.locator("table a.cell")).to_have_count(4)
    expect(page.get_by_label("Architectures")).to_have_value("")
    expect(page.get_by_role("combobox", name="Show")).to_have_value("")
    page.get_by_label("Ops", exact=True).fill("cast.f32.*")
    page.get_by_label("Architectures").fill("sm_85")
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_contain_text("Did you mean sm_86?")
    check_access(page)
    page.get_by_label("Architectures").fill("sm_86")
    page.keyboard.press("Enter")
    expect(page).to_have_url("/?target=kernels&op=cast.f32.*&arch=sm_86")


def test_headings_and_tabs_keep_the_filters(page, two_targets):
    page.goto("/?target=kernels&suite=cast&only=faults&version=1.0%2Baa")
    page.get_by_role("columnheader").get_by_role("link", name="sm_75").click()
    expect(page).to_have_url("/?suite=cast&only=faults&arch=sm_75")
    page.get_by_role("columnheader").get_by_role("link", name="kernels").click()
    expect(page).to_have_url("/?arch=sm_75&suite=cast&only=faults&target=kernels")
    page.get_by_role("navigation", name="Targets").get_by_role("link", name="clean").click()
    expect(page).to_have_url("/?target=clean&arch=sm_75&suite=cast&only=faults")


def test_an_untested_cell_says_why_where_else_and_how(page, lab):
    worker = lab.join()
    lab.submit(ops=[OP, OTHER, "copy.fill.e5m2"])
    report = report_on((job := worker.claim()).request, worker.offer)
    own = tuple(each for each in report.results if each.op == OP)
    worker.report(
        job, replace(report, results=own, untested=(Untested("sm_86", "It did not fit.", (OTHER,)),))
    )
    page.refusals = [404]
    for cell, said in {
        f"sm_86/{OTHER}": "It did not fit.",
        "sm_86/copy.fill.e5m2": "the manifest of kernels does not bind this op on sm_86",
        f"T4/{OP}": "No recent run has asked for it.",
    }.items():
        page.goto(f"/cells/kernels/{cell}")
        expect(page.locator(".diagnosis")).to_contain_text(said)
    assert "sign in" not in page.get_by_role("main").inner_text().lower()
    expect(page.get_by_role("link", name="sm_86 : pass")).to_be_visible()
    expect(page.get_by_label("The command", exact=True)).to_have_text(
        f"fp8matrix run kernels --arch sm_75 --op {OP}"
    )
    check_access(page)
    sign_in(page, lab)
    page.get_by_role("button", name="Run it on the workers").click()
    expect(page).to_have_url("/runs/2")
    page.goto(f"/cells/kernels/sm_75/{OP}")
    expect(page.locator(".diagnosis")).to_contain_text("Run 2 asks for it, and is waiting for its turn")


def test_a_cell_opens_with_what_it_means_and_claims_only_what_was_done(page, lab):
    worker = lab.join(sm_75="forwarded", sm_86="forwarded", sm_90="native", sm_100="compiled")
    refused = {"verdict": Verdict.UNREACHABLE, "depth": None, "message": "No."}
    cells = {
        "sm_90": ({}, "It gives the right bits on sm_90, so you can use it."),
        "sm_75": (
            refused | {"causes": (Cause.DTYPE_REJECTED,), "exists_on": ("sm_86",)},
            r"a limit of kernels on sm_75.* passes in kernels on sm_90.*On sm_86, .* gives wrong bits",
        ),
        "sm_100": (
            refused | {"causes": (Cause.COMPILE_ERROR,)},
            "a fault of kernels .*The build for sm_100 failed",
        ),
        "sm_86": (
            WRONG | {"reproducer": "# title\nimport triton\n"},
            "a fault .*: it rounds the wrong way, so use",
        ),
    }
    for arch, (changes, _) in cells.items():
        lab.submit(archs=[arch])
        report = report_on((job := worker.claim()).request, worker.offer, **changes)
        worker.report(
            job, replace(report, environment=replace(report.environment, packages={"triton": "3.6.0"}))
        )
    for arch, (_, said) in cells.items():
        page.goto(f"/cells/kernels/{arch}/{OP}")
        expect(page.locator(".diagnosis")).to_contain_text(re.compile(said, re.S))
        expect(page.locator(".diagnosis")).not_to_contain_text(re.compile("assembled|built, not run", re.I))
    expect(page.get_by_label("The reproducer", exact=True)).to_contain_text(
        re.compile("Seen with triton 3.6.0, GPU of box.*TRITON_OVERRIDE_ARCH=sm86 python", re.S)
    )


PIECES_ON_ONE_LINE = """(label) => [...label.textContent.matchAll(/\\w+/g)].every(([word]) => {
    const node = [...label.childNodes].find((each) => each.data?.includes(word)), range = new Range();
    range.setStart(node, node.data.indexOf(word));
    range.setEnd(node, node.data.indexOf(word) + word.length);
    return range.getClientRects().length === 1;
})"""


def is_on_top(element):
    """Whether both its ends are on the screen, and under nothing else."""
    return element.evaluate("""(element) => {
        const { left, right, y, height } = element.getBoundingClientRect();
        const isShownAt = (x) => element.contains(document.elementFromPoint(x, y + height / 2));
        return [left + 2, right - 2].every(isShownAt);
    }""")


@pytest.mark.parametrize("size", [NARROW, DESKTOP], ids=["phone", "desktop"])
def test_a_long_suite_keeps_its_headings_and_its_focused_tile_in_sight(page, lab, size):
    worker = lab.join(**EVERY_ARCH)
    lab.submit(archs=list(EVERY_ARCH), ops=[], suites=["index", "arith"])
    worker.drain()
    page.set_viewport_size(size)
    page.goto("/?target=kernels&open=index&open=arith")
    tiles = page.locator("#index tr:last-child a.tile")
    tiles.last.focus()
    for _ in range(tiles.count() - 1):
        page.keyboard.press("ArrowLeft")
        assert is_on_top(page.locator(":focus"))
    page.locator("#arith tr").nth(3).evaluate("(row) => row.scrollIntoView()")
    expect(heading := page.get_by_role("columnheader").get_by_role("link", name="sm_75")).to_be_in_viewport(
        ratio=1
    )
    label = page.locator("#index th code", has_text="scatter_add.i16")
    assert label.evaluate(PIECES_ON_ONE_LINE)
    assert page.evaluate("scrollY") > size["height"] / 2 and is_on_top(heading)


def test_a_phone_shows_cancel_and_the_ops_of_a_diff(page, lab, tmp_path):
    worker, project = lab.join(), Project(lab, tmp_path / "set")
    for changes in ({}, WRONG):
        project.publish(worker, **changes)
    lab.submit(archs=["sm_75", "sm_86", "sm_120"])
    page.set_viewport_size(NARROW)
    page.goto("/runs")
    sign_in(page, lab)
    for path, role, name in (("/runs", "button", "Cancel"), ("/diff?target=mine", "link", f"{OP} on sm_86")):
        page.goto(path)
        box = page.get_by_role(role, name=name).bounding_box()
        assert 0 < box["x"] < box["x"] + box["width"] < NARROW["width"]
