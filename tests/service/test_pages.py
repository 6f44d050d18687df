import html
import re

from fp8matrix.core.results import Cause, Example, Skipped, Value
from fp8matrix.suites import catalog
from tests.service.lab import OP, WRONG

MARKUP = "<script>alert(1)</script>"


def text_of(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", reply.text)).split())


def links(reply, prefix):
    return [html.unescape(link) for link in re.findall(f'href="({re.escape(prefix)}[^"]*)"', reply.text)]


def test_an_empty_service_says_what_to_do_next(lab):
    assert "fp8matrix up" in text_of(lab.http.get("/"))
    lab.join()
    assert "fp8matrix token create me --scope submit" in text_of(lab.http.get("/"))


def test_runs_in_progress_are_shown_with_what_they_wait_for(lab):
    worker = lab.join(sm_75="native")
    lab.submit(archs=[])
    worker.claim()
    page = lab.http.get("/")
    assert "sm_75 running" in text_of(page)
    assert "sm_86: waiting for a worker that has kernels 1.0+aa and can serve sm_86" in text_of(page)
    assert "data-live" in page.text


def test_suites_fold_into_rows_that_keep_each_evidence_apart(lab):
    worker = lab.join(sm_75="forwarded", sm_86="compiled")
    lab.submit(archs=[], ops=[], suites=["cast"])
    worker.drain()
    casts, copies = (len(catalog.select(suites=[suite])) for suite in ("cast", "copy"))
    page = lab.http.get("/")
    assert f"cast {casts} ops ✓ {casts} pass forwarded ○ {casts} reachable built, not run" in text_of(page)
    assert f"copy {copies} ops {copies} untested {copies} untested" in text_of(page)
    assert links(page, "/cells/") == [] and "data-live" not in page.text

    unfolded = lab.http.get(links(page, "/?target=kernels&amp;open=cast")[0])
    assert len(links(unfolded, "/cells/")) == 2 * casts
    assert "built, not run" in text_of(lab.http.get(links(unfolded, "/cells/kernels/sm_86")[0]))


def test_a_fault_shows_in_a_folded_suite_and_links_to_its_reproducer(lab):
    worker = lab.join()
    lab.submit(seed=3)
    worker.drain(**WRONG)
    page = lab.http.get("/")
    assert f"{OP} untested ✗ wrong native rounding" in text_of(page)
    (link,) = links(page, "/cells/")
    assert f"fp8matrix run kernels --arch sm_86 --op {OP} --depth full --seed 3" in text_of(
        lab.http.get(link)
    )


def test_what_users_and_kernels_wrote_stays_text(lab):
    worker = lab.join(MARKUP)
    lab.submit()
    value = Value(MARKUP, MARKUP)
    worker.drain(
        **WRONG,
        op=f"resolve.{MARKUP}",
        message=f"`{MARKUP}` {MARKUP}",
        error=MARKUP,
        symbol=MARKUP,
        dialect={MARKUP: MARKUP},
        examples=(Example(Cause.VALUE, MARKUP, {MARKUP: value}, value, value),),
        skipped=(Skipped((MARKUP,), MARKUP),),
    )
    lab.submit()
    worker.send("failure", worker.claim(), message=MARKUP)
    matrix = lab.http.get("/")
    pages = [matrix, lab.http.get(links(matrix, "/cells/")[0]), lab.http.get("/", params={"target": MARKUP})]
    assert [page.status_code for page in pages] == [200, 200, 404]
    for page in pages:
        assert "<script>alert" not in page.text and MARKUP in text_of(page)


def test_pages_and_the_api_docs_use_only_assets_that_the_service_serves(lab):
    lab.join()
    for path in ("/", "/docs"):
        assets = re.findall(r'(?:src|<link[^>]*href)="([^"]+)"', lab.http.get(path).text)
        assert assets and all(re.match("/[a-z]", asset) for asset in assets)
        assert {lab.http.get(asset).status_code for asset in assets} == {200}
