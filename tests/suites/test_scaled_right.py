"""The ways in which real libraries quantise and multiply all pass, and show their dialects."""

import ml_dtypes
import numpy as np
import pytest

from fp8matrix.core.errors import MachineError
from fp8matrix.core.results.result import Evidence
from tests.suites.helpers import BFLOAT16, E4, E5, E8, outcome, skipped, wide
from tests.suites.scaled_helpers import F32, amax_of, check, clamped, dot, flush, product, spread, top

KINDS = {"e4m3fn": E4, "e5m2": E5}
TYPES = pytest.mark.parametrize("types", ["f32.e4m3fn", "bf16.e5m2", "f16.e4m3fn"])


def kind_of(types):
    return KINDS[types.partition(".")[2]]


def assert_shows(result, **dialect):
    assert outcome(result) == "pass", result.message
    assert {axis: result.dialect.get(axis) for axis in dialect} == dialect


def off_by_an_ulp(x, scale):
    """As a GPU's fast division, whose reciprocal is exact only for a power of two."""
    inverse = 1 / scale
    return x * np.where(
        np.frexp(scale)[0] == 0.5, inverse, np.nextafter(np.nextafter(inverse, F32(0)), F32(0))
    )


DIVISIONS = {
    "divide": lambda x, scale: x / scale,
    "reciprocal": lambda x, scale: x * (1 / scale),
    "approximate": off_by_an_ulp,
}


@TYPES
@pytest.mark.parametrize("way", DIVISIONS)
def test_each_way_to_divide_is_told_apart(types, way):
    def kernel(x, scale):
        return clamped(DIVISIONS[way](wide(x), scale), kind_of(types))

    assert_shows(check(f"quantize.row.{types}", kernel), quotient=way, clamp_nan="propagate")


def test_a_declared_dialect_binds():
    result = check(
        "quantize.row.f32.e4m3fn", lambda x, s: clamped(x * (1 / s)), declared={"quotient": "divide"}
    )
    assert outcome(result) == "rounding"
    assert "The manifest declares quotient = divide." in result.message


def test_a_clamp_of_fmin_and_fmax_under_fast_math():
    def kernel(x, scale):
        return np.fmax(-448, np.fmin(flush(x) * (1 / scale), 448)).astype(E4)

    assert_shows(check("quantize.tensor.f32.e4m3fn", kernel), clamp_nan="limit", f32_subnormals="flush")


def test_a_scale_that_is_multiplied_by():
    def kernel(x, scale):
        return clamped(x * scale)

    assert outcome(check("quantize.tensor.f32.e4m3fn", kernel, inverse_scale=True)) == "pass"
    assert outcome(check("quantize.tensor.f32.e4m3fn", kernel)) == "value"


def by_multiplier(x, granularity, kind):
    """It works out the multiplier first, and gives an empty, tiny or non-finite block the scale 1."""
    amax = amax_of(x, granularity)
    multiplier = np.where((amax < 1e-30) | ~np.isfinite(amax), F32(1), top(kind) / amax)
    return clamped(wide(x) * spread(multiplier, x, granularity), kind), 1 / multiplier


def by_scale(rule, larger=np.maximum):
    def kernel(x, granularity, kind):
        scale = wide(rule(amax_of(x, granularity, larger), top(kind)))
        return clamped(wide(x) / spread(scale, x, granularity), kind), scale

    return kernel


def zeros_under_zero(x, granularity, kind):
    scale = amax_of(x, granularity) / top(kind)
    return clamped(wide(x) * spread(np.where(scale < 1e-38, F32(0), 1 / scale), x, granularity), kind), scale


RECIPES = {
    "multiplier": (by_multiplier, {"zero_block": "one", "amax_nan": "other"}),
    "least amax": (by_scale(lambda amax, top: np.maximum(amax, F32(1e-4)) / top), {"zero_block": "floor"}),
    "least scale": (
        by_scale(lambda amax, top: np.fmax(amax / top, 1 / (top * 512)), np.fmax),
        {"zero_block": "floor", "amax_nan": "drop"},
    ),
    "added epsilon": (by_scale(lambda amax, top: amax * (1 / top) + F32(1e-8)), {"scale_rule": "amax"}),
    "one when small": (
        by_scale(lambda amax, top: np.where(amax < 1e-6, 1, amax / top)),
        {"zero_block": "one"},
    ),
    "power of two": (
        by_scale(lambda amax, top: np.exp2(np.ceil(np.log2(np.maximum(amax, F32(1e-4)) / top)))),
        {"scale_rule": "power_of_two"},
    ),
    "zero": (zeros_under_zero, {"zero_block": "zero"}),
}


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(
    ("granularity", "types", "seed"),
    [("tensor", "bf16.e4m3fn", 1), ("row", "f16.e5m2", 2), ("block128", "f32.e4m3fn", 3)],
)
def test_recipes_for_an_f32_scale(recipe, granularity, types, seed):
    kernel, dialect = RECIPES[recipe]
    op = f"quantize.{granularity}_dynamic.{types}"
    assert_shows(check(op, lambda x: kernel(x, granularity, kind_of(types)), seed=seed), **dialect)


