"""A near miss is the same kernel under another name, and never a kernel for other dtypes."""

import pytest

from fp8matrix.core.formats.symbols import source_name
from fp8matrix.core.results.runs import Request
from fp8matrix.worker.run.runner import run
from tests.worker.helpers import write
from tests.worker.kernel_sets import PRELUDE, kernel, marked, resolve, table, top, without_gpu

MAIN = """
    #include "prelude.cuh"
    COPY(cast_f32_fp8_e4m3) COPY(Cast_Half_F8E5M2) COPY(cast_bf16_to_e5m2) COPY(cast_i8___nv_fp8_e5m2)
    COPY(abs_e8m0) COPY(abs_e5m2fnuz) COPY(cast_D_fp8_e5m2fnuz)
    COPY(sqr_e4m3fnuz) COPY(sqr_e4m3_fnuz) COPY(cast_u32_e4m3) COPY(cast_bf16_e4m3) COPY(cast_f64_e4m3)
    COPY(cast_uint8_e5m2) COPY(cast_uint16_e5m2) COPY(sin_e4m3) COPY(unrelated_f32)
    __global__ void neg_e4m3(PARAMETERS) { *out = *x; }
    namespace a::b { __global__ void neg_e5m2(PARAMETERS) { *out = *x; } }
    static __global__ void exp_e4m3(PARAMETERS) { *out = *x; }
    namespace { __global__ void exp_e5m2(PARAMETERS) { *out = *x; } }
    void launch() { exp_e4m3<<<1, 1>>>(0, 0, 0); exp_e5m2<<<1, 1>>>(0, 0, 0); }
    __global__ void log_e4m3(PARAMETERS) { *out = *x; }
    __global__ void log_e4m3(const u8 *x, u8 *out, int n) { *out = *x; }
    template <class T> __global__ void relu(const T *x, T *out, u64 n) { *out = *x; }
    template __global__ void relu(const __nv_fp8_e5m2 *, __nv_fp8_e5m2 *, u64);
    __global__ void sign(const __nv_fp8_e5m2 *x, __nv_fp8_e5m2 *out, u64 n) { *out = *x; }
    template <class T> __global__ void never_made(const T *x, T *out, u64 n) { *out = *x; } // never_made
    extern "C" void on_host(PARAMETERS) { neg_e4m3<<<1, 1>>>(x, out, n); } // on_host
    __device__ __forceinline__ u8 helper(u8 x) { return x; } // helper
    template <int N> __host__ __device__ u8 both(u8 x) { return x + N; } // both
    namespace lib { template <class T> __global__ void made(PARAMETERS) { *out = *x; } } // made
    template __global__ void lib::made<float>(PARAMETERS);
    namespace lib { __global__ void scoped(PARAMETERS) { *out = *x; } } // scoped
    static __global__ void hidden(PARAMETERS) { *out = *x; } // hidden
    KERNEL only_a_prototype(PARAMETERS);
    int a_variable = 3;
    KERNEL cos_fp8_e4m3(const u8 *x, u8 *out) { *out = *x; }
    """
OTHER = """
    #include "prelude.cuh"
    COPY(tanh_e4m3) COPY(tanh_fp8_e5m2) COPY(shared_name)
    void launch_elsewhere(PARAMETERS) {} // launch_elsewhere
    KERNEL widest(const float *x, float *out, u64 n) { *out = *x; }
    """
RELU_E4M3 = "_Z4reluI13__nv_fp8_e4m3EvPKT_PS1_m"

