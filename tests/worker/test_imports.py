"""A kernel set's own Python is what runs, whatever else has its names."""

import os
import py_compile
import random
import shutil
from dataclasses import replace
from importlib.util import find_spec

import pytest

from tests.worker.helpers import cells, write
from tests.worker.kernel_sets import table

COPY, OTHER = "copy.contiguous.e5m2", "copy.contiguous.e4m3fn"
RIGHT, WRONG = "def f(x): return x.copy()\n", "def f(x): return x[::-1] \n"  # Of one size.


def manifest(*calls, **keys):
    entries = zip((COPY, OTHER, "copy.contiguous.e5m2fnuz"), calls or ["ops.py:f"], strict=False)
    return table("", name="own") + "".join(
        table("[[function]]", ops=[op], call=c, **keys) for op, c in entries
    )


def result(folder, machine, files):
    return cells(write(folder, {"fp8matrix.toml": manifest()} | files), machine)[COPY, "cpu"]


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Installs a right `mylib`, and any other files."""
    monkeypatch.setenv("PYTHONPATH", str(site := tmp_path / "site-packages"))
    return lambda files={}: write(site, {"mylib/__init__.py": RIGHT, "mylib/cast.py": RIGHT} | files)


@pytest.mark.parametrize(
    ("at", "files"),
    [
        (".", {"mylib/__init__.py": WRONG, "ops.py": "from mylib import f"}),
        (".", {"mylib/__init__.py": WRONG, "ops.py": "from mylib import f", "__init__.py": ""}),
        (".", {"mylib/__init__.py": WRONG, "ops.py": "from wrapper import f"}),
        (".", {"src/mylib/__init__.py": WRONG, "ops.py": "from mylib import f"}),
        (".", {"mylib/cast.py": WRONG, "ops.py": "def f(x):\n import mylib.cast\n return mylib.cast.f(x)"}),
        ("t", {"src/mylib/__init__.py": WRONG, "t/ops.py": "from mylib import f", "pyproject.toml": ""}),
    ],
    ids=["beside", "in a package", "through another", "src", "namespace", "project"],
)
def test_the_checkout_wins_over_what_is_installed(tmp_path, machine, installed, at, files):
    installed({"wrapper.py": "from mylib import f"})
    assert result(write(tmp_path / "set", files) / at, machine, {}).verdict == "wrong"


def test_an_editable_install_of_another_checkout_neither_wins_nor_fills_a_gap(tmp_path, machine, installed):
    other = write(tmp_path / "other", {"mylib.py": RIGHT, "mylib.cast.py": RIGHT})
    finder = f"""
        import importlib.util, sys
        class Editable:
            def find_spec(name, path=None, target=None):
                if name.startswith("mylib"):
                    return importlib.util.spec_from_file_location(name, f"{other}/{{name}}.py")
        sys.meta_path.insert(0, Editable)
    """
    installed({"sitecustomize.py": finder})
    files = {"mylib/__init__.py": WRONG, "a.py": "from mylib import f", "b.py": "from mylib.cast import f"}
    folder = write(tmp_path / "set", files | {"fp8matrix.toml": manifest("a.py:f", "b.py:f")})
    results = cells(folder, machine)
    assert (results[COPY, "cpu"].verdict, results[OTHER, "cpu"].causes) == ("wrong", ("compile_error",))


def test_an_installed_build_does_not_stand_in_for_the_checkout(tmp_path, machine, installed):
    source = "import importlib.util as u\nif not u.find_spec('mylib._ops'): import mylib._ops\n"
    installed({"mylib/__init__.py": source + RIGHT, "mylib/_ops.so": ""})
    files = {"mylib/__init__.py": source + RIGHT, "ops.py": "from mylib import f"}
    edited = result(tmp_path / "set", machine, files)  # Its C sources may differ from those of that build.
    assert edited.verdict == "error"
    assert "`mylib._ops`, which this checkout has not built" in edited.message


def test_helpers_may_have_names_that_are_taken_and_everyone_else_keeps_theirs(tmp_path, machine):
    names = ("limits", "packaging", "random", "types", "fractions", "typing_extensions", "pydantic")
    source = f"""
        import {", ".join(names)}
        import importlib, rich.table, statistics, sys
        from rich import table
        def f(x):
            import json
            own = [{", ".join(names)}, table, json, importlib.import_module("decimal")]
            assert all(each.OWN for each in own) and rich.table is table
            assert statistics.Fraction(1, 2) == 0.5 and sys.modules["random"].randrange
            return x.copy()
    """
    files = dict.fromkeys((f"{name}.py" for name in (*names, "json", "decimal", "rich/table")), "OWN = True")
    files |= {"rich/__init__.py": "import rich.table", "ops.py": source}
    assert result(tmp_path, machine, files).verdict == "pass"


def test_each_folder_has_its_own_helper(tmp_path, machine):
    lazy = "def f(x):\n import helper\n from . import helper as same\n return same.f(helper.f(x))"
    files = {"a/ops.py": lazy, "a/helper.py": RIGHT, "b/ops.py": "from helper import f", "b/helper.py": WRONG}
    write(tmp_path, files | {"fp8matrix.toml": manifest("a/ops.py:f", "b/ops.py:f", "a/ops.py:f")})
    verdicts = {op: each.verdict for (op, _), each in cells(tmp_path, machine).items()}
    assert verdicts == {COPY: "pass", OTHER: "wrong", "copy.contiguous.e5m2fnuz": "pass"}


@pytest.mark.parametrize(
    ("source", "verdict", "words"),
    [
        ("import mylib.cats", "unreachable", "No module named 'mylib.cats'"),
        ("import mylib.relative", "unreachable", "No module named 'mylib.cats'"),
        ("import spaces.cats", "unreachable", "No module named 'spaces.cats'"),
        ("import mylib._C", "error", "has not built"),
        ("import deleted", "error", "`deleted`, which is not installed"),
        ("import ml_dtypes", "error", "`ml_dtypes.py` has the name of the `ml_dtypes`"),
    ],
)
def test_an_import_that_fails_is_laid_at_the_right_door(tmp_path, machine, source, verdict, words):
    files = {"mylib/__init__.py": "", "mylib/relative.py": "from .cats import f", "spaces/cast.py": RIGHT}
    py_compile.compile(write(tmp_path, files) / "spaces/cast.py", tmp_path / "deleted.pyc")
    found = result(tmp_path, machine, {"ops.py": f"{source}\n{RIGHT}", "ml_dtypes.py": ""})
    assert (found.verdict, words in found.message) == (verdict, True), found.message


@pytest.mark.own_spawners
def test_a_warm_run_equals_a_cold_one_and_writes_nothing(tmp_path, machine, installed):
    site, chance = installed({"third.py": ""}), random.Random(14)
    helpers = ["helper.py", "mylib/__init__.py", "limits.py"]
    source = "import third, helper, mylib, limits\n" + "".join(
        f"f{number} = {name}.f\n" for number, name in enumerate(("helper", "mylib", "limits"))
    )
    files = {"ops.py": source, "fp8matrix.toml": manifest("ops.py:f0", "ops.py:f1", "ops.py:f2")}
    folder = write(tmp_path / "set", files | dict.fromkeys(helpers, RIGHT))
    for _ in range(3):
        for path in map(folder.joinpath, helpers):
            py_compile.compile(path, invalidation_mode=chance.choice(list(py_compile.PycInvalidationMode)))
            before = path.stat()
            path.write_text(chance.choice((RIGHT, WRONG)))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        cold = shutil.copytree(folder, tmp_path / "cold", ignore=shutil.ignore_patterns("__pycache__"))
        assert cells(folder, machine) == cells(cold, machine)
        assert not list(cold.rglob("__pycache__"))
        shutil.rmtree(cold)
    assert list(site.glob("__pycache__/third.*.pyc"))


@pytest.mark.skipif(not (find_spec("triton") and find_spec("torch")), reason="needs Triton")
def test_triton_compiles_anew_after_an_edit_that_its_own_key_misses(tmp_path, machine):
    source = """
        import helper, torch, triton, triton.language as tl
        @triton.jit
        def kernel(x): tl.store(x + tl.arange(0, helper.BLOCK), 0)
        def f(x): return kernel[(1,)](x.view(torch.uint8)) and x
    """
    files = {"ops.py": source, "helper.py": "BLOCK = int(open('block').read())"}
    write(tmp_path, files | {"fp8matrix.toml": manifest(arrays="torch")})
    causes = [
        cells(write(tmp_path, {"block": block}), replace(machine, gpus=()), archs=("sm_90",))[
            COPY, "sm_90"
        ].causes
        for block in ("16", "17")
    ]
    assert causes == [(), ("compile_error",)]


@pytest.mark.gpu
def test_cupy_compiles_anew_after_an_edit_of_a_header(tmp_path, machine):
    source = """
        import cupy, os
        flip = cupy.ElementwiseKernel(
            "uint8 x", "uint8 y", "y = x ^ MASK", preamble='#include "mask.h"', options=(f"-I{os.getcwd()}",)
        )
        def f(x): return flip(x.view(cupy.uint8))
    """
    write(tmp_path, {"ops.py": source, "fp8matrix.toml": manifest(arrays="cupy")})
    arch = machine.gpus[0].arch
    verdicts = [
        cells(write(tmp_path, {"mask.h": f"#define MASK {mask}"}), machine, large=False)[COPY, arch].verdict
        for mask in (0, 1)
    ]
    assert verdicts == ["pass", "wrong"]


@pytest.mark.parametrize("package", ["mylib", "python/mylib"])
def test_the_repositorys_package_wins_wherever_the_manifest_is(tmp_path, machine, installed, package):
    installed({"mylib/__init__.py": RIGHT})
    write(tmp_path / "repo", {".git/HEAD": "", f"{package}/__init__.py": WRONG})
    assert result(tmp_path / "repo/tests", machine, {"ops.py": "from mylib import f"}).verdict == "wrong"
