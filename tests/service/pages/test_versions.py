"""What the diff, a cell's history and the explorer say of a project's versions, in Chromium."""

import html
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from fp8matrix.core.results.result import Cause, Evidence, Example, Value, Verdict
from tests.service.lab import OP, WRONG, bundle_of, report_on
from tests.service.pages.history import Project, commit, on_both
from tests.service.pages.test_query_commands import invoke

WHOLE = "cast.f16.e5m2"


@pytest.fixture
def publish(lab, tmp_path):
    """Submits a source, and reports `result` or else `changes` for it. The project is public."""
    worker, project = lab.join(), Project(lab, tmp_path / "set")

    def submit(source, result=None, changes=None, **request):
        version = lab.upload("mine", bundle_of(project.folder, source, 'archs = ["sm_86"]').data).json()[
            "version"
        ]
        project.make(is_public=True)
        lab.submit(
            **{"target": "mine", "version": version, "publish": True, "ops": [result.op if result else OP]}
            | request
        )
        while job := worker.claim():
            report = report_on(job.request, worker.offer, job.bundle, **changes or {})
            if result:
                report = replace(report, results=(replace(result, target="mine", arch="sm_86"),))
            worker.report(job, report).raise_for_status()
        return version

    return submit


@pytest.fixture
def casts(cast_results):
    return {name: next(each for each in own if each.op == WHOLE) for name, own in cast_results.items()}


def test_mending_a_cast_that_truncates_is_a_fix(page, publish, casts):
    assert casts["truncating"].dialect != casts["nearest"].dialect
    publish("a", casts["truncating"])
    publish("b", casts["nearest"])
    page.goto("/diff?target=mine")
    expect(page.locator(".diagnosis")).to_contain_text("success No regression: 1 fixed.")


def test_a_head_is_set_against_the_version_before_it_by_any_of_its_names(page, publish):
    publish("a", changes=WRONG, tag="v1")
    second = publish("b", changes=WRONG, tag="v2", commit=commit(2))
    publish("draft", changes=WRONG, tag="rc", publish=False)
    publish("c", tag="v3")
    for head in ("v2", commit(2)[:7], second):
        page.goto(f"/diff?target=mine&head={head}")
        expect(page.get_by_label("Base")).to_have_value("v1")
        expect(page.locator(".diagnosis")).to_contain_text(
            re.compile("No change.*1 cell was faulty in the base too", re.S)
        )
    page.goto("/diff?target=mine&head=rc")
    expect(page.get_by_label("Base")).to_have_value(commit(2))
    expect(page.locator(".diagnosis")).to_contain_text(re.compile("No change.*never published", re.S))
    page.goto("/diff?target=mine&head=v1")
    expect(page.get_by_role("main")).to_contain_text("no earlier version")
    page.refusals = [404]
    page.goto("/diff?target=mine&head=v9")
    expect(page.locator(".warning")).to_contain_text("unknown version v9")
    expect(page.get_by_role("button", name="Compare")).to_be_visible()


def test_tags_name_the_history_and_a_revert_adds_to_it(page, publish):
    publish("good", tag="v1")
    publish("bad", changes=WRONG, tag="v2")
    publish("good", tag="v3")
    page.goto("/?target=mine")
    expect(page.get_by_role("heading", level=1)).to_contain_text("at v3")
    expect(page.locator("optgroup[label=History] option")).to_contain_text(["v3", "v2", "v1"])
    expect(page.locator("optgroup[label='Not published']")).to_have_count(0)
    page.goto(f"/cells/mine/sm_86/{OP}?version=v2")
    expect(page.locator("#history")).to_contain_text("The first bad version is v2. The one before it, v1,")
    page.get_by_role("link", name="See what changed").click()
    expect(page.locator(".diagnosis")).to_contain_text("1 cell got worse")
    for head, said in {"v3": "1 fixed", "v1": "no earlier version"}.items():
        page.goto(f"/diff?target=mine&head={head}")
        expect(page.get_by_role("main")).to_contain_text(said)


def test_links_keep_to_their_entry_after_a_revert_and_a_tag_names_its_version(lab, publish):
    for number, source in enumerate(("good", "bad", "good", "bad"), 1):
        publish(source, changes=WRONG if source == "bad" else {}, tag=f"v{number}")

    def read(path):
        return re.sub("<[^>]+>", "", lab.http.get(path).text)

    cell, matrix = r'class="cell" href="([^"]+)"', r'href="([^"]+)">Matrix (?:of|and)'
    for path, links in {
        "/?target=mine&version=v2": [cell],
        "/?target=mine&version=v2&only=faults": [r'"witnesses">\s*<a class="chip[^"]*" href="([^"]+)"'],
        "/diff?target=mine&head=v2": [r'class="chip" href="([^"]+)"'],
        "/diff?target=mine&base=v1&head=v2": [matrix, cell],
        "/runs/2": [matrix, cell],
        f"/cells/mine/sm_86/{OP}": [f"(?s)<li[^>]*>\\s*<code>v2</code>.*?{cell}"],
    }.items():
        for link in links:
            path = html.unescape(re.search(link, lab.http.get(path).text)[1])
        assert "The first bad version is v2. The one before it, v1," in read(path), path
        assert "mine v2 on" in read(path)

    error = "RuntimeError: the kernel has no image for this dtype"
    raised = {
        "verdict": Verdict.CRASHED,
        "causes": (Cause.FAULT,),
        "message": f"It raised {error}",
        "error": error,
    }
    draft = publish("draft", changes=raised, tag="rc1", publish=False)
    (note,) = lab.get("/api/v1/ask", q=error)["notes"]
    assert note.startswith("This error is in mine rc1, and in no cell of v4,")
    for name in ("rc1", draft):
        assert "It has failed this way since rc1." in read(f"/cells/mine/sm_86/{OP}?version={name}")
    assert invoke("diff", "mine", "v1", "v2", "--server", lab.url).output.startswith("mine: v1 to v2\n")


