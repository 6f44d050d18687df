"""Kernels are named as their source names them, and the compiler makes the instances that are asked for."""

import pytest

from fp8matrix.core.errors import UsageError
from fp8matrix.core.formats.cpp import find_name
from fp8matrix.core.results.runs import Request
from fp8matrix.worker.build.toolchain import run_tool
from fp8matrix.worker.run.runner import run
from fp8matrix.worker.targets.load import load_target
from tests.worker.helpers import cells, write
from tests.worker.kernel_sets import PRELUDE, kernel, marked, table, top, without_gpu

MAIN = """
    #include "prelude.cuh"
    typedef unsigned short half;
    namespace lib {
    enum class Fp8Mode { kOff = 0, kFp8E4M3, kFp8E5M2 };
    template <class From, class To, int Width = 4>
    __global__ void narrow(const From *x, To *out, u64 n) {
        static_assert(sizeof(From) < 8, "too wide"); // too_wide
        out[n].bits = x[n] + Width;
    }
    template <Fp8Mode mode> __global__ void store(PARAMETERS) { out[n] = x[n]; }
    template __global__ void store<Fp8Mode::kOff>(PARAMETERS);
    template __global__ void store<Fp8Mode::kFp8E4M3>(PARAMETERS);
    template __global__ void store<Fp8Mode::kFp8E5M2>(PARAMETERS);
    __global__ void twice(PARAMETERS) { out[n] = x[n]; }
    __global__ void twice(const __nv_fp8_e5m2 *x, __nv_fp8_e5m2 *out, int n) { out[n] = x[n]; }
    namespace { template <bool Fast> __global__ void unnamed(PARAMETERS) { out[n] = x[n]; } }
    template <int N> __global__ void assembled(PARAMETERS) {
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(*(half *)out) : "f"(1.f)); // assembled
    }
    template <int N> __global__ void emptied(PARAMETERS) {
    #if __CUDA_ARCH__ >= 890 // emptied
        out[n] = x[n];
    #endif
    }
    #if __CUDA_ARCH__ >= 890 // guarded
    template <int N> __global__ void guarded(PARAMETERS) { out[n] = x[n]; }
    #endif
    template <int N> __global__ void withheld(PARAMETERS) { out[n] = x[n]; }
    #if __CUDA_ARCH__ >= 890 // withheld
    template __global__ void withheld<1>(PARAMETERS);
    #endif
    }
    static __global__ void launched(PARAMETERS) { out[n] = x[n]; }
    void launch() { launched<<<1, 1>>>(0, 0, 0); }
    static __global__ void unused(PARAMETERS) { out[n] = x[n]; }
    """
OTHER = """
    #include "prelude.cuh"
    namespace lib { template <int N> __global__ void moved(PARAMETERS) { out[n] = x[n]; } }
    """
