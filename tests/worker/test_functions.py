"""`[[function]]` kernels, through real child processes."""

import os
import subprocess
import sys
from importlib.util import find_spec

import psutil
import pytest

from fp8matrix.worker.targets.load import load_target
from tests.worker.helpers import cells, write

FORMATS = ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")
COPY = "copy.contiguous.e5m2"


def functions(folder, source, entries, arrays="numpy"):
    """A kernel set with a function for each op; an entry is a function's name and more keys."""
    tables = "".join(
        f'[[function]]\nops = ["{op}"]\narrays = "{arrays}"\ncall = "ops.py:{name}"\n{rest}\n'
        for op, entry in entries.items()
        for name, _, rest in [entry.partition("\n")]
    )
    return write(folder, {"ops.py": source, "fp8matrix.toml": f'name = "sample"\n{tables}'})


def one(folder, machine, source, **options):
    return cells(functions(folder, source, {COPY: "f"}), machine, **options)[COPY, "cpu"]


def test_numpy_with_ml_dtypes_passes(machine):
    results = cells("numpy", machine, suites=("cast", "copy", "compare", "index", "arith"))
    assert len(results) == 439
    assert {(result.verdict, result.evidence, result.arch) for result in results.values()} == {
        ("pass", "native", "cpu")
    }
    assert results["cast.f32.e5m2", "cpu"].dialect == {"overflow": "inf", "inf": "inf"}


@pytest.mark.own_spawners
def test_a_crash_or_a_hang_costs_one_cell(tmp_path, machine):
    source = """
        import ctypes, os, time
        def right(x): return x.copy()
        def segfaults(x): return ctypes.string_at(0) if x.size == 17 else x.copy()
        def hangs(x): return time.sleep(600) if x.size == 33 else x.copy()
        def exits(x): os._exit(3)
    """
    names = ("segfaults", "hangs", "right", "exits", "right")
    folder = functions(
        tmp_path, source, {f"copy.contiguous.{f}": name for f, name in zip(FORMATS, names, strict=True)}
    )
    segfault, hang, first, exited, second = cells(folder, machine, timeout_s=1.5).values()
    assert (first.verdict, second.verdict) == ("pass", "pass")
    assert [(r.verdict, *r.causes) for r in (segfault, hang, exited)] == [
        ("crashed", "fault"),
        ("crashed", "timeout"),
        ("crashed", "fault"),
    ]
    assert "SIGSEGV in case `length/17`" in segfault.message
    assert "`length/33`" in hang.message
    assert not psutil.Process().children()


ONCE = """
    import os, pathlib, signal, time
    def f(x):
        if not (flag := pathlib.Path("happened")).exists():
            flag.touch()
            {}
        return x.copy()
"""


def test_a_crash_that_does_not_repeat_is_never_green(tmp_path, machine):
    result = one(tmp_path, machine, ONCE.format("os.abort()"))
    assert (result.verdict, result.causes) == ("wrong", ("nondeterministic",))


def test_a_timeout_counts_only_if_it_repeats(tmp_path, machine):
    assert one(tmp_path, machine, ONCE.format("time.sleep(600)"), timeout_s=1.5).verdict == "pass"


def test_being_killed_from_outside_is_not_the_targets_fault(tmp_path, machine):
    assert one(tmp_path, machine, ONCE.format("os.kill(os.getpid(), signal.SIGKILL)")).verdict == "error"


@pytest.mark.own_spawners
def test_code_under_test_sees_no_secret(tmp_path, machine, monkeypatch):
    monkeypatch.setenv("FP8MATRIX_TOKEN", "hunter2")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    result = one(tmp_path, machine, "import os\ndef f(x): raise ValueError(str(dict(os.environ)))")
    assert os.environ["PATH"] in result.error
    assert "hunter2" not in result.error


@pytest.mark.parametrize(
    ("source", "expected", "words"),
    [
        ("def f(x): raise NotImplementedError('later')", "unreachable not_implemented", "later"),
        (
            "def f(x):\n    assert 'e5m2' not in x.dtype.name\n    return x",
            "unreachable dtype_rejected",
            "raised",
        ),
        ("def f(x): return {}[x.view('u1').flat[0]]", "crashed fault", "KeyError"),
        ("def f(x): raise KeyError('float8_e5m2')", "error", "a limit or a wrong call"),
        ("import ctypes\nctypes.CDLL('libabsent.so.1')", "error", "cannot open shared object"),
        ("import os\ndef f(x): os.kill(os.getpid(), 36)", "crashed fault", "signal 36"),
        ("def f(x): return y", "crashed fault", "NameError"),
        ("def g(x): return x", "unreachable not_declared", "function `f` in `ops.py`"),
        ("x = 1\ndef f(x) return x", "unreachable compile_error", "ops.py:2"),
        ("import not_a_package", "error", "not_a_package"),
        ("def f(x): import not_a_package", "error", "not_a_package"),
        (
            "import sys\nsys.stdout.flush = None\ndef f(x): return x.copy()",
            "error",
            "fp8matrix itself failed",
        ),
        ("def f(x): return x.astype('f4')", "wrong value", "returned float32"),
        ("def f(x): return x.ravel()", "wrong layout", "shape"),
        ("def f(x):\n    print('noise')\n    return x.view('u1')", "pass", ""),
    ],
)
def test_what_a_function_does_wrong_is_named(tmp_path, machine, source, expected, words):
    result = one(tmp_path, machine, source)
    assert " ".join((result.verdict, *result.causes)) == expected
    assert words in result.message
    assert str(tmp_path) not in f"{result.message}{result.error}"


