from dataclasses import replace

import pytest

from fp8matrix.core.changes.diff import compare
from fp8matrix.core.changes.states import ADDED_CASES, states_of
from fp8matrix.core.results.cells import cell_id
from fp8matrix.core.results.result import Skipped
from fp8matrix.core.results.runs import SUITE_VERSION
from tests.core.cells import cell, report

PASS, BUILT = cell(), cell("reachable")
WRONG = cell("wrong", "rounding", mismatches=20, wrong_ranges=((10, 19), (30, 39)))
GUARDED = cell("unreachable", "arch_guard", evidence="compiled")
NO_LARGE = (Skipped(("large",), "the cases past 2^31 elements were turned off"),)
NO_IMAGE = cell("unreachable", "no_image", evidence="compiled")
OWED = replace(NO_IMAGE, promised=True)
EMPTY = cell("wrong", "unwritten", evidence="compiled")


def refusing(*cases, **fields):
    return cell(skipped=(Skipped(cases, "function `f` raised ValueError: no"),), **fields)


def misnamed(renamed, **fields):
    return cell("unreachable", "name_mismatch", renamed=renamed, **fields)


def changes(before, after, untested=(), **environment):
    old, new = report(*before), report(*after, **environment)
    found = compare(
        states_of(old.results, old.environment), states_of(new.results, new.environment), untested
    )
    return " ".join(f"{change.kind}{'!' if change.fails else ''}" for change in found)


# A mark after a change says that it fails.
TRANSITIONS = {
    "unchanged fault": (WRONG, WRONG, ""),
    "breaks": (PASS, WRONG, "regressed!"),
    "crashes before any input": (PASS, cell("crashed", "fault"), "regressed!"),
    "stops crashing": (cell("crashed", "fault"), PASS, "fixed"),
    "mended": (WRONG, PASS, "fixed"),
    "new cause": (WRONG, cell("wrong", "rounding nan", mismatches=5), "regressed!"),
    "more mismatches": (WRONG, replace(WRONG, mismatches=21, wrong_ranges=()), "regressed!"),
    "fewer, in a new place": (WRONG, replace(WRONG, mismatches=6, wrong_ranges=((15, 20),)), "regressed!"),
    "fewer, before the first": (WRONG, replace(WRONG, mismatches=1, wrong_ranges=((9, 9),)), "regressed!"),
    "fewer, within the old": (WRONG, replace(WRONG, mismatches=5, wrong_ranges=((35, 39),)), "fixed"),
    "a race counts differently": (
        cell("wrong", "nondeterministic", mismatches=3),
        cell("wrong", "nondeterministic", mismatches=9),
        "",
    ),
    "dialect": (
        cell(dialect={"overflow": "nan"}),
        cell(dialect={"overflow": "saturate"}),
        "dialect_changed!",
    ),
    "a cast that truncated only seemed to saturate": (
        replace(WRONG, dialect={"overflow": "saturate"}),
        cell(dialect={"overflow": "inf"}),
        "fixed",
    ),
    "it truncates, and so seems to saturate": (
        cell(dialect={"overflow": "inf"}),
        replace(WRONG, dialect={"overflow": "saturate"}),
        "regressed!",
    ),
    "the same fault, in another dialect": (
        replace(WRONG, dialect={"overflow": "saturate"}),
        replace(WRONG, dialect={"overflow": "inf"}),
        "dialect_changed!",
    ),
    "a dialect changes beside a fix": (
        cell("wrong", "nan layout", dialect={"overflow": "saturate"}),
        cell(dialect={"overflow": "inf"}),
        "dialect_changed! fixed",
    ),
    "guard raised, seen with no GPU": (PASS, GUARDED, "regressed!"),
    "guard lowered": (GUARDED, PASS, "fixed"),
    "guard lowered onto a wrong kernel": (GUARDED, WRONG, "new!"),
    "no GPU is no fix": (WRONG, BUILT, "newly_untested"),
    "a GPU finds what a build could not": (BUILT, WRONG, "new!"),
    "a GPU confirms a build": (BUILT, PASS, "new"),
    "a quick pass does not fix a full failure": (WRONG, cell(depth="quick"), "new"),
    "a known cause at other evidence": (
        WRONG,
        cell("wrong", "rounding", evidence="forwarded", mismatches=99),
        "new",
    ),
    "an unknown cause at other evidence": (WRONG, cell("wrong", "nan", evidence="forwarded"), "new!"),
    "a missing name, with and without a GPU": (
        misnamed("pass"),
        misnamed("reachable", evidence="compiled"),
        "",
    ),
    "renamed": (misnamed("pass"), PASS, "fixed"),
    "renamed onto a known fault": (misnamed("wrong nan"), cell("wrong", "nan"), "uncovered"),
    "renamed and broken": (misnamed("wrong nan"), cell("wrong", "nan inf"), "regressed!"),
    "broken behind the name": (misnamed("pass"), misnamed("wrong nan"), "regressed!"),
    "first seen behind the name": (misnamed("reachable", evidence="compiled"), misnamed("wrong nan"), "new"),
    "a build does not lift a refusal": (cell("unreachable", "dtype_rejected"), BUILT, ""),
    "an error is nobody's regression": (PASS, cell("error"), "newly_untested"),
    "an error is nothing to compare with": (cell("error"), WRONG, "new"),
    "the failing case was left out": (cell("wrong", "layout"), cell(skipped=NO_LARGE), "newly_untested"),
    "wrong spreads to small cases": (
        cell("wrong", "layout", mismatches=999),
        cell("wrong", "layout", mismatches=1, skipped=NO_LARGE),
        "regressed!",
    ),
    "skipping is no fix": (WRONG, cell(skipped=(Skipped(("odd",), "requires"),)), "newly_untested!"),
    "a case is now refused": (PASS, refusing("length/1"), "newly_untested!"),
    "the same cases are refused": (refusing("a", "b"), refusing("b", "a"), ""),
    "one skip for another": (refusing("a"), refusing("b"), "newly_untested!"),
    "fewer skips, one of them new": (refusing("a", "b"), refusing("c"), "newly_untested!"),
    "a skip is lifted": (refusing("a", "b"), refusing("a"), "fixed"),
    "the large case is refused": (PASS, refusing("large"), "newly_untested!"),
    "the sweep is refused": (PASS, refusing("sweep"), "newly_untested!"),
    "the large case is turned off": (PASS, cell(skipped=NO_LARGE), "newly_untested"),
    "a case that never ran is refused": (cell(skipped=NO_LARGE), refusing("large"), ""),
    "a case that quick lacks is refused": (cell(depth="quick"), refusing("large"), "new"),
    "refused at another depth": (PASS, refusing("a", depth="quick"), "newly_untested! new"),
    "refused at other evidence": (PASS, refusing("a", evidence="forwarded"), "newly_untested! new"),
    "refused behind the name": (
        misnamed("pass"),
        misnamed("pass", skipped=refusing("a").skipped),
        "newly_untested!",
    ),
    "a crash became a refusal": (cell("crashed", "fault"), refusing("a"), "fixed"),
    "all skipped at other evidence": (PASS, cell("reachable", evidence="forwarded"), "newly_untested!"),
    "the body is deleted": (BUILT, EMPTY, "new!"),
    "the body is deleted, since a GPU ran it": (PASS, EMPTY, "new!"),
    "the body of a wrong kernel is deleted": (WRONG, EMPTY, "new!"),
    "the body is deleted behind the name": (
        misnamed("reachable", evidence="compiled"),
        misnamed("wrong unwritten", evidence="compiled"),
        "new!",
    ),
    "a GPU saw that it is empty": (cell("wrong", "unwritten"), EMPTY, "new"),
    "a GPU saw it trap": (cell("crashed", "fault"), EMPTY, "new"),
    "a GPU confirms that it is empty": (EMPTY, cell("wrong", "unwritten"), "new"),
    "a GPU sees it trap": (EMPTY, cell("crashed", "fault"), "new"),
    "the body is written": (EMPTY, BUILT, "fixed"),
    "the body is written, and passes": (EMPTY, PASS, "new fixed"),
    "the body is written wrong": (EMPTY, WRONG, "new! fixed"),
    "an image is dropped": (BUILT, OWED, "regressed!"),
    "a missing image is promised": (NO_IMAGE, OWED, "regressed!"),
    "a promise is withdrawn": (OWED, NO_IMAGE, "fixed"),
    "a missing image was stored as a guard": (GUARDED, NO_IMAGE, ""),
    "a promised image was stored as a guard": (GUARDED, OWED, "regressed!"),
    "an image comes, with a guard": (OWED, GUARDED, "fixed"),
    "the compiler dies": (BUILT, cell("crashed", "fault", evidence="compiled"), "new!"),
    "every case is now skipped": (PASS, cell("reachable", evidence="native"), "newly_untested!"),
}


