"""Faults that show only at some sizes, in some lanes, or now and then."""

import itertools
import time

import numpy as np
import psutil
import pytest

from fp8matrix.core.results.result import Depth, Evidence, Result, Verdict
from fp8matrix.suites.catalog import OPS
from fp8matrix.suites.check.checker import Check
from fp8matrix.suites.check.grade import Options
from fp8matrix.suites.inputs import extents
from fp8matrix.suites.ops import index
from fp8matrix.worker.bundled.numpy import ops
from fp8matrix.worker.child.host_memory import HostMemory
from tests.suites import scaled_helpers as scaled
from tests.suites.helpers import E4, SEED, beyond, bits, callee, check, outcome, skipped, wide
from tests.suites.scaled_helpers import F32, clamped, product

FILL, ROWS = "copy.fill.e5m2", "quantize.row_dynamic.bf16.e4m3fn"


def fill(value, out):
    bits(out)[...] = bits(value)


def by_row(x, amax_of=lambda magnitudes: magnitudes.max(axis=1, keepdims=True)):
    scale = np.maximum(amax_of(np.abs(wide(x))), F32(1e-10)) / F32(448)
    return clamped(wide(x) / scale), scale


@pytest.mark.skipif(psutil.virtual_memory().available < 3 << 30, reason="needs 3 GB of free memory")
def test_offsets_that_wrap_past_2_to_the_31_are_found():
    sizes = []

    def kernel(value, out):
        sizes.append(out.size)
        fill(value, out.ravel()[: 2**31] if out.size > 2**31 else out)

    result = check("copy.fill.e4m3fn", kernel, depth=Depth.FULL)
    assert (outcome(result), result.mismatches) == ("layout unwritten", max(sizes) - 2**31)
    assert (result.examples[0].case, result.examples[0].position) == ("large", 2**31)


def test_what_does_not_fit_is_shown_as_skipped():
    result = check(FILL, fill, depth=Depth.FULL, room=1 << 30)
    assert outcome(result) == "pass"
    assert skipped(result) == {"large": "it needs 2.2 GB of free memory"}


