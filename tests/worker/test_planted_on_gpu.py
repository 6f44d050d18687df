"""The suites can fail on a GPU, with the right cause, and do not accuse right kernels."""

import shutil
from pathlib import Path

import pytest

from fp8matrix.core.results.runs import Request
from fp8matrix.worker.run.runner import run_all

pytestmark = pytest.mark.gpu

CAST, COPY = "cast.f32.e4m3fn", "copy.contiguous.e4m3fn"
PLAIN = 'args = ["x", "out", "numel:u64"]'
SELECT = 'args = ["x", "ids", "out", "outer:u64", "axis_len:u64", "count:u64", "inner:u64"]'

SEAMS = {"odd_blocks": 2**22, "block_starts": 2**11, "block_ends": 2**11, "word_ends": 2**12}

# A name, its kernel, its op, the rest of its entry, and the verdict with its causes.
PLANTS = {
    "saturating": ("saturating", CAST, PLAIN, "pass"),
    "not_saturating": ("not_saturating", CAST, PLAIN, "pass"),
    "e5m2_to_inf": ("e5m2_to_inf", "cast.f32.e5m2", PLAIN, "pass"),
    "e8m0_down": ("e8m0_down", "cast.f32.e8m0fnu", PLAIN, "pass"),
    "undeclared": (
        "not_saturating",
        CAST,
        PLAIN + '\n[dialect.e4m3fn]\noverflow = "saturate"',
        "wrong overflow",
    ),
    "one_wrong": ("one_wrong", CAST, PLAIN, "wrong value"),
    "one_unwritten": ("one_unwritten", CAST, PLAIN, "wrong unwritten"),
    **{name: (name, CAST, PLAIN, "wrong value") for name in SEAMS},
    "odd_lane_ties": ("odd_lane_ties", CAST, PLAIN, "wrong rounding layout"),
    "through_half": ("through_half", CAST, PLAIN, "wrong double_rounding"),
    "many_steps": ("many_steps", CAST, PLAIN, "wrong value"),
    "signed_offsets": ("signed_offsets", COPY, PLAIN, "wrong layout unwritten"),
    "overrun": ("overrun", COPY, PLAIN, "wrong out_of_bounds"),
    "wrong_once": ("wrong_once", COPY, PLAIN, "wrong nondeterministic"),
    "hangs": ("hangs", COPY, PLAIN, "crashed timeout"),
    "traps": ("traps", COPY, PLAIN, "crashed fault"),
    "asserts": ("asserts", COPY, PLAIN, "crashed fault"),
    "misaligned": ("by_words", COPY, PLAIN + "\nrequires = { multiple = 4 }", "crashed fault"),
    "by_words": ("by_words", COPY, PLAIN + "\nrequires = { alignment = 4, multiple = 4 }", "pass"),
    "ignores_pitch": (
        "ignores_pitch",
        "copy.rows.e5m2",
        'args = ["x", "out", "rows:u32", "cols:u32", "x_pitch:u32", "out_pitch:u32"]',
        "wrong layout",
    ),
    "matrix_copy": (
        "matrix_copy",
        "copy.strided.e5m2",
        'rank = 2\nargs = ["x", "out", "shape[0]:u64", "cols:u64", "x_strides[0]:u64", "x_strides[1]:u64"]',
        "pass",
    ),
    "pow_by_value": ("pow_by_value", "arith.pow.e4m3fn", 'args = ["x", "y:f32", "out", "numel:u64"]', "pass"),
    "in_place": (
        "negate_in_place",
        "arith.neg.e4m3fn",
        'in_place = true\nargs = ["out", "numel:u64"]',
        "pass",
    ),
    "elu_of_one": ("elu_of_one", "arith.elu.e4m3fn", PLAIN, "pass"),
    "sentinel": (
        "select_or_zero",
        "index.select.i32.e5m2",
        SELECT + '\nsentinel = { index = -1, means = "zero" }',
        "pass",
    ),
    "other_sentinel": (
        "select_or_zero",
        "index.select.i32.e5m2",
        SELECT + '\nsentinel = { index = -1, means = "skip" }',
        "wrong layout",
    ),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory, machine):
    if not machine.gpus:
        pytest.skip("needs an NVIDIA GPU, and this machine has none")
    folder = tmp_path_factory.mktemp("planted")
    shutil.copy(Path(__file__).with_name("planted") / "planted.cu", folder)
    requests = []
    for name, (symbol, op, rest, _) in PLANTS.items():
        entry = f'[[kernel]]\nops = ["{op}"]\nsymbol = "{symbol}"\n{rest}\n'
        (manifest := folder / f"{name}.toml").write_text(f'name = "{name}"\nsources = ["*.cu"]\n{entry}')
        requests.append(Request(str(manifest), archs=(machine.gpus[0].arch,), timeout_s=2))
    return {report.target: report.results[0] for report in run_all(requests, machine)}


@pytest.mark.parametrize("name", PLANTS)
def test_verdict_and_causes(results, name):
    result = results[name]
    assert " ".join((result.verdict, *result.causes)) == PLANTS[name][3], result
    assert result.evidence == "native"


def test_each_dialect_is_shown(results):
    assert results["saturating"].dialect == {"overflow": "saturate", "inf": "saturate"}
    assert results["not_saturating"].dialect == {"overflow": "nan", "inf": "nan"}
    assert results["e5m2_to_inf"].dialect == {"overflow": "inf", "inf": "inf"}
    assert results["e8m0_down"].dialect.items() >= {"rounding": "down", "negative": "magnitude"}.items()


def test_one_wrong_answer_among_all_inputs_is_named(results):
    for name in ("one_wrong", "one_unwritten"):
        result = results[name]
        assert (result.checked, result.mismatches) == (2**32, 1)
        assert result.wrong_ranges == ((0x4049A5A5, 0x4049A5A5),)
        assert result.examples[0].input["x"].bits == "0x4049A5A5"


def test_millions_of_steps_are_still_counted_exactly(results):
    assert (results["many_steps"].checked, results["many_steps"].mismatches) == (2**32, 2**22)


@pytest.mark.parametrize(("name", "count"), SEAMS.items())
def test_steps_between_words_and_blocks_are_all_seen(results, name, count):
    assert (results[name].checked, results[name].mismatches) == (2**32, count)


def test_a_crash_or_hang_names_its_case(results):
    assert "`length/17`" in results["traps"].message
    assert "`length/17`" in results["hangs"].message
    assert "n != 33" in results["asserts"].error


def test_what_a_kernel_requires_is_skipped_and_shown(results):
    skipped = {skip.reason: skip.cases for skip in results["by_words"].skipped}
    assert "offset/x+1" in skipped["it requires 4-byte alignment"]
    assert "length/17" in skipped["it requires a multiple of 4 elements"]
