"""A guard is told from a missing kernel, and is pointed at. Each guard's line is marked in a comment."""

import pytest

from tests.worker.helpers import write
from tests.worker.kernel_sets import PRELUDE, by_symbol, marked, resolve, top

FILES = {
    "prelude.cuh": PRELUDE,
    "in c/features.cuh": """
        #ifndef FEATURES
        #define FEATURES
        #if __CUDA_ARCH__ >= 890
        #define HAS_FP8 1
        #endif
        #if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890 // by_macro
        #define MAYBE_COPY(NAME) COPY(NAME)
        #else
        #define MAYBE_COPY(NAME)
        #endif
        namespace detail {
        __device__ inline u8 convert(u8 x) {
        #if __CUDA_ARCH__ >= 890
            return x + 1;
        #else
            return x + 2;
        #endif
        }
        template <class T = u8>
        __device__ __noinline__ void put(T *out, T x) {
        #if __CUDA_ARCH__ >= 890 // empty_function
            *out = x;
        #endif
        }
        }
        __device__ inline void through(u8 *out, u8 x) { detail::put(out, x); }
        #endif
        """,
    "in c/only_guarded.cuh": """
        #ifndef ONLY_GUARDED
        #define ONLY_GUARDED
        #ifdef __CUDACC__
        #if __CUDA_ARCH__ >= 890 // in_header
        COPY(in_header)
        #endif
        #endif
        #endif
        """,
    "in c/included.cuh": """
        #ifndef INCLUDED
        #define INCLUDED
        COPY(around_include)
        #endif
        """,
    "absent.cu": """
        #include "prelude.cuh"
        #include "features.cuh"
        #include "only_guarded.cuh"
        KERNEL declared_first(PARAMETERS);
        const char *glob = "kernels/*";
        #if __CUDA_ARCH__ >= 890 // around_include
        #include "included.cuh"
        #endif
        #if __CUDA_ARCH__ < 890 // upper_bound
        COPY(upper_bound)
        #endif
        #if __CUDA_ARCH__ < 890 // in_else
        #else
        COPY(in_else)
        #endif
        #if __CUDA_ARCH__ >= 900 // past_elif
        #elif __CUDA_ARCH__ >= 890 // in_elif
        COPY(in_elif)
        #endif
        #if __CUDA_ARCH__ >= 700
        #  if __CUDA_ARCH__ >= 890 // nested
        COPY(nested)
        #  endif
        #endif
        #ifdef HAS_FP8 // by_feature
        COPY(by_feature)
        #endif
        MAYBE_COPY(by_macro)
        #if __CUDA_ARCH__ >= 890 // declared_first
        KERNEL __launch_bounds__(128)
        declared_first(PARAMETERS) { out[n] = x[n]; }
        #endif
        void launch() { declared_first<<<1, 1>>>(0, 0, 0); }
        #if 0 // disabled
        #if UNDEFINED(1)
        #endif
        COPY(disabled)
        #endif
        /* COPY(commented) */
        """,
    "empty.cu": """
        #include <assert.h>
        #include <stdio.h>
        #include "prelude.cuh"
        #include "features.cuh"
        KERNEL emptied(PARAMETERS) {
        #if __CUDA_ARCH__ >= 800
            n += 1;
        #endif
            const u8 converted = detail::convert(x[n]);
        #if __CUDA_ARCH__ >= 890 // emptied
            out[n] = converted;
        #endif
        }
        KERNEL complains(PARAMETERS) {
        #if __CUDA_ARCH__ >= 890 // complains
            out[n] = x[n];
        #else
            printf("%lu elements need sm_89 }", n);
            assert(n == 0);
            __trap();
        #endif
        }
        KERNEL returns_early(PARAMETERS) {
        #if __CUDA_ARCH__ < 890 // returns_early
            return;
        #endif
            out[n] = x[n];
        }
        KERNEL empty_function(PARAMETERS) { through(out + n, x[n]); }
        KERNEL if_constexpr(PARAMETERS) {
        #ifdef __CUDA_ARCH__
            if constexpr (__CUDA_ARCH__ >= 890) { // if_constexpr
                out[n] = detail::convert(x[n]);
            }
        #endif
        }
        #if __CUDA_ARCH__ >= 890 // macro_body
        #define BODY(VALUE) out[n] = VALUE;
        #else
        #define BODY(VALUE) assert(false);
        #endif
        #define MAKE(NAME, VALUE) KERNEL NAME(PARAMETERS) { BODY(VALUE) }
        MAKE(macro_body,
             x[n])
        #ifdef __CUDA_ARCH__
        constexpr bool has_fp8 = __CUDA_ARCH__ >= 890; // by_constant
        #endif
        KERNEL by_constant(PARAMETERS) { if (has_fp8) out[n] = x[n]; }
        KERNEL two_paths(PARAMETERS) { out[n] = detail::convert(x[n]); }
        KERNEL always_empty(PARAMETERS) {}
        """,
    "rare.cu": """
        #include "prelude.cuh"
        #ifdef __CUDA_ARCH_FEAT_SM90_ALL // hopper_only
        COPY(hopper_only)
        #endif
        #if __CUDA_ARCH__ >= 1200 // unlisted
        COPY(unlisted)
        COPY(far_away)
        #endif
        #if __CUDA_ARCH__ == 890 // broken_there
        KERNEL broken_there(PARAMETERS) { out[n] = no_such_name; }
        #endif
        """,
}
ABSENT = ("in_header", "around_include", "in_else", "in_elif", "nested", "by_feature", "by_macro")
ABSENT += ("declared_first",)
EMPTY = ("emptied", "complains", "returns_early", "empty_function", "if_constexpr")
EMPTY += ("macro_body", "by_constant")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    manifest = (
        top(archs=["sm_75", "sm_89", "sm_90"], includes=["in c"])
        + resolve("absent", *ABSENT, "upper_bound", "disabled", "commented", "far_away")
        + resolve("empty", *EMPTY, "two_paths", "always_empty")
        + resolve("rare", "hopper_only", "unlisted", "broken_there")
    )
    return write(tmp_path_factory.mktemp("guards") / "nos noyaux [é]", FILES | {"fp8matrix.toml": manifest})


