"""The candle profile, on a stand-in that has only candle's file names and naming conventions."""

import tomllib

import pytest

from fp8matrix.worker.draft.manifest import write_draft
from tests.worker.helpers import edit, write
from tests.worker.kernel_sets import PRELUDE, by_op_on_hopper

LABELS = ("F8E4M3", "F16", "BF16", "F32", "F64", "U8", "I16", "I32", "U32", "I64")
HOST = """
    (S::F8E4M3(s), S::F8E4M3(d)) => (s, d, "copy2d_bytes"),
    S::F8E4M3(s) => (slice_ptr(s, src_o), "const_set_f8_e4m3"),
    load("ucopy_f8_e4m3");
    """
SHAPED = "u64 n, u64 rank, const u64 *layout"
MODULES = {
    "cast": f"KERNEL cast_f32_f8_e4m3({SHAPED}, const float *x, u8 *out) {{ *out = *x; }}",
    "fill": f"KERNEL const_set_f8_e4m3({SHAPED}, __nv_fp8_e4m3 v, u8 *out) {{ *out = v.bits; }}\n"
    "KERNEL copy2d_bytes(const u8 *x, u8 *out, int, int, int, int) { *out = *x; }",
    "unary": f"KERNEL ugelu_fp8_e4m3({SHAPED}, const u8 *x, u8 *out) {{ *out = *x; }}",
    "binary": f"KERNEL badd_f8_e4m3({SHAPED}, const u8 *x, const u8 *y, u8 *out) {{ *out = *x + *y; }}",
    "indexing": "KERNEL sa_u32_f8_e4m3(const int *, const u8 *x, u8 *out, u64, u64, u64, u64) { *out = *x; }",
    "ternary": "",
    "affine": "",
}
NEAR_MISSES = {
    "cast.f32.e4m3fn": "cast_f32_f8_e4m3",
    "arith.gelu_tanh.e4m3fn": "ugelu_fp8_e4m3",
    "arith.add.e4m3fn": "badd_f8_e4m3",
    "index.scatter_add.u32.e4m3fn": "sa_u32_f8_e4m3",
}
HAND_WRITTEN = {"copy.rows.e4m3fn", "copy.fill.e4m3fn", "copy.fill_strided.e4m3fn"}


@pytest.fixture
def checkout(tmp_path):
    files = {f"candle-kernels/src/{name}.cu": f'#include "p.cuh"\n{text}\n' for name, text in MODULES.items()}
    files["candle-kernels/src/p.cuh"] = PRELUDE
    files["candle-core/src/dtype.rs"] = "".join(f'Self::{each} => "{each.lower()}",\n' for each in LABELS)
    files["candle-core/src/cuda_backend/mod.rs"] = HOST
    return write(tmp_path, files | {"elsewhere/cast.cu": "not CUDA"})


def reachable(results):
    return {op for op, result in results.items() if result.verdict == "reachable"}


@pytest.mark.parametrize("start", [".", "candle-kernels/src"])
def test_a_drafted_manifest_finds_the_names_that_drifted(checkout, machine, start):
    write_draft(folder := checkout / start, machine)
    text = (folder / "fp8matrix.toml").read_text()
    assert (tomllib.loads(text)["profile"], text.count("\n") < 10) == ("candle", True)
    results = by_op_on_hopper(folder, machine)
    assert {op: result.near_miss for op, result in results.items() if result.near_miss} == NEAR_MISSES
    assert reachable(results) == HAND_WRITTEN


def test_a_corrected_label_still_misses_the_third_spelling(checkout, machine):
    write_draft(checkout, machine)
    edit(checkout / "candle-core/src/dtype.rs", '"f8e4m3"', '"f8_e4m3"')
    assert reachable(by_op_on_hopper(checkout, machine)) == HAND_WRITTEN | {*NEAR_MISSES} - {
        "arith.gelu_tanh.e4m3fn"
    }