def test_a_release_that_was_only_announced_is_not_the_head_of_a_diff(lab):
    for name, changes in (("1.0", WRONG), ("2.0", {}), ("3.0", None)):
        worker = lab.join(f"box {name}", version=name)
        if changes is not None:
            lab.submit(version=name)
            worker.drain(**changes)
    assert "No regression: 1 fixed." in lab.http.get("/diff?target=kernels").text


@on_both
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([{}, {}, {}], ["{good}", "{bad}", "{good}@1"]),
        ([{"tag": "latest"}] * 3, ["latest", "{bad}", "{good}@1"]),
        ([{"commit": commit(n)} for n in (1, 2, 1)], [commit(1), commit(2), f"{commit(1)[:12]}@1"]),
    ],
    ids=["nameless", "one tag", "a rollback"],
)
def test_a_name_that_is_published_again_leaves_its_entry_behind(lab, publish, names, expected):
    good, bad, _ = (publish(source, **each) for source, each in zip("aba", names, strict=True))
    publish("a", **names[2])  # As a CI step that is retried.
    found = lab.get("/api/v1/targets/mine/versions")
    assert [each["name"] for each in found["versions"]] == [
        name.format(good=good, bad=bad) for name in expected
    ]
    assert [each["version"] for each in found["versions"]] == [good, bad, good] and not found["unpublished"]


@on_both
def test_a_tag_that_came_before_its_version_was_published_names_its_entry(lab, publish):
    publish("a", tag="v1", publish=False)
    publish("a")
    found = lab.get("/api/v1/targets/mine/versions")
    assert [each["name"] for each in found["versions"]] == ["v1"] and not found["unpublished"]


def test_a_fault_that_the_base_never_tested_is_neither_old_nor_worse(page, publish):
    publish("a", ops=["cast.f32.e5m2"], tag="other op")
    publish(
        "b", changes={"verdict": Verdict.REACHABLE, "evidence": Evidence.COMPILED, "depth": None}, tag="built"
    )
    publish("c", changes=WRONG)
    for base, said in {
        "other op": "the base has no result",
        "built": "the base's values were not checked",
    }.items():
        page.goto(f"/diff?target=mine&base={base}")
        expect(page.locator(".diagnosis")).to_contain_text(said)
        expect(page.locator(".diagnosis")).not_to_contain_text(re.compile("in the base too|got worse"))


def test_the_explorer_opens_on_the_cells_own_version(page, publish, casts):
    publish("a", casts["ties_away"], tag="v1")
    publish("b", casts["nearest"])
    page.goto(f"/cells/mine/sm_86/{WHOLE}?version=v1")
    page.get_by_role("link", name="Open in the cast explorer").click()
    expect(output := page.locator("a.output")).to_contain_text("wrong, native")
    page.get_by_label("Number, or its bits").fill("2.25")
    page.keyboard.press("Enter")
    expect(output).to_contain_text(re.compile(r"2\.5\s+wrong"))
    page.get_by_role("link", name="Show its newest version").click()
    expect(output).to_contain_text(re.compile(r"2\.0\s+right"))


def test_the_explorer_calls_no_input_of_a_layout_fault_right(page, publish, casts):
    example = Example(
        Cause.LAYOUT, "lanes", {"x": Value("0x4000", "2.0")}, Value("0x3C", "1.0"), Value("0x40", "2.0")
    )
    publish(
        "a", replace(casts["nearest"], verdict=Verdict.WRONG, causes=(Cause.LAYOUT,), examples=(example,))
    )
    page.goto(f"/cells/mine/sm_86/{WHOLE}")
    page.get_by_role("link", name="Open in the cast explorer").click()
    expect(page.locator("a.output")).to_contain_text(re.compile(r"0x3C.*wrong", re.S))
    expect(page.locator(".notes")).to_contain_text("In the plain layout it gave 2.0 (0x40)")
    for typed, bits in {"nan": "0x7E00", "-nan": "0xFE00"}.items():
        page.goto(f"/casts?src=f16&dst=e5m2&x={typed}")
        expect(page.locator(".equation .number").first).to_contain_text(bits)
        expect(page.locator("a.output")).to_contain_text("not judged")