REACHABLE = {
    "cast.f32.e4m3fn": ("lib::narrow<{src}, {dst}>", "lib::narrow<float, __nv_fp8_e4m3>"),
    "cast.f16.e5m2": (" lib :: narrow< {src},{dst} ,2*4>", "lib::narrow<half, __nv_fp8_e5m2, 2*4>"),
    "arith.neg.e5m2": ("lib::store<lib::Fp8Mode::kFp8E5M2>",) * 2,
    "arith.abs.e5m2": ("lib::twice(const u8 *, u8 *, u64)",) * 2,
    "arith.exp.e5m2": ("lib::(anonymous namespace)::unnamed<true>", "lib::unnamed<true>"),
    "arith.log.e5m2": ("launched",) * 2,
    "arith.sin.e5m2": ("::unused",) * 2,
}
OTHERS = {
    "cast.f64.e4m3fn": "lib::narrow<{src}, {dst}>",
    "arith.neg.e4m3fn": "lib::assembled<1>",
    "arith.abs.e4m3fn": "lib::emptied<1>",
    "arith.exp.e4m3fn": "lib::guarded<1>",
    "arith.log.e4m3fn": "lib::withheld<1>",
    "arith.sin.e4m3fn": "wrong::Emptied<2>",
    "arith.cos.e4m3fn": "lib::moved<1>",
    "arith.sqr.e4m3fn": "nowhere<float>",
    "arith.sqrt.e4m3fn": "nowhere<half>",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    symbols = {op: asked for op, (asked, _) in REACHABLE.items()} | OTHERS
    manifest = top(archs=["sm_80", "sm_89"]) + table("[tokens]", f16="half")
    manifest += "".join(kernel(op, symbol, module="main") for op, symbol in symbols.items())
    files = {"prelude.cuh": PRELUDE, "main.cu": MAIN, "other.cu": OTHER, "fp8matrix.toml": manifest}
    return write(tmp_path_factory.mktemp("cpp"), files)


@pytest.fixture(scope="module")
def report(folder, machine):
    return run(Request(str(folder)), without_gpu(machine))


@pytest.fixture(scope="module")
def results(report):
    return {(result.op, result.arch): result for result in report.results}


@pytest.mark.parametrize("op", REACHABLE)
def test_a_cpp_name_is_reached_and_printed_as_source(results, op):
    for arch in ("sm_80", "sm_89"):
        assert (results[op, arch].verdict, results[op, arch].symbol) == ("reachable", REACHABLE[op][1])


@pytest.mark.parametrize(("op", "mark"), [("cast.f64.e4m3fn", "too_wide"), ("arith.neg.e4m3fn", "assembled")])
def test_an_instance_that_does_not_compile_is_diagnosed_alone(results, folder, op, mark):
    result = results[op, "sm_80"]
    assert (result.causes, result.location) == (("compile_error",), marked(folder, mark))
    assert "not with this instance" in result.message


@pytest.mark.parametrize(("op", "mark"), [("abs", "emptied"), ("exp", "guarded"), ("log", "withheld")])
def test_instantiating_hides_no_guard(results, folder, op, mark):
    hidden = results[f"arith.{op}.e4m3fn", "sm_80"]
    assert (hidden.causes, hidden.location) == (("arch_guard",), marked(folder, mark))
    assert (hidden.exists_on, results[f"arith.{op}.e4m3fn", "sm_89"].verdict) == (("sm_89",), "reachable")


def test_a_near_miss_is_a_cpp_name_too(results):
    renamed, moved, absent = (results[f"arith.{op}.e4m3fn", "sm_89"] for op in ("sin", "cos", "sqr"))
    assert (renamed.causes, renamed.near_miss) == (("name_mismatch",), "lib::emptied<2>")
    assert (moved.causes, moved.if_renamed) == (("wrong_module",), "reachable")
    assert absent.causes == results["arith.sqrt.e4m3fn", "sm_89"].causes == ("not_declared",)


def test_unreached_instances_are_listed_by_their_arguments(report):
    assert [each.symbol for each in report.unreached] == [
        "lib::store<lib::Fp8Mode::kFp8E4M3>",
        "lib::twice(__nv_fp8_e5m2 const *, __nv_fp8_e5m2 *, int)",
    ]


def test_a_name_that_fits_no_declaration_is_the_manifests_fault(tmp_path, machine):
    manifest = top() + kernel("arith.neg.e5m2", "lib::twice")
    write(tmp_path, {"prelude.cuh": PRELUDE, "main.cu": MAIN, "fp8matrix.toml": manifest})
    with pytest.raises(UsageError, match=r"kernel\[1\].symbol.*overloaded.*`lib::twice\(unsigned char"):
        cells(tmp_path, without_gpu(machine))


def test_a_built_image_is_asked_by_the_same_names(tmp_path, machine):
    source = """
        namespace lib { template <class T, unsigned N = 4>
        __global__ void put(const T *x, T *out, long n) { *out = *x; } }
        template __global__ void lib::put<unsigned char>(const unsigned char *, unsigned char *, long);
        """
    asked = {"neg": "lib::put<uint8_t>", "abs": "lib::put<unsigned char,4>", "exp": "lib::put<uint8_t, 2>"}
    manifest = top(["a.ptx"]) + "".join(kernel(f"arith.{op}.e5m2", name) for op, name in asked.items())
    write(tmp_path, {"a.cu": source, "fp8matrix.toml": manifest})
    run_tool(machine.toolchain.nvcc, "-ptx", "-arch=compute_90", "a.cu", cwd=tmp_path)
    results = cells(tmp_path, without_gpu(machine))
    assert [results[f"arith.{op}.e5m2", "sm_90"].causes for op in asked] == [(), (), ("not_declared",)]


@pytest.mark.parametrize(
    "text",
    ["void k<int>", "k<int>; int x", "k<int", "k<int>)", 'k<"a">', "k<1/*>", "a::", "k<int>(x", "k<{>"],
)
def test_only_a_name_is_written_into_a_source(text):
    assert find_name(text) is None


def test_a_format_that_cuda_has_no_type_for_needs_a_token(tmp_path):
    write(tmp_path, {"a.cu": "", "fp8matrix.toml": top() + kernel("arith.neg.e4m3fnuz", "neg<{dtype}>")})
    with pytest.raises(UsageError, match=r"no type for e4m3fnuz.*`tokens`"):
        load_target(str(tmp_path))
