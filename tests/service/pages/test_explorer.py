from dataclasses import replace

import numpy as np
import pytest

from fp8matrix.core.errors import UsageError
from fp8matrix.core.formats.dtypes import BF16, DTYPES, E4M3FN, F16, F32, I8, Format
from fp8matrix.core.results.result import Cause
from fp8matrix.suites import catalog, stored_casts
from fp8matrix.suites.typed_numbers import parse_number
from tests.service.lab import refusal
from tests.service.pages import casts

WHOLE, SAMPLED = casts.OPS
HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
GAVE = [function(HALVES).view(np.uint8) for function in (casts.ties_away, casts.nearest)]
DIFFERING = np.flatnonzero((GAVE[0] != GAVE[1]) & ~np.isnan(HALVES))


def outputs(lab, op, x):
    return lab.get(f"/api/v1/casts/{op}", x=x)["outputs"]


def test_it_shows_the_bytes_that_the_functions_really_give(lab, with_casts):
    for bits in (0, 0x8000, 0x7BFF, 0x7C00, *DIFFERING[::40], *(DIFFERING[::40] + 1)):
        found = outputs(lab, WHOLE, hex(bits))
        assert [int(each["got"]["bits"], 16) for each in found] == [gave[bits] for gave in GAVE]
        assert [each["is_right"] for each in found] == [bits not in DIFFERING, True]


def test_a_nans_code_is_not_claimed(lab, with_casts):
    assert [each["is_any_nan"] for each in outputs(lab, WHOLE, "nan")] == [True, True]


def test_a_sample_answers_only_for_its_examples(lab, with_casts):
    assert all(each["got"] is None and "Only a sample" in each["note"] for each in outputs(lab, SAMPLED, "3"))
    away, nearest = outputs(lab, SAMPLED, "1.125")
    assert (away["got"]["bits"], away["is_right"], nearest["got"]) == ("0x3D", False, None)
    compared = lab.get(f"/api/v1/casts/{SAMPLED}/differences", a="kernels/sm_75", b="kernels/sm_86")
    assert compared["inputs"] is None and "Only a sample" in compared["notes"][0]


@pytest.mark.parametrize(
    "changes",
    [
        {"checked": 65_535},
        {"causes": (Cause.UNWRITTEN,)},
        {"causes": (Cause.NONDETERMINISTIC,)},
        {"steps": None},
    ],
)
def test_steps_that_are_not_the_whole_function_are_not_read(cast_results, changes):
    op, result = catalog.OPS[WHOLE], next(each for each in cast_results["ties_away"] if each.op == WHOLE)
    assert stored_casts.output(op, result, 0x4000) == 0x40
    assert stored_casts.output(op, replace(result, **changes), 0x4000) is None


def test_two_cells_differ_exactly_where_their_functions_do(lab, with_casts):
    found, after = [], {}
    while after is not None:
        page = lab.get(
            f"/api/v1/casts/{WHOLE}/differences", a="kernels/T4", b="kernels/sm_86@1.0+aa", **after
        )
        found += [
            range(int(each["first"]["bits"], 16), int(each["last"]["bits"], 16) + 1)
            for each in page["ranges"]
        ]
        after = page["next_after"] and {"after": page["next_after"]}
    assert [bits for each in found for bits in each] == list(DIFFERING) and page["inputs"] == len(DIFFERING)


def test_a_curve_holds_what_was_got_and_what_is_right(lab, with_casts):
    curve = lab.get(f"/api/v1/curves/kernels/sm_75/{WHOLE}")
    for segment in (segment for window in curve["windows"] for segment in window):
        first, last, got, want = (int(segment[name]["bits"], 16) for name in ("first", "last", "got", "want"))
        assert [set(gave[first : last + 1]) for gave in GAVE] == [{got}, {want}]
    assert all(any(each["got"] != each["want"] for each in window) for window in curve["windows"])
    sampled = lab.get(f"/api/v1/curves/kernels/sm_75/{SAMPLED}")
    assert {each["count"] for each in sampled["windows"][0] if each["got"]} == {1} and "sample" in sampled[
        "note"
    ]
    assert "no curve" in refusal(lab.http.get(f"/api/v1/curves/kernels/sm_86/{WHOLE}"), 404)


def test_where_standards_differ_each_answer_is_named(lab):
    found = lab.get("/api/v1/casts/cast.f32.e4m3fn", x="1000")
    assert ([each["number"] for each in found["right"]], found["axes"]) == (["448.0", "nan"], ["overflow"])


@pytest.mark.parametrize(
    ("dtype", "text", "expected"),
    [
        (F32, "1.0625", (0x3F880000, True)),
        (F32, "-0", (0x80000000, True)),
        (F16, "1.00048828125", (0x3C00, False)),
        (F16, "1.000488281250000000000000001", (0x3C01, False)),  # Through float64 it would be a tie.
        (BF16, "1e-999999999", (0, False)),
        (E4M3FN, "0x7E", (0x7E, True)),
        (I8, "-128", (0x80, True)),
    ],
)
def test_a_typed_number_is_rounded_once(dtype, text, expected):
    assert parse_number(dtype, text) == expected


@pytest.mark.parametrize("fmt", [each for each in DTYPES if isinstance(each, Format)], ids=str)
@pytest.mark.parametrize("text", ["nan", "-nan"])
def test_a_typed_nan_is_the_one_that_numpy_makes(fmt, text):
    assert parse_number(fmt, text).bits == np.array(float(text)).astype(fmt.array_name).view(f"u{fmt.size}")


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        (F16, "1e9"),
        (E4M3FN, "inf"),
        (I8, "1.5"),
        (I8, "1e999999999"),
        (F16, "0x10000"),
        (F32, "snan"),
        (F32, ""),
    ],
)
def test_a_number_that_the_source_cannot_hold_is_refused(dtype, text):
    with pytest.raises(UsageError):
        parse_number(dtype, text)