@pytest.fixture(scope="module")
def results(folder, machine):
    return by_symbol(folder, machine)


@pytest.mark.parametrize("name", ABSENT + EMPTY)
def test_a_guard_is_pointed_at(results, folder, name):
    hidden = results[name, "sm_75"]
    assert (hidden.causes, hidden.location) == (("arch_guard",), marked(folder, name))
    assert ("has an empty body" in hidden.message) == (name in EMPTY)
    assert "sm_89" in hidden.exists_on
    assert results[name, "sm_89"].verdict == "reachable"


@pytest.mark.parametrize(("name", "mark"), [("upper_bound", "upper_bound"), ("in_elif", "past_elif")])
def test_a_newer_architecture_can_lack_a_kernel(results, folder, name, mark):
    hidden = results[name, "sm_90"]
    assert (hidden.causes, hidden.location) == (("arch_guard",), marked(folder, mark))


@pytest.mark.parametrize(("name", "arch"), [("hopper_only", "sm_90a"), ("unlisted", "sm_120")])
def test_a_kernel_can_exist_only_where_the_manifest_does_not_look(results, folder, name, arch):
    hidden = results[name, "sm_90"]
    assert (hidden.causes, hidden.location) == (("arch_guard",), marked(folder, name))
    assert hidden.exists_on[0] == arch


def test_it_can_be_in_another_module_as_well(results):
    assert results["far_away", "sm_90"].causes == ("wrong_module", "arch_guard")


def test_a_kernel_that_is_broken_behind_its_guard_is_not_called_missing(results, folder):
    hidden = results["broken_there", "sm_75"]
    assert (hidden.causes, hidden.location) == (("arch_guard",), marked(folder, "broken_there"))
    assert (hidden.exists_on, results["broken_there", "sm_89"].causes) == ((), ("compile_error",))


@pytest.mark.parametrize("name", ["two_paths", "always_empty"])
def test_no_guard_is_blamed_for_a_kernel_that_is_alike_everywhere(results, name):
    assert {result.verdict for key, result in results.items() if key[0] == name} == {"reachable"}


@pytest.mark.parametrize("name", ["disabled", "commented"])
def test_dead_text_declares_nothing(results, folder, name):
    assert results[name, "sm_75"].causes == ("not_declared",)
    assert (marked(folder, "disabled") in results[name, "sm_75"].message) == (name == "disabled")


def test_one_architecture_alone_reads_the_same(results, folder, machine):
    alone = by_symbol(folder, machine, archs=("sm_75",))
    assert alone == {key: result for key, result in results.items() if key[1] == "sm_75"}


def test_a_debug_build_shows_an_empty_body_too(tmp_path, machine):
    source = """
        extern "C" __global__ void emptied(float *out) {
            float kept[2] = {1, 2};
        #if __CUDA_ARCH__ >= 890
            *out = kept[0];
        #endif
        }
        """
    manifest = top(archs=["sm_75", "sm_89"], flags=["-G"]) + resolve("a", "emptied")
    results = by_symbol(write(tmp_path, {"a.cu": source, "fp8matrix.toml": manifest}), machine)
    assert (results["emptied", "sm_75"].location, results["emptied", "sm_89"].causes) == ("a.cu:3", ())