def test_a_scale_worked_out_in_the_sources_type():
    kernel = by_scale(lambda amax, top: (np.maximum(amax, F32(1e-12)) / top).astype(BFLOAT16))
    result = check("quantize.row_dynamic.bf16.e4m3fn", lambda x: kernel(x, "row", E4))
    assert_shows(result, scale_rule="source_type")


def rounded_first(amax, info):
    return np.floor(np.log2(amax + np.exp2(np.floor(np.log2(amax)) - info.nmant - 1))) - (info.maxexp - 1)


MX_RULES = {
    "floor": lambda amax, info: np.floor(np.log2(amax)) - (info.maxexp - 1),
    "ceil": lambda amax, info: np.ceil(np.log2(amax)) - (info.maxexp - 1),
    "rceil": lambda amax, info: np.ceil(np.log2(amax / float(info.max))),
    "even": rounded_first,
}


@TYPES
@pytest.mark.parametrize("rule", MX_RULES)
def test_each_rule_for_an_mx_scale(types, rule):
    def kernel(x):
        amax = amax_of(x, "mx").astype(np.float64)
        exponent = np.clip(MX_RULES[rule](amax, ml_dtypes.finfo(kind_of(types))), -127, 127)
        scale = np.where(np.isnan(amax), 255, exponent + 127).astype(np.uint8).view(E8)
        return clamped(wide(x) / spread(scale, x, "mx"), kind_of(types)), scale

    assert_shows(check(f"quantize.mx_dynamic.{types}", kernel), mx_scale=rule, mx_zero_block="zero")


@pytest.mark.parametrize(("choice", "value"), [("exact", 2.0**-127), ("doubled", 2.0**-126), ("one", 1)])
def test_what_the_byte_00_is_taken_for(choice, value):
    def kernel(x, scale):
        scale = spread(scale, x, "mx")
        return clamped(wide(x) / np.where(scale == 2.0**-127, F32(value), scale))

    assert_shows(check("quantize.mx.bf16.e4m3fn", kernel), mx_byte_00=choice)


def test_dequantize_with_the_scale_narrowed_first():
    result = check("dequantize.row.e4m3fn.bf16", lambda x, scale: x.astype(BFLOAT16) * scale.astype(BFLOAT16))
    assert_shows(result, product="output_type")


def test_dequantize_that_flushes():
    result = check("dequantize.mx.e5m2.f32", lambda x, s: flush(wide(x) * flush(spread(s, x, "mx"))))
    assert_shows(result, f32_subnormals="flush")


@pytest.mark.parametrize("granularity", ["tensor", "row", "block128", "block128x128", "mx"])
def test_a_matmul_in_f32(granularity):
    result = check(f"matmul.{granularity}.e4m3fn.e5m2", lambda *operands: product(*operands, granularity))
    assert_shows(result, accumulator_bits="24", long_sum_bits="24")


@pytest.mark.parametrize("result", ["bf16", "f32"])
@pytest.mark.parametrize(("choice", "held"), [("keep", wide), ("flush", flush)])
@pytest.mark.parametrize("order", ["scales first", "one by one"])
def test_mx_scales_applied_to_each_blocks_sum(order, choice, held, result):
    def kernel(a, b, scale_a, scale_b):
        total = np.zeros((len(a), len(b)), F32)
        for block in range(scale_a.shape[1]):
            left, right = (wide(each[:, 32 * block :][:, :32]) for each in (a, b))
            sums = dot(left, right)
            of_a, of_b = held(wide(scale_a[:, block, None])), held(wide(scale_b[:, block]))
            total += held(sums * held(of_a * of_b) if order == "scales first" else held(sums * of_a) * of_b)
        return total.astype(BFLOAT16 if result == "bf16" else F32)

    assert_shows(check("matmul.mx.e4m3fn.e4m3fn", kernel, result=result), f32_subnormals=choice)


def narrow_matmul(bits, promote_every):
    """As a tensor core: 32 products and the running sum are cut to `bits` below the largest of them."""

    def kernel(a, b, scale_a, scale_b):
        total, running = np.zeros((2, len(a), len(b)), F32)
        for start in range(0, a.shape[1], 32):
            used = start + np.flatnonzero(wide(a)[:, start : start + 32].any(axis=0))
            terms = np.concatenate([wide(a).T[used, :, None] * wide(b).T[used, None, :], running[None]])
            step = np.ldexp(F32(1), np.frexp(np.abs(terms).max(axis=0))[1] - bits)
            running = (np.floor(terms / step) * step).sum(axis=0)
            if (start + 32) % promote_every == 0:
                total, running = total + running, np.zeros_like(running)
        return ((total + running) * scale_a * scale_b.T).astype(BFLOAT16)

    return kernel


MATMUL = "matmul.row.e4m3fn.e4m3fn"


@pytest.mark.parametrize(("promote_every", "long_sum_bits"), [(128, "24"), (1 << 20, "14")])
def test_the_accumulators_bits_are_measured(promote_every, long_sum_bits):
    result = check(MATMUL, narrow_matmul(14, promote_every))
    assert_shows(result, accumulator_bits="14", long_sum_bits=long_sum_bits)


