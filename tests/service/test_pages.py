import html
import re

from fp8matrix.core.results.result import Cause, Example, Skipped, Value
from fp8matrix.suites import catalog
from tests.service.lab import OP, WRONG

MARKUP = "<script>alert(1)</script>"


def text_of(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", reply.text.replace("<wbr>", ""))).split())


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


def test_suites_fold_into_rows_that_keep_each_evidence_apart(lab):
    worker = lab.join(sm_75="forwarded", sm_86="compiled")
    lab.submit(archs=[], ops=[], suites=["cast", "arith"])
    worker.drain()
    casts, sums, copies = (len(catalog.OPS.select(suites=[suite])) for suite in ("cast", "arith", "copy"))
    page = lab.http.get("/")
    assert f"arith {sums} {sums} pass (forwarded) {sums} reachable (build only)" in text_of(page)
    assert f"copy {copies} untested untested" in text_of(page)
    assert "sm_86 A10, RTX 3090 build only" in text_of(page)
    assert len(links(page, "/cells/")) == 2 * casts

    unfolded = lab.http.get(links(page, "/?open=arith")[0])
    assert len(links(unfolded, "/cells/")) == 2 * (casts + sums)
    assert "build only" in text_of(lab.http.get(links(unfolded, "/cells/kernels/sm_86")[0]))


def test_every_op_of_the_catalog_has_a_place_whatever_its_suite(lab):
    worker = lab.join()
    lab.submit(ops=[])
    worker.drain()
    page = lab.http.get("/", params={"open": catalog.OPS.suites})
    assert sorted(link.split("/")[-1].split("?")[0] for link in links(page, "/cells/")) == sorted(catalog.OPS)


def test_a_fault_is_a_finding_that_links_to_its_reproducer(lab):
    worker = lab.join()
    lab.submit(seed=3)
    worker.drain(**WRONG)
    lab.submit(ops=["copy.fill.e5m2"])
    worker.drain()
    page = lab.http.get("/")
    assert f"{OP} untested wrong native rounding" in text_of(page)
    command = f"fp8matrix run kernels --arch sm_86 --op {OP} --depth full --seed 3"
    assert command in text_of(lab.http.get(links(page, "/cells/")[0]))
    narrowed = lab.http.get(links(page, "/?finding=")[0])
    assert "copy.fill.e5m2" in page.text and "copy.fill.e5m2" not in narrowed.text


def test_one_architecture_is_shown_by_target(lab):
    for target, changes in (("one", {}), ("two", WRONG)):
        worker = lab.join(target, target=target)
        lab.submit(target=target)
        worker.drain(**changes)
    assert f"{OP} pass native wrong native rounding" in text_of(lab.http.get("/", params={"arch": "A10"}))
    assert "one 1.0 untested pass native two 1.0 untested wrong" in text_of(
        lab.http.get("/", params={"op": OP})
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
