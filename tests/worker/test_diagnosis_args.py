"""`args` that do not fit the kernel are the manifest's error. Those that fit raise no alarm."""

import pytest

from fp8matrix.core.errors import UsageError
from tests.worker.helpers import write
from tests.worker.kernel_sets import ARGS, PRELUDE, by_symbol, kernel, top

SOURCE = """
    #include "prelude.cuh"
    struct Scale { float value; };
    struct Address { const u8 *data; };
    struct Half { unsigned short bits; };
    __device__ __noinline__ void put(u8 *out, const u8 *x) { *out = *x; }
    COPY(plain)
    KERNEL indirect(PARAMETERS) { put(out + n, x); }
    KERNEL by_float(const u8 *x, u8 *out, unsigned n, float alpha) { out[n] = x[n] * alpha; }
    KERNEL by_struct(Address x, u8 *out, int n, Scale alpha) { out[n] = x.data[n] * alpha.value; }
    KERNEL by_half(const u8 *x, u8 *out, short n, Half alpha) { out[n] = x[n] * alpha.bits; }
    KERNEL by_byte(const void *x, void *out, u64 n, __nv_fp8_e4m3 alpha, const float *, bool) {
        ((u8 *)out)[n] = *(const u8 *)x * alpha.bits;
    }
    KERNEL quantize(const float *x, u8 *out, float *scale, int rows, int cols) { *scale = *out = *x; }
    KERNEL by_integer(u64 x, u64 out, u64 n, double alpha) { ((u8 *)out)[n] = *(u8 *)x * alpha; }
    """
FITTING = [
    ("scaled.quantize.row_dynamic.f32.e5m2", "quantize", ["x", "out", "scale", "rows:int", "cols:int"]),
    ("arith.neg.e4m3fn", "indirect", ["x", "out", "numel:size_t"]),
    ("arith.elu.e4m3fn", "by_float", ["x", "out", "numel:unsigned int", "alpha:float"]),
    ("arith.elu.e5m2", "by_struct", ["x", "out", "numel:int", "alpha:f32"]),
    ("arith.elu.e4m3fnuz", "by_half", ["x", "out", "numel:i16", "alpha:half"]),
    ("arith.elu.e5m2fnuz", "by_byte", ["x", "out", "numel:u64", "alpha:fp8", "null", "0:bool"]),
    ("arith.abs.e4m3fn", "by_integer", [*ARGS, "1.0:f64"]),
]


def check(folder, machine, entries, **keys):
    files = {"prelude.cuh": PRELUDE, "a.cu": SOURCE, "fp8matrix.toml": top(**keys) + "".join(entries)}
    return by_symbol(write(folder, files), machine)


@pytest.mark.parametrize("keys", [{"archs": ["sm_90", "sm_100"]}, {"flags": ["-G"]}])
def test_fitting_args_raise_no_alarm(tmp_path, machine, keys):
    results = check(tmp_path, machine, (kernel(*entry) for entry in FITTING), **keys)
    assert {(result.symbol, result.verdict) for result in results.values()} == {
        (symbol, "reachable") for _, symbol, _ in FITTING
    }


@pytest.mark.parametrize(
    ("symbol", "args", "problem"),
    [
        ("plain", ["x", "out"], "`args` lists 2, and the kernel takes 3"),
        ("plain", ["x", "out", "numel:u32"], "argument 3 is a 4-byte value, and the kernel takes `u64 n`"),
        ("plain", ["numel:u64", "x", "out"], "argument 1 is an 8-byte value"),
        ("indirect", ["numel:u64", "x", "out"], "argument 1 is an 8-byte value"),
        ("plain", ["out", "x", "numel:u64"], "`out` would be `const u8 *x`"),
        ("by_float", ["x", "out", "numel:u32", "1:u32"], "argument 4 is a 4-byte value"),
        ("by_float", ["x", "out", "1.0:f32", "1.0:f32"], "argument 3 is a 4-byte float"),
    ],
)
def test_a_mismatch_names_the_entry_and_the_parameter(tmp_path, machine, symbol, args, problem):
    with pytest.raises(UsageError, match=r"fp8matrix\.toml: `kernel\[1\]\.args` does not fit") as raised:
        check(tmp_path, machine, [kernel("arith.neg.e4m3fn", symbol, args)])
    assert problem in str(raised.value)


def test_a_scaled_ops_outputs_in_the_wrong_order_are_the_manifests_error(tmp_path, machine):
    args = ["x", "scale", "out", "rows:int", "cols:int"]
    with pytest.raises(UsageError, match=r"`float \*scale` would be given an array of e5m2"):
        check(tmp_path, machine, [kernel("scaled.quantize.row_dynamic.f32.e5m2", "quantize", args)])
