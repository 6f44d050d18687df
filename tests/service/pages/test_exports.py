import csv
import io
import re
import zipfile
from dataclasses import replace
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

from fp8matrix.core.fleet import protocol
from fp8matrix.core.results.result import Verdict
from fp8matrix.core.results.runs import Untested
from fp8matrix.service.common import schemas
from fp8matrix.service.common.cache import Cache
from fp8matrix.service.matrix import exports, records
from fp8matrix.service.matrix.ask import records as asking
from fp8matrix.service.web.routes.replies import EXAMPLES
from tests.service.lab import OP, WRONG, report_on
from tests.service.pages.history import Project, commit

GREEN = "#17804b"


@pytest.mark.parametrize("op", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "a;=1"])
def test_no_field_of_the_csv_starts_a_formula(lab, op):
    worker = lab.join()
    lab.submit()
    typed, op = op, op.lstrip("@")  # In an op's id it would start a variant.
    worker.drain(**WRONG, op=op, fallback=f"\t{typed}\n=2")
    text = lab.http.get("/api/v1/matrix.csv").text
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["op"].replace("'", ""), row["verdict"], row["evidence"]) == (op, "wrong", "native")
    for delimiter in ",;\t":
        fields = [field for line in csv.reader(io.StringIO(text), delimiter=delimiter) for field in line]
        assert not [field for field in fields if field.lstrip().startswith(tuple("=+-@"))]


def test_markdown_keeps_evidence_and_shows_names_as_code(lab):
    worker = lab.join()
    lab.submit(archs=["sm_75"])
    worker.drain(**WRONG, op="a|<b>")
    assert (
        r"| `a\|<b>` | **wrong** (forwarded)<br>rounding | untested |"
        in lab.http.get("/api/v1/matrix.md").text
    )


@pytest.mark.parametrize(
    ("path", "form"), [("matrix.csv", "as_csv"), ("matrix.md", "as_markdown"), ("badge.svg", "as_badge")]
)
def test_an_export_is_made_again_only_after_a_report(lab, monkeypatch, path, form):
    monkeypatch.setattr(exports, form, making := Mock(wraps=getattr(exports, form)))
    worker, seen = lab.join(), []
    for changes in ({}, WRONG):
        lab.submit()
        worker.drain(**changes)
        seen += [lab.http.get(f"/api/v1/{path}").raise_for_status().text for _ in range(2)]
    assert seen[0] == seen[1] != seen[2] == seen[3] and making.call_count == 2


def test_an_export_gains_the_default_architecture_of_a_worker_that_joins(lab):
    lab.join()
    assert "sm_90" not in lab.http.get("/api/v1/matrix.md").text
    lab.join("other", defaults=["sm_90"], sm_90="native")
    assert "sm_90" in lab.http.get("/api/v1/matrix.md").text


def test_a_badge_is_green_only_if_all_ran_and_passed(lab):
    def badge(**params):
        svg = lab.http.get("/api/v1/badge.svg", params=params).text
        return [*filter(str.strip, ElementTree.fromstring(svg).itertext())][-1], GREEN in svg.lower()

    worker = lab.join(sm_75="forwarded", sm_86="native", sm_90="compiled")
    assert badge() == ("untested", False)
    lab.submit()
    worker.drain()
    assert badge() == ("pass: 1 native | 1 untested", False)
    lab.submit(archs=["sm_75"])
    worker.drain()
    assert badge() == ("pass: 1 native + 1 forwarded", True)
    lab.submit(archs=["sm_90"])
    worker.drain()
    assert badge(arch="sm_90") == ("reachable: 1 build only", False)
    lab.submit(ops=["cast.f32.e5m2"])
    worker.drain(verdict=Verdict.CRASHED)
    assert badge() == ("faults: 1 native", False)


def test_a_badge_counts_the_ops_that_a_run_left_out(lab):
    worker = lab.join()
    lab.submit(archs=["sm_86"], ops=[OP, "cast.f32.e5m2"])
    report = report_on((job := worker.claim()).request, worker.offer)
    gap = Untested("sm_86", "It did not fit in memory.", ("cast.f32.e5m2",))
    worker.report(job, replace(report, results=report.results[:1], untested=(gap,))).raise_for_status()
    svg = lab.http.get("/api/v1/badge.svg", params={"arch": "sm_86"}).text
    assert "1 untested" in svg and GREEN not in svg.lower()