def test_out_brings_poison_and_guards_and_kwargs_are_passed(tmp_path, machine):
    source = "def f(x, out, leave): out.reshape(-1)[leave:] = x.reshape(-1)[leave:]"
    entries = {
        COPY: "f\nout = true\nkwargs = { leave = 0 }",
        "copy.contiguous.e4m3fn": "f\nout = true\nkwargs = { leave = 1 }",
    }
    results = cells(functions(tmp_path, source, entries), machine)
    assert results[COPY, "cpu"].verdict == "pass"
    assert results["copy.contiguous.e4m3fn", "cpu"].causes == ("unwritten",)


def test_with_out_only_out_counts(tmp_path, machine):
    source = "def ignores(x, out): return x.copy()\ndef handle(x, out):\n    out[...] = x\n    return 0"
    entries = {"copy.contiguous.e4m3fn": "ignores\nout = true", COPY: "handle\nout = true"}
    results = cells(functions(tmp_path, source, entries), machine).values()
    assert [(result.verdict, *result.causes) for result in results] == [("wrong", "unwritten"), ("pass",)]


def test_a_function_in_a_package_imports_its_neighbours_and_is_versioned_with_them(tmp_path, machine):
    manifest = f'name = "sample"\n[[function]]\nops = ["{COPY}"]\ncall = "lib/ops.py:f"'
    files = {
        "lib/__init__.py": "",
        "lib/ops.py": "from .impl import f",
        "lib/impl.py": "def f(x): return x.copy()",
    }
    before = load_target(str(write(tmp_path, files | {"fp8matrix.toml": manifest}))).version
    assert cells(tmp_path, machine)[COPY, "cpu"].verdict == "pass"
    assert load_target(str(write(tmp_path, {"lib/impl.py": "def f(x): return x"}))).version != before


def test_a_missing_module_of_its_own_is_its_fault_even_if_imported_late(tmp_path, machine):
    write(tmp_path, {"lib/__init__.py": ""})
    assert one(tmp_path, machine, "def f(x): import lib.misspelt").causes == ("fault",)


def test_a_crash_followed_by_a_hang_is_still_a_crash(tmp_path, machine):
    source = ONCE.format("os.abort()").replace("return", "time.sleep(600)\n        return")
    assert one(tmp_path, machine, source, timeout_s=1).causes == ("fault",)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def f(x): return x.ravel()", "AssertionError"),
        ("def f(x): return x.copy() if x.size else 1 / 0", "ZeroDivisionError"),
        ("def f(x): return x.copy() if x.size < 4000 else 1 / 0", "ZeroDivisionError"),
        ("T = {}\nT['mask'] = 0x7F\ndef f(x): return x.view('u1') & T['mask']", "AssertionError: got"),
        ("import numpy as np\ndef f(x): return np.roll(x, x.size == 17)", "AssertionError: got"),
    ],
)
def test_a_reproducer_fails_as_its_cell_did(tmp_path, machine, source, words):
    script = one(tmp_path, machine, source).reproducer
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith(words), script


LIBRARIES = {
    "torch": """
        import torch
        def cast(x): return x.to(torch.float8_e5m2)
        def twice(x): return x.half().to(torch.float8_e4m3fn)
        def fill(value, out): out.view(torch.uint8).copy_(value.view(torch.uint8))
        def select(x, ids, axis): return x.view(torch.uint8).index_select(axis, ids)
    """,
    "jax": """
        import jax.numpy as jnp
        def cast(x): return x.astype(jnp.float8_e5m2)
        def twice(x): return x.astype(jnp.float16).astype(jnp.float8_e4m3fn)
        def fill(value, out): return jnp.broadcast_to(value.view(jnp.uint8), out.shape)
        def select(x, ids, axis): return jnp.take(x.view(jnp.uint8), ids, axis)
    """,
    "cupy": """
        import cupy
        def kernel(name, value):
            body = f"out = __nv_fp8_{name}({value}).__x"
            header = "#include <cuda_fp8.h>"
            return cupy.ElementwiseKernel("float32 x", "uint8 out", body, name, preamble=header)
        cast, twice = kernel("e5m2", "x"), kernel("e4m3", "__float2half_rn(x)")
        def fill(value, out): out[...] = value
        def select(x, ids, axis): return x.take(ids, axis)
    """,
}


@pytest.mark.parametrize(
    ("library", "on_gpu"),
    [
        ("torch", False),
        ("jax", False),
        *(pytest.param(name, True, marks=pytest.mark.gpu) for name in LIBRARIES),
    ],
)
def test_each_librarys_arrays(tmp_path, machine, library, on_gpu):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed")
    entries = {
        "cast.f32.e4m3fn": "twice",
        "cast.f32.e5m2": "cast",
        "copy.fill_strided.e5m2": "fill",
        "index.select.i64.e5m2": "select",
    }
    arch = machine.gpus[0].arch if on_gpu else "cpu"
    results = cells(functions(tmp_path, LIBRARIES[library], entries, library), machine, archs=(arch,))
    assert [(r.verdict, *r.causes) for r in results.values()] == [
        ("wrong", "double_rounding"),
        *[("pass",)] * 3,
    ], results