@pytest.mark.parametrize(
    "lost",
    [
        pytest.param(lambda at: (at // 8 % 32 == 21) & (at >= 4224), id="a lane of later passes"),
        pytest.param(lambda at: at // 32 % 32 == 29, id="a warp"),
        pytest.param(lambda at: at // 1024 == 13, id="a pass"),
        pytest.param(lambda at: at == 32767, id="the last element"),
    ],
)
def test_a_reduction_that_loses_some_places(lost):
    def amax_of(magnitudes):
        is_wide = magnitudes.shape[1] > 4224  # The small cases must not be what finds it.
        return np.where(is_wide & lost(np.arange(magnitudes.shape[1])), 0, magnitudes).max(1, keepdims=True)

    result = scaled.check(ROWS, lambda x: by_row(x, amax_of))
    assert result.verdict is Verdict.WRONG
    assert result.examples[0].case.startswith("size/wide")


def test_rows_past_65535_are_found_and_the_rest_is_said_to_pass():
    def kernel(x):
        out, scale = by_row(x)
        out[65535:] = 0
        return out, scale

    assert outcome(scaled.check(ROWS, by_row)) == "pass"
    result = scaled.check(ROWS, kernel)
    assert (outcome(result), result.examples[0].position // 16) == ("layout", 65535)
    assert "It fails only in `size/tall/65539x16`; the other" in result.message


@pytest.mark.parametrize(
    "is_faulty",
    [
        pytest.param(lambda m, n, k: k == 13 * 256, id="13 tiles of 256"),
        pytest.param(lambda m, n, k: k == 7 * 32, id="7 tiles of 32"),
        pytest.param(lambda m, n, k: 513 < m < 1000, id="inside a bucket of m"),
        pytest.param(lambda m, n, k: n == 257, id="just past a bucket of n"),
    ],
)
def test_a_matmul_that_drops_its_last_terms_at_some_shapes(is_faulty):
    def kernel(a, b, *scales):
        end = -16 if is_faulty(len(a), *b.shape) else None
        return product(a[:, :end], b[:, :end], *scales, "row")

    result = scaled.check("matmul.row.e4m3fn.e4m3fn", kernel)
    assert (outcome(result), result.examples[0].case[:5]) == ("layout", "size/")


def fast_when_tall(x):
    out, scale = by_row(x)
    return (clamped(wide(x) * (1 / scale)) if len(x) > 256 else out), scale


def test_another_way_to_divide_at_big_sizes_is_judged_in_full():
    result = scaled.check(ROWS, fast_when_tall)
    assert (outcome(result), result.skipped) == ("pass", ())


@pytest.mark.parametrize("spoilt", [np.s_[65535:, 1:8], np.s_[4096:, 64:96], np.s_[257:258, -64:]])
def test_it_hides_no_fault_and_makes_none_look_like_a_race(spoilt):
    def kernel(x):
        out, scale = fast_when_tall(x)
        out[spoilt] = 0
        return out, scale

    assert outcome(scaled.check(ROWS, kernel)) == "layout"


def test_a_matmuls_example_names_its_place_in_the_big_case():
    def kernel(a, b, *scales):
        out = product(a, b, *scales, "row")
        out[:, 16384:] = 0
        return out

    assert int(scaled.check("matmul.row.e4m3fn.e4m3fn", kernel).examples[0].input["column"].number) >= 16384


def test_a_cast_meets_more_than_65535_rows():
    def kernel(x):
        out = x.astype(np.float32)
        out[65535 if x.ndim == 2 else len(x) :] = 0
        return out

    assert check("cast.e5m2.f32", kernel).examples[0].case == "size/tall/65539x17"


def test_a_reciprocal_that_overflows_is_no_excuse_for_nan():
    def kernel(x):
        scale = np.abs(wide(x)).max(axis=1, keepdims=True) / F32(448)
        return clamped(np.where(scale == 0, 0, wide(x) * (1 / scale))), scale

    assert outcome(scaled.check(ROWS, kernel)) == "nan"


def test_a_refused_size_is_tried_again_rounded():
    def kernel(x):
        if len(x) > 1000 and x.shape[1] % 128:
            raise ValueError("The width must be a multiple of 128.")
        out, scale = by_row(x)
        out[65535:] = np.zeros((), E4)
        return out, scale

    assert scaled.check(ROWS, kernel).examples[0].case == "size/tall/65539x128"


class TestScaledDown:
    WRAP = 1 << 21

    @pytest.fixture(autouse=True)
    def _fewer_elements(self, monkeypatch):
        monkeypatch.setattr(extents, "FILLING", self.WRAP >> 2)
        for module in (extents, index):
            monkeypatch.setattr(module, "PAST_2_31", self.WRAP + (self.WRAP >> 2))

    @pytest.fixture(params=[0, 4 << 20], ids=["one at a time", "queued"])
    def _queueing(self, request, monkeypatch):
        monkeypatch.setattr(HostMemory, "queue_bytes", request.param)

    def run(self, kernel, **options):
        """The result, and what it asked for on the way."""
        memory, asked = HostMemory(1 << 30), []
        checker = Check(OPS[FILL], callee(FILL, kernel, memory), memory, Options(Depth.FULL, SEED, **options))
        cell = Result("planted", FILL, "cpu", Evidence.NATIVE, Verdict.REACHABLE)
        while isinstance(result := checker.run(cell), int):
            asked.append(result)
            memory.free()
        return result, asked

    @pytest.mark.usefixtures("_queueing")
    @pytest.mark.parametrize(
        "op",
        OPS.select(
            ["copy.*.e5m2", "compare.*m.e5m2", "*.i16.e4m3fn", "arith.a*.e5m2"],
            ["copy", "compare", "index", "arith"],
        ),
        ids=lambda op: op.id,
    )
    def test_a_right_kernel_passes(self, op):
        result = check(op.id, getattr(ops, f"{op.suite}_{op.name}"), depth=Depth.FULL)
        assert (outcome(result), result.skipped) == ("pass", ())

    def wrapped(self, data):
        return np.resize(data.ravel()[: self.WRAP], data.shape)

    def test_a_read_that_wraps(self):
        assert outcome(check("copy.contiguous.e5m2", self.wrapped, depth=Depth.FULL)) == "layout"

    @pytest.mark.parametrize("operand", ["x", "ids"])
    def test_each_operand_of_a_select_is_long_in_some_case(self, operand):
        def kernel(x, ids, axis):
            return np.take(*((self.wrapped(x), ids) if operand == "x" else (x, self.wrapped(ids))), axis)

        result = check("index.select.u8.e5m2", kernel, depth=Depth.FULL)
        assert (outcome(result), result.examples[0].case[:5]) == ("layout", "large")

    def test_a_shortcut_for_zero_does_not_hide_a_wrap(self):
        def kernel(value, out):
            fill(value, out[: self.WRAP] if bits(value) else out)

        assert outcome(check(FILL, kernel, depth=Depth.FULL)) == "layout unwritten"

    def test_an_overrun(self):
        def kernel(value, out):
            fill(value, beyond(out, 0, out.size + 2) if out.size > self.WRAP else out)

        assert outcome(check(FILL, kernel, depth=Depth.FULL)) == "out_of_bounds"

    @pytest.mark.usefixtures("_queueing")
    @pytest.mark.parametrize("unlucky", range(extents.RUNS))
    def test_a_race_that_is_lost_once(self, unlucky):
        runs = itertools.count()

        def kernel(value, out):
            fill(value, out)
            if self.WRAP >> 2 <= out.size < self.WRAP >> 1 and next(runs) == unlucky:
                bits(out).flat[77777] ^= 1

        assert outcome(check(FILL, kernel, depth=Depth.FULL)) == "nondeterministic"

    def test_it_asks_for_memory_and_goes_on_with_an_empty_buffer(self):
        result, asked = self.run(fill, own_bytes=self.WRAP)
        assert (outcome(result), [size >> 19 for size in asked]) == ("pass", [5])

    @pytest.mark.parametrize(("lacks", "left_out"), [(1, {}), (2, {"large": False})])
    def test_temporaries_that_do_not_fit_get_all_the_room_and_are_then_skipped(self, lacks, left_out):
        tries = itertools.count()

        def kernel(value, out):
            if out.size > self.WRAP and next(tries) < lacks:
                raise MemoryError
            fill(value, out)

        result, asked = self.run(kernel, own_bytes=self.WRAP)
        assert (outcome(result), asked[1:]) == ("pass", [1 << 30])
        assert {case: each.is_refusal for each in result.skipped for case in each.cases} == left_out

    def test_slow_code_is_spared_a_case_that_would_pass_for_a_hang(self):
        def kernel(value, out):
            time.sleep(0.02 * (out.size >= self.WRAP >> 2))
            fill(value, out)

        assert "too near the time limit" in skipped(self.run(kernel, longest_call_s=0.04)[0])["large"]
