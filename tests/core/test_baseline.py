from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fp8matrix.core.changes.baseline import Baseline, Scope
from fp8matrix.core.changes.baseline_file import parse, render
from fp8matrix.core.errors import UsageError
from fp8matrix.core.results.cells import cell_id
from fp8matrix.core.results.runs import Untested
from tests.core.cells import cell, report
from tests.core.test_diff import BUILT, EMPTY, GUARDED, NO_LARGE, PASS, TRANSITIONS, WRONG, misnamed, refusing

ALL = Scope()
COPY, OLDER = cell(op="copy.fill.e5m2"), cell(arch="sm_86", evidence="forwarded")


def accept(*results, onto=None, scope=ALL, own=None, **fields):
    """Through the file, as a user's would go."""
    own = own or [each.arch for each in (*results, *fields.get("untested", ()))]
    return parse(render((onto or Baseline()).accepting(report(*results, **fields), scope, own)), "b.toml")


def failing(baseline, *results, scope=ALL):
    return [change.kind for change in baseline.changes(report(*results), scope) if change.fails]


def with_reason(baseline, reason="tracked upstream"):
    return parse(render(baseline).replace('reason = ""', f'reason = "{reason}"'), "b.toml")


def test_the_file_has_a_line_for_each_state_and_a_place_for_reasons():
    results = [cell(arch=arch, evidence="forwarded") for arch in ("sm_86", "sm_75")]
    text = render(accept(*results, cell("unreachable", "not_declared", arch="sm_100")))
    assert text.endswith(
        '"cast.f32.e4m3fn" = [\n'
        '  { archs = ["sm_75", "sm_86"], verdict = "pass", evidence = "forwarded", '
        'depth = "full", seed = 8 },\n'
        '  { archs = ["sm_100"], verdict = "unreachable", causes = ["not_declared"], reason = "" },\n'
        "]\n"
    )


def test_a_file_that_a_release_wrote_is_read_whole_and_keeps_its_lines():
    text = Path(__file__).with_name("baseline-1.toml").read_text()
    rewritten = render(baseline := parse(text, "b.toml"))
    assert rewritten == text.replace(" suite_version = 3,", "").replace(
        "= 1\n", "= 2\nsuite_version = 3\n", 1
    )
    assert parse(rewritten, "b.toml") == baseline


def test_a_count_of_skipped_cases_is_compared_until_a_rewrite_names_them():
    text = render(accept(refusing("a", "b"), suite_version=3)).replace('["a", "b"]', "2")
    old = parse(text.replace("format = 2\nsuite_version = 3", "format = 1"), "b.toml")

    def fails(baseline, *cases):
        return any(each.fails for each in baseline.changes(report(refusing(*cases), suite_version=4), ALL))

    assert not fails(old, "a", "c") and fails(old, "a", "b", "c") and fails(old, "a", "large")
    new = accept(refusing("a", "b"), onto=old, suite_version=4)
    assert not fails(new, "a", "b") and fails(new, "a", "c")


def test_ops_share_a_long_list_of_skipped_cases():
    cases = ("lanes", "length/15", "length/2", "offset/x+3,out+3", "view/padded/x", "view/stepped/x")
    results = [refusing(*cases), refusing(*cases, op=COPY.op)]
    text = render(baseline := accept(*results))
    assert text.count("length/") == 4  # Three of them are in the table's comment.
    assert '"lanes",\n  "length/2|15",\n  "offset/x+3,out+3",\n  "view/padded/x|stepped/x",\n]' in text
    assert baseline.changes(report(*results), ALL) == []


def test_an_empty_kernel_is_no_longer_accepted_once_it_has_a_body():
    for mended in (BUILT, PASS):
        assert failing(accept(mended, onto=accept(EMPTY)), EMPTY) == ["new"]


def test_the_order_of_results_does_not_change_the_file():
    assert render(accept(WRONG, COPY, OLDER)) == render(accept(OLDER, COPY, WRONG))


@settings(max_examples=600, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([result for case in TRANSITIONS.values() for result in case[:2]]), max_size=5)
)
def test_whatever_came_before_a_written_run_is_accepted_and_rewriting_is_stable(history):
    baseline = Baseline()
    for result in history:
        baseline = accept(result, onto=baseline)
        assert failing(baseline, result) == []
        assert render(accept(result, onto=baseline)) == render(baseline)


def test_filters_do_not_make_other_cells_gone():
    baseline = accept(PASS, COPY, OLDER)
    assert failing(baseline, PASS) == ["removed", "removed"]
    for scope, results in (
        (Scope(archs=("sm_90",)), (PASS, COPY)),
        (Scope(has_op=lambda op: op.startswith("cast")), (PASS, OLDER)),
    ):
        assert failing(baseline, *results, scope=scope) == []
        assert failing(baseline, PASS, scope=scope) == ["removed"]
        assert accept(*results, onto=baseline, scope=scope) == baseline


@pytest.mark.parametrize("scope", [Scope(archs=("sm_86", "sm_90")), ALL])
def test_an_architecture_that_a_flag_or_a_gpu_added_is_not_gone_elsewhere(scope):
    baseline = accept(PASS, OLDER, scope=scope, own=["sm_90"])
    assert failing(baseline, PASS) == []
    assert accept(PASS, onto=baseline) == baseline


