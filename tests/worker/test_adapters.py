"""A new op or format is untested in a bundled target, until that target gains it."""

import pytest

from fp8matrix.core.errors import UntestedError
from fp8matrix.core.formats.dtypes import F32, FP8, Format, Specials
from fp8matrix.core.manifest.bundled import BUNDLED, LIBRARIES
from fp8matrix.suites import oracle
from fp8matrix.suites.catalog import OPS
from fp8matrix.suites.inputs import domains
from fp8matrix.suites.ops import arith
from fp8matrix.worker.bindings import adapters
from fp8matrix.worker.child.arrays import TorchArrays
from fp8matrix.worker.targets.load import load_target

NARROW = Format("e2m5", 8, "float8_e2m5", (), 5, 1, Specials.IEEE, 0)


def add_op(monkeypatch, name, fmt):
    op = arith._op(name, arith.DEFINITIONS["neg"], fmt)
    monkeypatch.setitem(OPS, op.id, op)
    return op.id


def ops_of(name):
    target = load_target(name)
    return target.kernels.keys() | target.functions.keys()


@pytest.mark.parametrize("name", [*BUNDLED, *LIBRARIES])
def test_no_bundled_target_is_accused_of_lacking_a_new_op(name, monkeypatch):
    assert add_op(monkeypatch, "novel", FP8[0]) not in ops_of(name)


def test_builtin_is_not_accused_of_lacking_a_new_format(monkeypatch):
    monkeypatch.setattr(adapters, "FP8", (*FP8, NARROW))
    assert add_op(monkeypatch, "neg", NARROW) not in ops_of("builtin")


@pytest.mark.parametrize("name", ["builtin", "torch", "torch-compile"])
def test_a_misspelt_function_or_token_does_not_drop_an_op_unnoticed(name):
    assert {
        op.id for op in OPS.values() if op.suite in ("cast", "copy", "compare", "index", "arith")
    } <= ops_of(name)


def test_a_format_that_torch_lacks_is_untested():
    pytest.importorskip("torch")
    with pytest.raises(UntestedError, match="no `float8_e2m5`"):
        TorchArrays(on_gpu=False).dtype(NARROW)


def test_a_format_with_a_small_range_has_cast_inputs():
    inputs = oracle.decode(F32, domains.cast_inputs(F32, NARROW, 0).columns["x"])
    assert set(domains.grid(NARROW)) <= set(inputs)


def test_each_bundled_folder_has_its_name_listed():
    folder = load_target("builtin").root.parent
    assert sorted(path.parent.name for path in folder.glob("*/fp8matrix.toml")) == sorted(BUNDLED + LIBRARIES)