@pytest.mark.parametrize("bits", [8, 10, 11, 12, 13])
def test_a_narrow_accumulator_need_not_hold_a_longer_sum(bits):
    assert_shows(check(MATMUL, narrow_matmul(bits, 128)), accumulator_bits=str(bits))


ORDERS = {
    "a first": lambda a, b, of_a, of_b: dot(a, b) * of_a * of_b.T,
    "b first": lambda a, b, of_a, of_b: dot(a, b) * of_b.T * of_a,
    "folded": lambda a, b, of_a, of_b: dot(a, b) * (of_a * of_b.T),
    "on the operands": lambda a, b, of_a, of_b: dot(a * of_a, b * of_b),
    "by reciprocals": lambda a, b, of_a, of_b: dot(a, b) / (1 / of_a * (1 / of_b.T)),
}


@pytest.mark.parametrize(("result", "kind"), [("bf16", BFLOAT16), ("f16", np.float16), ("f32", F32)])
@pytest.mark.parametrize("order", ORDERS)
def test_f32_scales_applied_in_any_order(order, result, kind):
    def kernel(a, b, *scales):
        return ORDERS[order](wide(a), wide(b), *scales).astype(kind)

    assert_shows(check(MATMUL, kernel, result=result))


def test_a_running_sum_that_is_rescaled_from_block_to_block():
    def kernel(a, b, scale_a, scale_b):
        total, last = np.zeros((len(a), len(b)), F32), F32(1)
        for block in range(scale_a.shape[1]):
            scale = scale_a[:, block, None] * scale_b[:, block]
            sums = dot(*(wide(each[:, 128 * block :][:, :128]) for each in (a, b)))
            total, last = total * (last / scale) + sums, scale
        return (total * last).astype(BFLOAT16)

    assert_shows(check("matmul.block128.e4m3fn.e4m3fn", kernel))


def test_fewer_bits_than_declared_are_wrong_on_the_real_gpu_only():
    kernel, declared = narrow_matmul(14, 128), {"accumulator_bits": "22"}
    result = check(MATMUL, kernel, declared=declared)
    assert (outcome(result), result.dialect["accumulator_bits"]) == ("rounding", "14")
    forwarded = check(MATMUL, kernel, declared=declared, evidence=Evidence.FORWARDED)
    assert (outcome(forwarded), forwarded.dialect) == ("pass", {})


def test_an_f16_accumulator_and_result():
    def kernel(a, b, scale_a, scale_b):
        total = np.zeros((len(a), len(b)), np.float16)
        for k in np.flatnonzero(wide(a).any(axis=0)):
            total = (total + np.outer(wide(a[:, k]), wide(b[:, k]))).astype(np.float16)
        return (total * scale_a * scale_b.T).astype(np.float16)

    assert_shows(check(MATMUL, kernel, result="f16"), accumulator_bits="11")


def test_a_refused_shape_or_layout_is_a_limit():
    def kernel(a, b, scale_a, scale_b):
        assert a.shape[1] % 16 == 0
        if not b.flags.c_contiguous:
            raise RuntimeError("Only multiplication of row-major and column-major matrices is supported")
        return product(a, b, scale_a, scale_b, "row")

    result = check(MATMUL, kernel)
    assert outcome(result) == "pass"
    assert "AssertionError" in skipped(result)["shape/5x7x3"]
    assert "row-major" in skipped(result)["view/transposed/b"]


def test_a_missing_image_is_an_honest_limit():
    said, cause = "CUDA error: no kernel image is available for execution on the device", "no_image"

    def kernel(*operands):
        raise RuntimeError(said)

    result = check(MATMUL, kernel)
    assert (result.verdict, result.causes, result.is_fault) == ("unreachable", (cause,), False)


@pytest.mark.parametrize(
    ("granularity", "returned"),
    [
        ("row", lambda out, scale: (scale, out)),
        ("tensor", lambda out, scale: (out, scale.item())),
        ("block128", lambda out, scale: (out, scale.ravel())),
    ],
    ids=["swapped", "a Python float", "flat"],
)
def test_another_way_to_return_the_scale_is_not_accused(granularity, returned):
    with pytest.raises(MachineError, match="Bind a function that converts"):
        check(
            f"quantize.{granularity}_dynamic.f32.e4m3fn",
            lambda x: returned(*by_multiplier(x, granularity, E4)),
        )


def test_without_its_values_cases_it_does_not_pass():
    result = check(MATMUL, lambda *operands: product(*operands, "row"), max_numel=20_000)
    assert outcome(result) == "reachable"


def test_a_refusal_by_cublas_names_the_call_and_keeps_its_arguments_for_the_whole_error():
    def kernel(*operands):
        raise RuntimeError("CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling `cublasLtMatmul( ltHandle)`")

    result = check(MATMUL, kernel)
    assert result.causes == ("not_implemented",)
    assert result.message.endswith("RuntimeError: CUBLAS_STATUS_NOT_SUPPORTED from `cublasLtMatmul`")
    assert "ltHandle" in result.error