def test_rewriting_drops_what_is_gone_and_leaves_other_targets():
    other = replace(report(replace(WRONG, target="other")), target="other")
    baseline = accept(PASS, onto=accept(PASS, COPY).accepting(other, ALL, ["sm_90"]))
    assert set(baseline.cells) == {cell_id(PASS), cell_id(other.results[0])}


@pytest.mark.parametrize(
    ("known", "weaker"),
    [
        (WRONG, BUILT),
        (WRONG, cell("error")),
        (PASS, cell(skipped=NO_LARGE)),
        (cell("wrong", "layout"), cell(skipped=NO_LARGE)),
        (misnamed("wrong nan"), misnamed("reachable", evidence="compiled")),
        (cell("unreachable", "dtype_rejected"), BUILT),
    ],
)
def test_a_weaker_run_erases_nothing(known, weaker):
    baseline = with_reason(accept(known))
    assert accept(weaker, onto=baseline) == baseline


def test_an_untested_architecture_keeps_its_cells():
    baseline = accept(PASS, OLDER)
    assert accept(PASS, onto=baseline, untested=(Untested("sm_86", "no compiler"),)) == baseline


def test_a_rename_accepted_with_no_gpu_keeps_what_the_gpu_saw_behind_the_name():
    baseline = accept(BUILT, onto=accept(misnamed("wrong nan")))
    assert failing(baseline, cell("wrong", "nan")) == []
    assert failing(baseline, misnamed("wrong nan")) == ["regressed"]


def test_a_reason_lasts_until_its_fault_is_fixed():
    baseline = with_reason(accept(WRONG))
    assert accept(replace(WRONG, mismatches=99), onto=baseline).reason(cell_id(WRONG)) == "tracked upstream"
    fixed = accept(PASS, onto=baseline)
    assert fixed.reason(cell_id(WRONG)) == ""
    assert failing(fixed, WRONG) == ["regressed"]


def test_any_text_survives_as_a_reason_or_a_name():
    text = 'é "q" \\ \n \x7f \x00 😀 a.b'
    baseline = accept(replace(GUARDED, target=text, op=text))
    baseline.cells.update({key: replace(state, reason=text) for key, state in baseline.cells.items()})
    assert parse(render(baseline), "b.toml").cells == baseline.cells


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("format = 2", "format = 3", "format = 2`, and this file has 3"),
        ("format = 2", "", "it has no `format = 2`"),
        ("seed = 8", 'seed = 8, skipped = "x"', "the table `skipped` has no `x`"),
        ("format = 2", "<<<<<<< HEAD", "line 4"),
        ("reason =", "reasn =", 'ops."cast.f32.e4m3fn", entry 1, reasn: unknown key. Did you mean `reason`?'),
        ('"rounding"', '"roundng"', "entry 1, causes"),
        ('causes = ["rounding"], ', "", "entry 1: `wrong` needs its `causes`"),
        ('[{ archs = ["sm_90"]', '[{ archs = ["sm_91"]', "entry 1: unknown architecture `sm_91`"),
        ('[{ archs = ["sm_90"]', '[{ archs = ["sm_90", "H100"]', "sm_90 already has a state"),
        ('ranges = "', 'ranges = "x', "the table `ranges` has no"),
    ],
)
def test_a_broken_file_names_the_place(old, new, said):
    with pytest.raises(UsageError, match=r"^b\.toml: ") as caught:
        parse(render(accept(WRONG)).replace(old, new), "b.toml")
    assert said in str(caught.value)


def test_an_untested_op_keeps_its_cell_and_does_not_excuse_another_that_is_gone():
    baseline, untested = accept(PASS, COPY), (Untested("sm_90", "it fell back", (PASS.op,)),)
    changes = baseline.changes(report(untested=untested), ALL)
    assert [(change.cell.op, change.kind) for change in changes] == [
        (COPY.op, "removed"),
        (PASS.op, "newly_untested"),
    ]
    assert list(accept(onto=baseline, untested=untested).cells) == [cell_id(PASS)]


def test_a_new_fallback_is_a_change_and_the_file_keeps_it():
    fell_back = replace(PASS, fallback="aten._to_copy")
    assert [change.kind for change in accept(PASS).changes(report(fell_back), ALL)] == ["newly_untested"]
    assert "fallback = true" in render(accept(fell_back))
    assert accept(fell_back).changes(report(fell_back), ALL) == []


@pytest.mark.parametrize(
    ("known", "beside", "is_lost"),
    [
        (BUILT, cell("reachable", op=COPY.op), True),
        (PASS, COPY, True),
        (PASS, cell("reachable", op=COPY.op), False),  # This runner has no GPU.
        (GUARDED, COPY, False),
    ],
)
def test_a_reachable_cell_that_goes_untested_is_a_doubt_until_it_is_accepted(known, beside, is_lost):
    baseline, untested = accept(known, beside), (Untested("sm_90", "it fell back", (known.op,)),)
    doubt = baseline.doubt(report(beside, untested=untested), ALL)
    assert doubt == ("1 cell that the baseline reached went untested on sm_90" if is_lost else None)
    assert (
        accept(beside, onto=baseline, untested=untested).doubt(report(beside, untested=untested), ALL) is None
    )


def test_a_renamed_target_is_not_held_to_nothing():
    assert "no target `new`, only `set`" in accept(PASS, COPY).doubt(report(PASS, target="new"), ALL)
    assert Baseline().doubt(report(PASS), ALL) is None