def test_every_link_of_a_static_site_leads_to_one_of_its_files(lab, with_casts):
    lab.submit()
    with_casts.drain(**WRONG, op="resolve.ns::f<a/../b>")
    site = zipfile.ZipFile(io.BytesIO(lab.http.get("/api/v1/site.zip").content))
    pages = {name: site.read(name).decode() for name in site.namelist() if name.endswith(".html")}
    linked = {link for page in pages.values() for link in re.findall(r'(?:href|src)="([^"#]+)', page)}
    assert pages.keys() <= linked <= set(site.namelist())
    assert "right is 1.0" in pages["op.kernels.cast.f16.e5m2.html"]


def site_page(lab, target):
    reply = lab.http.get("/api/v1/site.zip", params={"target": target}, headers=lab.submitter)
    return zipfile.ZipFile(io.BytesIO(reply.content)).read(f"target.{target}.html").decode()


def test_a_site_gains_the_column_that_a_new_worker_brings(lab):
    worker = lab.join()
    lab.submit()
    worker.drain()
    assert "sm_120" not in site_page(lab, "kernels")
    lab.join("newer", defaults=("sm_120",), sm_120="native")
    assert "sm_120" in site_page(lab, "kernels")


def test_a_site_shows_a_new_difference_from_an_older_release_of_the_peer(lab):
    def run(worker, agrees_with=None, **changes):
        lab.submit(target=worker.offer.targets[0].name, version=worker.offer.targets[0].version)
        job = worker.claim()
        report = replace(report_on(job.request, worker.offer, **changes), agrees_with=agrees_with)
        worker.report(job, report).raise_for_status()

    run(lab.join("new", "2.0", "eager"))
    older = lab.join("old", "1.0", "eager")
    run(lab.join("own", "1.0"), "eager", dialect={"overflow": "saturate"})
    assert "overflow = nan" not in site_page(lab, "kernels")
    run(older, dialect={"overflow": "nan"})
    assert "overflow = nan" in site_page(lab, "kernels")


def test_a_site_names_the_latest_commit_even_if_that_changed_no_kernel(lab, tmp_path):
    Project(lab, tmp_path / "mine").publish(lab.join())
    assert commit(1)[:10] in site_page(lab, "mine")
    lab.submit(target="mine", publish=True, commit=commit(2))
    assert commit(2)[:10] in site_page(lab, "mine")


def test_each_example_in_openapi_is_a_valid_reply(lab):
    for name, example in EXAMPLES.items():
        model = (
            getattr(records, name, None)
            or getattr(asking, name, None)
            or getattr(schemas, name, None)
            or getattr(protocol, name)
        )
        assert model.model_validate(example).model_dump(mode="json", exclude_unset=True) == example
    paths = lab.get("/openapi.json")["paths"]
    for path, method, status in (
        ("matrix", "get", "200"),
        ("workers", "get", "200"),
        ("workers", "post", "201"),
        ("projects/{project}", "patch", "200"),
        ("projects/{project}/bundles", "post", "201"),
    ):
        assert paths[f"/api/v1/{path}"][method]["responses"][status]["content"]["application/json"]["example"]


def test_the_manual_names_every_route(lab, request):
    manual = (request.config.rootpath / "docs/api.md").read_text()
    paths = [path.removeprefix("/api/v1") for path in lab.get("/openapi.json")["paths"]]
    assert [path for path in paths if f" {path}`" not in manual] == []


def test_a_cache_drops_what_was_used_least_and_keeps_no_failure():
    cache = Cache(10, len)
    for key in "abac":
        cache.get(key, lambda: "1234")
    assert [cache.get(key, lambda: "new") for key in "acb"] == ["1234", "1234", "new"]
    with pytest.raises(ZeroDivisionError):
        cache.get("d", lambda: 1 / 0)
    assert cache.get("d", lambda: "x") == "x"
