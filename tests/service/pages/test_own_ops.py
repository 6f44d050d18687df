"""A project's own ops, which the service's catalogue does not know, in each form of the matrix."""

from dataclasses import replace

import pytest
from typer.testing import CliRunner

from fp8matrix.cli.main import app
from fp8matrix.core.results.result import Cause, Verdict
from fp8matrix.core.results.runs import Untested
from tests.service.lab import WRONG, report_on

OWN = "custom.shift_quantize"


def report(lab, worker, *changes, untested=()):
    """One result on sm_86 for each of the changes."""
    lab.submit(target=worker.offer.targets[0].name)
    blank = report_on((job := worker.claim()).request, worker.offer)
    results = tuple(replace(blank.results[0], **each) for each in changes)
    worker.report(job, replace(blank, results=results, untested=untested)).raise_for_status()


@pytest.fixture
def with_own_op(lab):
    report(lab, lab.join(defaults=["sm_86"]), {}, {"op": OWN, **WRONG})
    report(lab, lab.join("other", target="plain", defaults=["sm_86"]), {})


def test_an_own_op_is_in_the_suite_custom_of_its_target_alone(lab, with_own_op):
    suites = {column["target"]: column["suites"] for column in lab.get("/api/v1/summary")["columns"]}
    assert [tally["count"] for tally in suites["kernels"]["custom"]["tallies"]] == [1]
    assert "custom" not in suites["plain"]
    markdown = lab.http.get("/api/v1/matrix.md").text
    assert markdown.count("custom</summary>") == 1 and f"| `{OWN}` | **wrong** (native)" in markdown
    for page in ("/?target=kernels", "/?arch=sm_86"):
        assert f'<th scope="row"><code>{OWN}</code>' in lab.http.get(page).text.replace("<wbr>", "")


def test_an_own_op_that_a_run_left_out_keeps_the_badge_from_green(lab):
    report(lab, lab.join(defaults=["sm_86"]), {}, untested=(Untested("sm_86", "It did not fit.", (OWN,)),))
    assert "1 untested" in lab.http.get("/api/v1/badge.svg").text
    assert [gap["ops"] for gap in lab.get("/api/v1/summary")["gaps"]] == [[OWN]]


def test_the_terminal_shows_a_promised_image_that_is_missing_as_a_fault(lab):
    missing = {"verdict": Verdict.UNREACHABLE, "causes": (Cause.NO_IMAGE,), "promised": True}
    report(lab, lab.join(defaults=["sm_86"]), {"op": OWN, **missing})
    assert f"{OWN}  UNREACHABLE  no_image" in CliRunner().invoke(app, ["matrix"]).stdout
