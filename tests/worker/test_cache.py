"""The build cache gives what a fresh build would, and builds no more than it must."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from fp8matrix.core.kernelset.files import Module
from fp8matrix.worker.build.builder import Builder
from fp8matrix.worker.build.cache import Cache
from fp8matrix.worker.build.compiler import Compiler
from fp8matrix.worker.targets import load_target
from tests.worker.helpers import write
from tests.worker.kernel_sets import resolve, top

KERNEL = 'extern "C" __global__ void NAME() {}\n'
USER = '#include "name.h"\n' + KERNEL


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FP8MATRIX_DATA_DIR", str(tmp_path / "données, [1]"))


@pytest.fixture
def compiled(monkeypatch):
    """The sources that nvcc has been given."""
    sources, real = [], Compiler.compile
    monkeypatch.setattr(Compiler, "compile", lambda *given: sources.append(given[1]) or real(*given))
    return sources


@pytest.fixture
def build(tmp_path, machine):
    def build(name="a", flags=(), toolchain=machine.toolchain):
        with ThreadPoolExecutor(1) as pool:
            builder = Builder(toolchain, tmp_path / "set", flags, pool=pool)
            return builder.get(Module(name, (f"{name}.cu",)), "sm_90")

    return build


def test_an_edit_rebuilds_only_the_modules_that_include_the_file(tmp_path, build, compiled):
    write(tmp_path / "set", {"a.cu": USER, "b.cu": KERNEL, "name.h": "#define NAME before"})
    assert [list(build(name).kernels) for name in "abab"] == [["before"], ["NAME"]] * 2
    write(tmp_path / "set", {"name.h": "#define NAME after"})
    assert [list(build(name).kernels) for name in "ab"] == [["after"], ["NAME"]]
    assert compiled == ["a.cu", "b.cu", "a.cu"]


def test_flags_and_the_compilers_version_are_in_the_key(tmp_path, build, compiled, machine):
    write(tmp_path / "set", {"a.cu": KERNEL})
    assert [list(build(flags=flags).kernels) for flags in ([], ["-DNAME=k"])] == [["NAME"], ["k"]]
    build(toolchain=replace(machine.toolchain, version=machine.toolchain.version + ".1"))
    assert len(compiled) == 3


def test_headers_outside_the_folder_count_and_can_be_shadowed(tmp_path, build):
    write(tmp_path, {"set/a.cu": USER, "first/other.h": "", "last/name.h": "#define NAME one"})
    flags = ["-I", f"{tmp_path}/first", f"-I{tmp_path}/last"]
    assert list(build(flags=flags).kernels) == ["one"]
    for folder in ("last", "first", "set"):
        write(tmp_path, {f"{folder}/name.h": f"#define NAME in_{folder}"})
        assert list(build(flags=flags).kernels) == [f"in_{folder}"]


def test_a_header_behind_a_symbolic_link_counts(tmp_path, build):
    files = {"set/a.cu": '#include "link/outer.h"\n' + KERNEL, "far/deep/outer.h": '#include "../name.h"'}
    write(tmp_path, files)
    (tmp_path / "set/link").symlink_to(tmp_path / "far/deep")
    for name in ("one", "two"):
        write(tmp_path, {"far/name.h": f"#define NAME {name}"})
        assert list(build().kernels) == [name]


@pytest.mark.parametrize("source", [USER, f'#if __has_include("name.h")\n{USER}#endif\n'])
def test_a_header_that_appears_counts(tmp_path, build, source):
    write(tmp_path / "set", {"a.cu": source})
    assert not build().kernels
    write(tmp_path / "set", {"name.h": "#define NAME found"})
    assert list(build().kernels) == ["found"]


def test_the_version_covers_headers_found_through_flags(tmp_path):
    files = {"a.cu": USER, "fp8matrix.toml": top(flags=["-Iinc"]) + resolve("a", "k")}
    versions = {load_target(str(write(tmp_path, files | {"inc/name.h": text}))).version for text in "12"}
    assert len(versions) == 2


def test_two_runs_at_once_share_one_entry(tmp_path, build):
    write(tmp_path / "set", {"a.cu": KERNEL})
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(build, "aa")
    assert one == other
    assert (one.folder / "module.cubin").is_file()


def fill(folder):
    (folder / "output").write_text("whole")
    return ["input"]


@pytest.mark.parametrize("file", ["output", "listing.json"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("[")])
def test_a_damaged_entry_is_made_again(tmp_path, file, damage):
    damage(Cache(tmp_path).get("key", fill) / file)
    assert (Cache(tmp_path).get("key", fill) / "output").read_text() == "whole"
    assert Cache(tmp_path).get("key", pytest.fail).is_dir()


def test_a_build_whose_input_changed_meanwhile_is_not_kept(tmp_path):
    (cache := Cache(write(tmp_path, {"input": "old"}))).hash("input")
    first = cache.get("key", lambda folder: write(tmp_path, {"input": "new"}) and fill(folder))
    for text in ("old", "new"):
        assert Cache(write(tmp_path, {"input": text})).get("key", fill) != first
