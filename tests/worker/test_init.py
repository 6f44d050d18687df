"""With no GPU, a draft of kernels loads and runs. What is active in it is certain, and the rest is marked."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from fp8matrix.core.errors import UsageError
from fp8matrix.worker.build.ptx import Kernel
from fp8matrix.worker.draft.candidates import families
from fp8matrix.worker.draft.cuda import kernel_routine, launchers
from fp8matrix.worker.draft.manifest import write_draft
from fp8matrix.worker.draft.names import possible_ops, spelling
from fp8matrix.worker.targets.load import load_target
from tests.worker.helpers import DRIFT, write
from tests.worker.kernel_sets import by_op_on_hopper, without_gpu

FILES = {
    "include/lib/types.cuh": """
        #include <stdint.h>
        struct __nv_fp8_e4m3 { uint8_t bits; };
        struct __nv_fp8x4_e4m3 { uint32_t bits; };
        #define KERNEL extern "C" __global__ void
        #define I (blockIdx.x * blockDim.x + threadIdx.x)
        constexpr int one(int x) { return x + 1; }
        #ifdef ENABLE_FP8
        typedef uint8_t code;
        #endif
        """,
    "src [1]/kernels.cu": """
        #include <lib/types.cuh>
        KERNEL float_to_fp8(__nv_fp8_e4m3 *__restrict__ dst, const float *__restrict__ src, int count) {
            dst[I].bits = src[I] + one(count);
        }
        KERNEL usquare_e5m2(const uint8_t *in, uint8_t *result, size_t n) { result[I] = in[I]; }
        KERNEL bsub_e5m2(unsigned n, const uint8_t *rhs, const uint8_t *lhs, uint8_t *c) { c[I] = *lhs; }
        KERNEL relu_e5m2(uint8_t *data, long long len) { data[I] += code(1); }
        KERNEL copy_e5m2(const uint8_t *x, uint8_t *y, int n) { ((uint4 *)y)[I] = ((const uint4 *)x)[I]; }
        __global__ void neg_e5m2(const uint8_t *x, uint8_t *y, int n) { y[I] = x[I]; }
        #if __CUDA_ARCH__ < 800
        KERNEL abs_e5m2(const uint8_t *x, uint8_t *y, int n) { y[I] = x[I]; }
        #endif

        KERNEL quantize_f32_e5m2(const float *x, const float *scale, uint8_t *out, int n) { out[I] = *x; }
        KERNEL cast_f16_e5m2_stochastic(const uint16_t *x, uint8_t *out, int n) { out[I] = *x; }
        KERNEL cast_f64_e5m2(const uint8_t *x, double *out, int n) { out[I] = *x; }
        KERNEL cast_e4m3_f32(const __nv_fp8x4_e4m3 *x, float *out, int n) { out[I] = x->bits; }
        KERNEL gelu_e5m2(const uint8_t *x, uint8_t *out, int n) { out[I] = *x; }
        KERNEL max_e5m2(const uint8_t *x, uint8_t *out, int n) { out[I] = *x; }
        KERNEL exp_e5m2(const uint8_t *x, uint8_t *out, int n) { out[I + n * blockIdx.y] = *x; }
        KERNEL log_e5m2(uint8_t *p, uint8_t *q, int n) { p[I] = *q; }
        KERNEL softmax_e5m2(const uint8_t *x, uint8_t *out, int n) { out[I] = *x; }
        KERNEL add_f32(const float *a, const float *b, float *c, int n) { c[I] = *a + *b; }
        """,
    "tests/kernels.cu": "// fp8",
    "tests/broken.cu": '#include "absent/fp8.h"\n',
    "tests/unrelated.cu": "}",
}
CERTAIN = {
    "cast.f32.e4m3fn": ["out", "x", "numel:i32"],
    "arith.sqr.e5m2": ["x", "out", "numel:u64"],
    "arith.sub.e5m2": ["numel:u32", "y", "x", "out"],
    "arith.relu.e5m2": ["out", "numel:i64"],
    "copy.contiguous.e5m2": ["x", "out", "numel:i32"],
    "arith.neg.e5m2": ["x", "out", "numel:i32"],
    "arith.abs.e5m2": ["x", "out", "numel:i32"],
}
DOUBTFUL = (
    "quantize_f32_e5m2 cast_f16_e5m2_stochastic cast_f64_e5m2 cast_e4m3_f32 gelu_e5m2 max_e5m2 exp_e5m2"
)
DOUBTFUL += " log_e5m2 softmax_e5m2"


@pytest.fixture(scope="module")
def library(tmp_path_factory, machine):
    write_draft(
        folder := write(tmp_path_factory.mktemp("init") / "ma bibliothèque", FILES), without_gpu(machine)
    )
    return folder


def drafted(folder):
    return tomllib.loads((folder / "fp8matrix.toml").read_text(encoding="utf-8"))


def test_what_the_build_needs_is_found(library):
    manifest = drafted(library)
    assert manifest["includes"] == ["include"]
    assert sorted(manifest["flags"]) == ["--expt-relaxed-constexpr", "-DENABLE_FP8"]
    assert manifest["exclude"] == ["tests/kernels.cu"]
    assert "tests/unrelated.cu" not in manifest["sources"]
    assert "CHECK: `tests/broken.cu` does not compile" in (library / "fp8matrix.toml").read_text()


def test_only_what_is_certain_is_active(library):
    entries = {op: entry for entry in drafted(library)["kernel"] for op in entry["ops"]}
    assert {op: entry["args"] for op, entry in entries.items()} == CERTAIN
    assert entries["arith.relu.e5m2"]["in_place"]
    assert entries["copy.contiguous.e5m2"]["requires"] == {"alignment": 16, "multiple": 16}


def test_the_rest_is_looked_up_and_shown_with_its_signature(library):
    assert drafted(library)["resolve"] == [{"module": "kernels", "symbols": DOUBTFUL.split()}]
    text = (library / "fp8matrix.toml").read_text()
    assert [name for name in DOUBTFUL.split() if not re.search(rf"^#.* {name}\(\w", text, re.MULTILINE)] == []


def test_the_draft_runs_and_accuses_nothing(library, machine):
    results = by_op_on_hopper(library, machine)
    assert {op: result.causes for op, result in results.items() if result.causes} == {
        "arith.abs.e5m2": ("arch_guard",)
    }


def test_the_command_drafts_the_examples_names_and_never_overwrites(tmp_path):
    folder = shutil.copytree(DRIFT / "kernels", tmp_path / "builtin")
    command = [sys.executable, "-m", "fp8matrix.cli", "init", str(folder)]
    first = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    )
    assert (first.returncode, "host's source" in first.stdout) == (0, True)
    ours, theirs = load_target(str(folder)).kernels, load_target(str(DRIFT)).kernels
    assert {op: each.signature for op, each in ours.items()} == {op: theirs[op].signature for op in ours}
    assert theirs.keys() - ours.keys() == {"cast.e5m2.f32"}
    assert ours["index.select.i64.e4m3fn"].symbol == "select_i64_fp8_e4m3"

    (folder / "fp8matrix.toml").write_text("mine")
    second = subprocess.run(command, capture_output=True, text=True)
    assert (second.returncode, (folder / "fp8matrix.toml").read_text()) == (2, "mine")


def test_images_give_names_and_guesses_that_can_be_uncommented(tmp_path, machine):
    nvcc = [machine.toolchain.nvcc, "-cubin", "-arch=sm_90", DRIFT / "kernels/compare.cu"]
    subprocess.run(nvcc, cwd=tmp_path, check=True)
    write_draft(tmp_path, without_gpu(machine))
    assert "kernel" not in drafted(tmp_path)
    path = tmp_path / "fp8matrix.toml"
    path.write_text(re.sub(r"(?m)^# (?=\[\[|(ops|module|symbol|args) = )", "", path.read_text()))
    assert drafted(tmp_path)["kernel"][0]["args"] == ["x", "y", "out", "numel:u64"]
    results = by_op_on_hopper(tmp_path, machine)
    assert (len(results), {result.verdict for result in results.values()}) == (6, {"reachable"})


@pytest.mark.parametrize(("files", "message"), [({}, "there is no .cu"), ({"a.cu": "}"}, "a.cu:1")])
def test_a_folder_with_no_kernel_gets_no_manifest(tmp_path, machine, files, message):
    with pytest.raises(UsageError, match=message):
        write_draft(write(tmp_path, files), machine)
    assert not (tmp_path / "fp8matrix.toml").exists()


@pytest.mark.parametrize(
    ("symbol", "op", "template"),
    [
        ("convert_half_to_fp8_e4m3_fnuz", "cast.f16.e4m3fnuz", "convert_{src}_to_{dst}"),
        ("e5m2_from_bf16", "cast.bf16.e5m2", "{dst}_from_{src}"),
        ("castF32ToE4M3Kernel", "cast.f32.e4m3fn", "cast{src}To{dst}Kernel"),
        ("index_select_e5m2_int64", "index.select.i64.e5m2", "{name}_{dtype}_{index}"),
        ("ia_u32_f8e4m3", "index.add.u32.e4m3fn", "{name}_{index}_{dtype}"),
        ("badd_f8e4m3", "arith.add.e4m3fn", "b{name}_{dtype}"),
        ("ugelu_erf_e5m2", "arith.gelu_erf.e5m2", "u{name}_{dtype}"),
        ("e4m3_less_equal", "compare.le.e4m3fn", "{dtype}_{name}"),
    ],
)
def test_common_vocabularies(symbol, op, template):
    routine = kernel_routine("module", symbol, Kernel(()), "")
    (found,) = (each for each, cost in possible_ops(routine).items() if not cost)
    assert (found.id, spelling(routine, found).template) == (op, template)


@pytest.mark.parametrize("symbol", ["cast_uint16_e4m3", "cast_f32_fp8", "cast_f32_e4m3x2", "add_f16", "e4m3"])
def test_names_that_leave_the_op_in_doubt(symbol):
    assert all(possible_ops(kernel_routine("module", symbol, Kernel(()), "")).values())


@pytest.mark.parametrize(
    ("declaration", "op", "args"),
    [
        (
            "void per_token_quant(at::Tensor &q, const at::Tensor &input, at::Tensor &scales, "
            "const std::optional<at::Tensor> &scale_ub)",
            "scaled.quantize.row_dynamic.f32.e4m3fn",
            "out x scale null",
        ),
        (
            "template <class T> int gemm_rowwise(const __nv_fp8_e5m2 *A, const float *a_s, "
            "const __nv_fp8_e5m2 *W, const float *w_s, T *C, long M, long N, long K, void *stream = 0)",
            "scaled.matmul.row.e5m2.e5m2",
            "a scale_a b scale_b out m:i64 n:i64 k:i64 stream",
        ),
        (
            "void dequant(const uint8_t *w /* e4m3 */, float scale, __half *y, unsigned m, unsigned n)",
            "scaled.dequantize.tensor.e4m3fn.f16",
            "x scale:f32 out rows:u32 cols:u32",
        ),
    ],
)
def test_the_first_guess_for_a_launcher(declaration, op, args):
    routine = next(launchers("module", f'#define OPEN {{\nnamespace lib {{ {declaration} {{ "}}"; }} }}'))
    best = min((family.best for family in families(routine)), key=lambda each: each.cost)
    assert (routine.name[:5], best.op.id, best.keys["args"]) == ("lib::", op, args.split())
