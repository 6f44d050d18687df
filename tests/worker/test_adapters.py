"""A new op or format is untested in a bundled target, until that target gains it."""

import pytest

from fp8matrix.core.bundled import BUNDLED
from fp8matrix.core.dtypes import F32, FP8, Format, Specials
from fp8matrix.core.errors import UntestedError
from fp8matrix.suites import arith, domains, oracle
from fp8matrix.suites.catalog import OPS
from fp8matrix.worker.child.arrays import TorchArrays
from fp8matrix.worker.kernelset import adapters
from fp8matrix.worker.targets import load_target

NARROW = Format("e2m5", 8, "float8_e2m5", (), 5, 1, Specials.IEEE, 0)


def add_op(monkeypatch, name, fmt):
    op = arith._op(name, arith.ENTRIES["neg"], fmt)
    monkeypatch.setitem(OPS, op.id, op)
    return op.id


def ops_of(name):
    target = load_target(name)
    return target.kernels.keys() | target.functions.keys()


@pytest.mark.parametrize("name", BUNDLED)
def test_no_bundled_target_is_accused_of_lacking_a_new_op(name, monkeypatch):
    assert add_op(monkeypatch, "novel", FP8[0]) not in ops_of(name)


def test_builtin_is_not_accused_of_lacking_a_new_format(monkeypatch):
    monkeypatch.setattr(adapters, "FP8", (*FP8, NARROW))
    assert add_op(monkeypatch, "neg", NARROW) not in ops_of("builtin")


@pytest.mark.parametrize("name", ["builtin", "torch", "torch-compile"])
def test_a_misspelt_function_or_token_does_not_drop_an_op_unnoticed(name):
    assert {op.id for op in OPS.values() if op.suite not in ("interop", "scaled")} <= ops_of(name)


def test_a_format_that_torch_lacks_is_untested():
    pytest.importorskip("torch")
    with pytest.raises(UntestedError, match="no `float8_e2m5`"):
        TorchArrays(on_gpu=False).dtype(NARROW)


def test_a_format_with_a_small_range_has_cast_inputs():
    inputs = oracle.decode(F32, domains.cast_inputs(F32, NARROW, 0).columns["x"])
    assert set(domains.grid(NARROW)) <= set(inputs)
