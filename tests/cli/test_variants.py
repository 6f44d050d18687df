"""Several implementations of one op, through `run`, its reports and a baseline."""

import shlex
from unittest.mock import ANY
from xml.etree import ElementTree

import pytest

from fp8matrix.core.errors import UsageError
from fp8matrix.core.results.runs import Request
from fp8matrix.worker.machine import Machine
from fp8matrix.worker.targets.load import load_target
from fp8matrix.worker.targets.selection import select
from tests.cli.variants import FAST, OP, write


@pytest.fixture
def folder(project):
    return write(project.root / project.set)


def selected(folder, *patterns):
    request = Request(str(folder), ops=patterns)
    return list(select(request, load_target(request.target), Machine()).cells["cpu"])


def test_each_variant_is_a_row_with_its_own_verdict_and_dialect(project, folder):
    ran = project.run(
        "--json", "out.json", "--junit", "out.xml", "--markdown", "out.md", "--reproducers", "r"
    )
    assert ran.returncode == 1, ran.stderr
    report = project.json("out.json")
    results = {each["variant"]: each for each in report["results"] if each["op"] == OP}
    verdicts = {
        variant: (each["verdict"], each["dialect"].get("overflow")) for variant, each in results.items()
    }
    assert verdicts == {None: ("pass", "nan"), "clamped": ("pass", "saturate"), FAST: ("wrong", ANY)}
    (finding,) = report["findings"]  # That two variants differ in dialect is no divergence.
    assert [(cell["op"], cell["variant"]) for cell in finding["cells"]] == [(OP, FAST)]
    assert (
        f"`{OP}@{FAST}` gave wrong bits" in ran.stdout
        and "e4m3fn@clamped" in ran.stdout.partition("Dialects")[2]
    )
    failed = ElementTree.parse(project.root / "out.xml").findall(".//testcase[failure]")
    assert len(failed) == 1 and f"{OP}@{FAST}" in failed[0].get("name")
    assert f"`{OP}@{FAST}`" in (project.root / "out.md").read_text()
    assert len(list((project.root / "r").iterdir())) == 1

    again = project.fp8matrix(*shlex.split(finding["command"])[1:], "--json", "again.json")
    assert again.returncode == 1 and project.json("again.json")["results"] == [results[FAST]]


def test_a_baseline_holds_each_variant_apart(project, folder):
    assert project.run("--write-baseline", "base.toml").returncode == 0
    assert project.run("--baseline", "base.toml", "--op", "@clamped").returncode == 0
    project.edit("fp8matrix.toml", "ops.py:clamped", "ops.py:twice")  # A fault known of another variant.
    project.edit("fp8matrix.toml", FAST, "renamed")
    assert project.run("--baseline", "base.toml", "--op", OP, "--json", "out.json").returncode == 1
    failing = {(each["op"], each["variant"]): each["kind"] for each in project.json("out.json")["changes"]}
    assert failing.keys() == {(OP, "clamped"), (OP, FAST), (OP, "renamed")}
    assert (failing[OP, FAST], failing[OP, "renamed"]) == ("removed", "new")


def test_a_filter_takes_every_variant_unless_it_names_one(folder):
    assert selected(folder, "cast.float32.float8_e4m3fn") == [OP, f"{OP}@{FAST}", f"{OP}@clamped"]
    assert selected(folder, f"{OP}@") == [OP]
    assert selected(folder, "cast.*.e4m3fn@cl*") == [f"{OP}@clamped"]
    assert selected(folder, f"@{FAST}") == [f"{OP}@{FAST}"]
    assert selected(folder, "@clamped") == [f"{OP}@clamped", "cast.f32.e5m2@clamped"]
    with pytest.raises(UsageError, match=r"matches no variant of `varied`. Those ops have `clamped`\.$"):
        selected(folder, "*.e5m2@Clamped")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (FAST, "clamped", r"@clamped` is already in `function\[2\]`.* a `variant` of its own"),
        (FAST, "a,b", r"`function\[3\].variant`: it must be 1 to 48 printable characters"),
        (FAST, "", "it must be 1 to 48"),
        ("cast.f32.e5m2", "cast.f32.e5m2@x", "Give `x` as the entry's `variant`"),
    ],
)
def test_a_mistake_names_its_fix(project, folder, old, new, said):
    project.edit("fp8matrix.toml", old, new)
    with pytest.raises(UsageError, match=said):
        load_target(str(folder))