@pytest.mark.parametrize(("before", "after", "expected"), TRANSITIONS.values(), ids=TRANSITIONS)
def test_transition(before, after, expected):
    assert changes([before], [after]) == expected


@pytest.mark.parametrize(("new", "expected"), [(PASS, "new"), (WRONG, "new!"), (GUARDED, "new!")])
def test_a_new_cell_fails_unless_it_works(new, expected):
    assert changes([], [new]) == expected


def test_a_missing_cell_is_gone_unless_its_architecture_was_untested():
    assert changes([PASS], []) == "removed!"
    assert changes([PASS], [], untested={cell_id(PASS)}) == "newly_untested"


def test_counts_from_another_seed_or_suite_version_are_not_compared():
    more = replace(WRONG, mismatches=99)
    assert changes([WRONG], [more], seed=1) == "new"
    assert changes([WRONG], [more], suite_version=2) == ""


def test_a_case_that_a_newer_suite_adds_may_be_skipped(monkeypatch):
    monkeypatch.setitem(ADDED_CASES, 2, ("ragged/*",))
    assert changes([PASS], [refusing("ragged/3")], suite_version=2) == ""
    assert changes([PASS], [refusing("ragged/3", "length/1")], suite_version=2) == "newly_untested!"
    assert changes([PASS], [refusing("ragged/3")]) == "newly_untested!"


def test_each_version_of_the_suites_says_which_cases_it_added():
    assert set(range(4, SUITE_VERSION + 1)) <= ADDED_CASES.keys()


def test_a_divergence_fails_only_when_it_is_new():
    old = cell(dialect={"overflow": "saturate"})
    other, alike = (cell(arch="sm_86", dialect={"overflow": choice}) for choice in ("nan", "saturate"))
    assert changes([old, other], [old, other]) == ""
    assert changes([old], [old, alike]) == "new"
    assert changes([old], [old, other]) == "dialect_changed! new"


def test_a_faults_nearest_dialect_makes_no_divergence():
    truncates = replace(WRONG, dialect={"overflow": "saturate"})
    right, saturates = (cell(arch="sm_86", dialect={"overflow": choice}) for choice in ("inf", "saturate"))
    assert changes([truncates], [truncates, right]) == "new"
    assert (
        changes([truncates, saturates], [replace(right, arch="sm_90"), saturates]) == "dialect_changed! fixed"
    )
