"""Libraries whose scales are reciprocals pass as they are, and show their dialects."""

import numpy as np
import pytest

from tests.suites.helpers import BFLOAT16, E4, outcome, wide
from tests.suites.scaled_helpers import F32, amax_of, check, clamped, flush, top
from tests.suites.test_scaled_right import DIVISIONS, TYPES, assert_shows, kind_of

OUTPUTS = {"f32": F32, "bf16": BFLOAT16, "f16": np.float16}


def bounded(amax, largest):
    return wide(largest / np.maximum(amax.astype(np.float64), 1e-12))


def multiplying(rule, kind=E4):
    def kernel(x):
        scale = rule(amax_of(x, "row"), top(kind))
        return clamped(wide(x) * scale, kind), scale

    return kernel


RULES = {
    "least amax": (bounded, {"scale_rule": "amax", "zero_block": "floor", "quotient": None}),
    "power of two": (
        lambda *given: np.exp2(np.floor(np.log2(bounded(*given)))),
        {"scale_rule": "power_of_two"},
    ),
    "one": (lambda amax, largest: np.where(amax < 1e-30, F32(1), largest / amax), {"zero_block": "one"}),
    "f32's largest": (lambda amax, largest: np.minimum(largest / amax, top(F32)), {"zero_block": "floor"}),
}


@TYPES
@pytest.mark.parametrize("name", RULES)
def test_rules_for_a_computed_scale(name, types):
    rule, dialect = RULES[name]
    result = check(f"quantize.row_dynamic.{types}", multiplying(rule, kind_of(types)), inverse_scale=True)
    assert_shows(result, **dialect)


def test_a_forgotten_or_a_needless_inverse_scale_is_named():
    def dividing(x, scale):
        return wide(x) / scale

    op = "dequantize.row.e4m3fn.f32"
    assert "set `inverse_scale = true`" in check(op, dividing).message
    needless = check(op, lambda x, scale: wide(x) * scale, inverse_scale=True)
    assert "remove `inverse_scale`" in needless.message
    other = check(op, lambda x, scale: dividing(x, scale) * 2)
    assert other.verdict == "wrong"
    assert "inverse_scale" not in other.message


def test_a_scale_in_f16_must_stay_finite():
    def in_f16(most):
        kernel = multiplying(lambda *given: wide(np.minimum(bounded(*given), most).astype(np.float16)))
        return check("quantize.row_dynamic.f16.e4m3fn", kernel, inverse_scale=True)

    assert_shows(in_f16(65504), scale_rule="source_type")
    assert in_f16(np.inf).verdict == "wrong"


@TYPES
def test_dividing_and_returning_the_reciprocal(types):
    def kernel(x):
        scale = np.maximum(amax_of(x, "row"), F32(1e-12)) / top(kind_of(types))
        return clamped(wide(x) / scale, kind_of(types)), 1 / scale

    assert_shows(check(f"quantize.row_dynamic.{types}", kernel, inverse_scale=True))


@pytest.mark.parametrize(("empty", "causes"), [(np.inf, "nan"), (0, "inf")])
def test_an_all_zero_block_that_cannot_be_read_back(empty, causes):
    kernel = multiplying(lambda amax, largest: np.where(amax == 0, F32(empty), bounded(amax, largest)))
    assert outcome(check("quantize.row_dynamic.f32.e4m3fn", kernel, inverse_scale=True)) == causes


def dequantized(dst, kernel, **options):
    op = f"dequantize.row.e4m3fn.{dst}"
    return check(op, lambda x, s: kernel(wide(x), s).astype(OUTPUTS[dst]), inverse_scale=True, **options)


@pytest.mark.parametrize("dst", OUTPUTS)
@pytest.mark.parametrize("way", DIVISIONS)
def test_each_way_to_divide(way, dst):
    assert_shows(dequantized(dst, DIVISIONS[way]), **({"quotient": way} if dst == "f32" else {}))


def test_a_declared_division_binds():
    assert outcome(dequantized("f32", DIVISIONS["reciprocal"], declared={"quotient": "divide"})) != "pass"


@pytest.mark.parametrize("way", DIVISIONS)
def test_a_division_that_flushes(way):
    assert_shows(dequantized("f32", lambda x, s: flush(DIVISIONS[way](x, s))), f32_subnormals="flush")


@pytest.mark.parametrize("dst", ["bf16", "f16"])
@pytest.mark.parametrize(
    "kernel",
    [
        lambda x, scale, held: x / held(scale),
        lambda x, scale, held: x * (1 / held(scale)),
        lambda x, scale, held: x * held(1 / scale),
        lambda x, scale, held: x * held(1 / held(scale)),
    ],
    ids=["scale", "scale, then inverted", "reciprocal", "both"],
)
def test_narrowed_to_the_output_type_first(kernel, dst):
    result = dequantized(dst, lambda x, s: kernel(x, s, lambda each: wide(each.astype(OUTPUTS[dst]))))
    assert_shows(result, product="output_type")