# An op, the name that the host asks module `main` for, and a part of the near miss.
MISNAMED = [
    ("cast.f32.e4m3fn", "cast_f32_f8e4m3", "cast_f32_fp8_e4m3"),
    ("cast.f16.e5m2", "cast_{src}_{dst}", "Cast_Half_F8E5M2"),
    ("cast.bf16.e5m2", "cast_{src}_{dst}", "cast_bf16_to_e5m2"),
    ("cast.i8.e5m2", "cast_{src}_{dst}", "cast_i8___nv_fp8_e5m2"),
    ("arith.abs.e5m2fnuz", "abs_{dtype}", "abs_e5m2fnuz"),
    ("cast.f64.e5m2fnuz", "cast_{src}_{dst}", "cast_D_fp8_e5m2fnuz"),
    ("arith.neg.e4m3fn", "neg_e4m3", "_Z8neg_e4m3"),
    ("arith.neg.e5m2", "neg_f8e5m2", "_ZN1a1b8neg_e5m2"),
    ("arith.exp.e4m3fn", "exp_f8e4m3", "8exp_e4m3"),
    ("arith.exp.e5m2", "exp_f8e5m2", "_ZN12_GLOBAL__N_18exp_e5m2"),
    ("arith.relu.e5m2", "relu_e5m2", "_Z4reluI13__nv_fp8_e5m2E"),
    ("arith.sign.e5m2", "sign", "_Z4sign"),
]
MISSING = [
    ("arith.sqr.e4m3fn", "sqr_e4m3"),
    ("cast.i32.e4m3fn", "cast_i32_e4m3"),
    ("cast.f16.e4m3fn", "cast_f16_e4m3"),
    ("cast.e4m3fn.f64", "cast_e4m3_f64"),
    ("cast.i16.e5m2", "cast_int16_e5m2"),
    ("arith.sin.e4m3fn", "sin_e4m3fn"),  # The host runs `sin_e4m3` on e4m3fnuz.
    ("arith.relu.e4m3fn", RELU_E4M3),
    ("arith.sign.e4m3fn", "Sign"),
    ("arith.erf.e4m3fn", "shared_name"),  # The host runs the other module's on e5m2.
    ("arith.ceil.e4m3fn", "widest"),
    ("arith.ceil.e5m2", "only_a_prototype"),
    ("arith.round.e5m2", "a_variable"),
]
# An op, a C++ name that is no kernel's symbol, and what the message says of it.
NOT_SYMBOLS = [
    ("arith.sqrt.e4m3fn", "never_made", "a kernel template"),
    ("arith.sqrt.e5m2", "on_host", "a host function"),
    ("arith.recip.e4m3fn", "helper", "a `__device__` function"),
    ("arith.recip.e5m2", "both", "a `__device__` function template"),
    ("arith.sigmoid.e4m3fn", "made", "a kernel template, built as `lib::made<float>`"),
    ("arith.normcdf.e4m3fn", "scoped", "a kernel in a namespace, built as `lib::scoped`"),
    ("arith.normcdf.e5m2", "::on_host", "a host function"),
    ("arith.sigmoid.e5m2", "both<1>", "a `__device__` function template"),
    ("arith.gelu_erf.e4m3fn", "hidden", "a `static` kernel, built as `::hidden`"),
    ("arith.gelu_erf.e5m2", "launch_elsewhere", "a host function"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    entries = [
        top(),
        table("[tokens]", e5m2fnuz="f8e5m2fnzu", f64="D"),
        *(kernel(op, symbol, module="main") for op, symbol, *_ in MISNAMED + MISSING + NOT_SYMBOLS),
        kernel("arith.gelu_tanh.e5m2", "_ZN3lib4madeIfEEvPKhPhm", module="main"),
        kernel("arith.sin.e4m3fnuz", "sin_e4m3", module="main"),
        kernel("arith.erf.e5m2", "shared_name", module="other"),
        kernel("arith.log.e4m3fn", "log_e4m3", module="main"),
        kernel("arith.cos.e4m3fn", "cos_e4m3", module="main"),
        kernel("arith.tanh.e4m3fn", "tanh_e4m3", module="main"),
        kernel("arith.tanh.e5m2", "tanh_e5m2", module="main"),
        kernel("arith.silu.e5m2", "silu_e5m2", module="main"),
        table("[[kernel]]", ops=["arith.floor.e5m2"], unsupported="nobody asked"),
        resolve("main", "abs_e8m0"),
        table("[[resolve]]", file="names.txt"),
    ]
    files = {
        "prelude.cuh": PRELUDE,
        "main.cu": MAIN,
        "other.cu": OTHER,
        "unused.cu": '#include "prelude.cuh"\nCOPY(silu_e5m2) COPY(stray_f8)',
        "names.txt": "# From the host's test.\r\nmain unrelated_f32\r\n\r\nother gone\r\n",
        "fp8matrix.toml": "".join(entries),
    }
    return write(tmp_path_factory.mktemp("names"), files)


@pytest.fixture(scope="module")
def report(folder, machine):
    return run(Request(str(folder)), without_gpu(machine))


@pytest.fixture(scope="module")
def results(report):
    return {result.op: result for result in report.results}


@pytest.mark.parametrize(("op", "asked", "near_miss"), MISNAMED)
def test_the_near_miss_is_named(results, op, asked, near_miss):
    result = results[op]
    assert (result.causes, result.if_renamed) == (("name_mismatch",), "reachable")
    assert near_miss in result.near_miss
    assert ('extern "C"' in result.message) == (asked in ("neg_e4m3", "sign"))


@pytest.mark.parametrize(("op", "asked"), MISSING)
def test_a_kernel_for_other_dtypes_is_no_near_miss(results, op, asked):
    assert (results[op].causes, results[op].near_miss) == (("not_declared",), None)
    assert f"`{asked}`" in results[op].message


@pytest.mark.parametrize(
    ("op", "why"), [("arith.log.e4m3fn", "2 overloads"), ("arith.cos.e4m3fn", "the kernel takes 2")]
)
def test_a_near_miss_that_cannot_be_launched_promises_nothing(results, op, why):
    assert (results[op].causes, results[op].if_renamed) == (("name_mismatch",), None)
    assert why in results[op].message


@pytest.mark.parametrize(
    ("op", "module", "causes"),
    [
        ("arith.tanh.e4m3fn", "other", ("wrong_module",)),
        ("arith.tanh.e5m2", "other", ("name_mismatch", "wrong_module")),
        ("arith.silu.e5m2", "unused", ("wrong_module",)),
    ],
)
def test_the_module_that_has_the_kernel_is_named(results, op, module, causes):
    assert results[op].causes == causes
    assert f"module `{module}` has" in results[op].message


@pytest.mark.parametrize(("op", "asked", "what"), NOT_SYMBOLS)
def test_a_cpp_name_that_cannot_be_bound_is_described_and_not_accused(results, folder, op, asked, what):
    result = results[op]
    assert (result.verdict, result.location) == ("error", marked(folder, source_name(asked)))
    assert f"names `{asked}`, which is {what}," in result.message
    assert "write the kernel" not in result.message and "declare the kernel" not in result.message


def test_a_mangled_name_can_be_bound(results):
    assert results["arith.gelu_tanh.e5m2"].verdict == "reachable"


def test_names_with_no_op_are_looked_up(results):
    verdicts = {op: result.verdict for op, result in results.items() if op.startswith("resolve.")}
    assert verdicts == {
        "resolve.main.abs_e8m0": "reachable",
        "resolve.main.unrelated_f32": "reachable",
        "resolve.other.gone": "unreachable",
    }


def test_an_unsupported_op_is_no_fault(results):
    result = results["arith.floor.e5m2"]
    assert (result.causes, result.is_fault) == (("not_implemented",), False)
    assert "nobody asked" in result.message


def test_fp8_kernels_that_nothing_reaches_are_listed(report):
    unreached = {each.symbol for each in report.unreached}
    assert unreached >= {"sqr_e4m3fnuz", "cast_u32_e4m3", "stray_f8"}
    assert not unreached & {"cast_f32_fp8_e4m3", "tanh_e4m3", "abs_e8m0", "sin_e4m3", "widest"}
