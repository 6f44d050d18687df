import io
import os
import shutil
import tarfile

import pytest

from fp8matrix.core.bundle import pack, read_bundle, unpack
from fp8matrix.core.errors import TooLargeError, UsageError
from fp8matrix.core.fleet.contents import Contents
from fp8matrix.core.kernelset.files import find_sources
from fp8matrix.core.kernelset.stand_ins import INDEX
from fp8matrix.core.kernelset.tree import Tree
from fp8matrix.worker.targets.load import load_target
from tests.worker.helpers import DRIFT, copy_of_drift, edit, write
from tests.worker.kernel_sets import kernel, table, top

KERNEL = kernel("copy.contiguous.e5m2", "copy")
MANIFEST = "fp8matrix.toml"


def packed(folder, at="."):
    return pack(folder / at / MANIFEST, folder)


def names(bundle):
    with tarfile.open(fileobj=io.BytesIO(bundle.data)) as archive:
        return set(archive.getnames()) - {INDEX}


def function(call="ops.py:f", **keys):
    return table("", name="planted") + table("[[function]]", ops=["cast.f32.e5m2"], call=call, **keys)


def test_drift_brings_what_its_manifest_leads_to_and_nothing_else():
    bundle = pack(DRIFT / MANIFEST, DRIFT.parents[1])
    kernels = {f"kernels/{name}" for name in ("common.cuh", "compare.cu", "convert.cu", "movement.cu")}
    assert names(bundle) == {MANIFEST, "host/dtype.py", *kernels}
    archs = ("sm_75", "sm_86", "sm_89", "sm_90")
    assert bundle.contents == Contents("drift", MANIFEST, archs, False, ("cuda",), ())
    assert bundle.manifest_text == (DRIFT / MANIFEST).read_text()
    assert read_bundle(bundle.data) == bundle


def test_only_paths_and_bytes_decide_the_digest(tmp_path):
    first, copy = packed(DRIFT), copy_of_drift(tmp_path, "deep/er")
    os.utime(copy / "kernels/convert.cu", (5, 5))
    (copy / "kernels/convert.cu").chmod(0o755)
    write(copy, {"kernels/unused.cuh": ""})
    assert packed(tmp_path, "deep/er") == first
    edit(copy / "kernels/common.cuh", "#include", "#include ")
    edited = packed(copy).digest
    (copy / "kernels/compare.cu").rename(copy / "kernels/other.cu")
    assert len({first.digest, edited, packed(copy).digest}) == 3


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ('#if 0\n#include "inc/wanted.h"\n#endif', []),
        ('/* a */ # /* b */ include \\\n "inc/wanted.h"', []),
        ("#include <wanted.h>", ["-I", "inc"]),
        ("#include_next <wanted.h>", ["--system-include=none,inc"]),
        ("", ["-include", "inc/wanted.h"]),
        ("", ["--pre-include=wanted.h", "-Iinc"]),
        ('#if __has_include("inc/wanted.h")\n#endif', []),
        ('#define A "inc/wanted.h"\n#define B A\n#include B', []),
        ("#include CONFIG", ['-DCONFIG="inc/wanted.h"']),
    ],
)
def test_a_header_is_found_however_it_is_included(tmp_path, source, flags):
    files = {"k.cu": source, "inc/wanted.h": '#include "inner.h"', "inc/inner.h": "", "inc/unwanted.h": ""}
    write(tmp_path, files | {MANIFEST: top(flags=flags) + KERNEL})
    assert names(packed(tmp_path)) == {MANIFEST, "k.cu", "inc/wanted.h", "inc/inner.h"}
    before = load_target(str(tmp_path)).version
    write(tmp_path, {"inc/inner.h": "// edited"})
    assert load_target(str(tmp_path)).version != before


def test_a_name_that_a_macro_pastes_together_brings_every_header_in_reach(tmp_path):
    source = "#define TEXT(x) #x\n#define FOR(sm) TEXT(arch/sm##sm.h)\n#include FOR(90)"
    write(tmp_path, {MANIFEST: top() + KERNEL, "k.cu": source, "arch/sm90.h": "", "arch/notes.txt": ""})
    assert names(packed(tmp_path)) == {MANIFEST, "k.cu", "arch/sm90.h"}


def test_a_vendored_standard_library_comes_whole_since_the_toolkit_includes_it(tmp_path):
    vendored = {"cccl/cuda/std/utility": "", "cccl/nv/target": ""}
    write(tmp_path, {MANIFEST: top(includes=["cccl"]) + KERNEL, "k.cu": "", "cccl/README": "", **vendored})
    assert names(packed(tmp_path)) == {MANIFEST, "k.cu", *vendored}


def test_an_excluded_source_is_left_empty_and_an_empty_folder_is_kept(tmp_path):
    manifest = top(exclude=["big.cu"], includes=["inc"]) + KERNEL
    write(tmp_path / "a", {MANIFEST: manifest, "k.cu": "", "big.cu": "private", "inc/unused.h": ""})
    path = unpack(packed(tmp_path / "a"), tmp_path / "b")
    assert (path.parent / "big.cu").read_text() == ""
    assert list(load_target(str(path)).modules) == ["k"]


def test_paths_may_climb_inside_the_boundary(tmp_path):
    token = '[tokens]\ne5m2 = { file = "host.rs", pattern = "(.+)" }\n'
    manifest = top(host_root="../..", includes=["../include"]) + token + KERNEL
    files = {f"gpu/set/{MANIFEST}": manifest, "gpu/set/k.cu": "#include <a.h>", "gpu/include/a.h": ""}
    write(tmp_path / "repo", files | {"host.rs": "x"})
    bundle = packed(tmp_path, "repo/gpu/set")
    assert names(bundle) == {*files, "host.rs"}
    assert bundle.contents.manifest == f"gpu/set/{MANIFEST}"


def test_a_profile_brings_its_host_files(tmp_path):
    hosts = {"candle-core/src/dtype.rs": "", "candle-core/src/cuda_backend/mod.rs": ""}
    write(tmp_path, {MANIFEST: top(profile="candle"), "k.cu": "", "candle-core/src/lib.rs": "", **hosts})
    assert names(packed(tmp_path)) == {MANIFEST, "k.cu", *hosts}


def test_python_brings_its_packages_and_the_code_that_it_names(tmp_path):
    wanted = {
        "pkg/__init__.py": "from . import start",
        "pkg/start.py": "",
        "pkg/sub/__init__.py": "",
        "pkg/sub/ops.py": """
            "import unused"
            from ..tables import (  # import unused
                a as unused, b)
            if True: import lib.deep.leaf as leaf
            type Newer[T] = importlib.import_module("late")
            SOURCE = open("raw.cu"), ".env"
        """,
        "pkg/tables/b.py": "",
        "pkg/sub/raw.cu": '#include "raw.h"',
        "pkg/sub/raw.h": "",
        "lib/__init__.py": "",
        "lib/deep/leaf.py": "",
        "late.py": "",
        MANIFEST: function("pkg/sub/ops.py:f"),
    }
    unused = {"unused.py": "", "pkg/tables/unused.py": "", ".env": ""}
    write(tmp_path, wanted | unused | {".gitignore": "*"})  # So that nothing comes for only lying near.
    assert names(packed(tmp_path)) == set(wanted)


@pytest.mark.parametrize(
    ("source", "keys", "stacks"),
    [
        ("", {}, ("numpy",)),
        ("", {"arrays": "cupy"}, ("cupy",)),
        ("", {"arrays": "torch", "compiler": "inductor"}, ("inductor",)),
        ("import triton", {"arrays": "torch", "compiler": "triton"}, ("triton",)),
        ("import triton\ndef f(x): ...", {"arrays": "torch"}, ("torch", "triton")),
    ],
)
def test_contents_name_the_stacks_and_leave_out_no_default_architecture(tmp_path, source, keys, stacks):
    contents = packed(write(tmp_path, {MANIFEST: function(**keys), "ops.py": source})).contents
    assert (contents.stacks, contents.native, contents.has_python) == (stacks, True, True)
    own = set(load_target(str(tmp_path)).archs)
    assert own == set(contents.archs) if len(stacks) == 1 else own < set(contents.archs)


def lookup(file):
    return f'[tokens]\ne5m2 = {{ file = "{file}", pattern = "(.+)" }}\n'


@pytest.mark.parametrize(
    ("manifest", "source", "named"),
    [
        (top(sources=["../out/*.cu"]), "", ".."),
        (top(sources=["OUT/x.cu"]), "", "OUT/x.cu"),
        (top(sources=["**/*.cu"]), "", "away"),
        (top(includes=["../out"]), "", "../out"),
        (top(flags=["-IOUT"]), "", "OUT"),
        (top(flags=["-include", "away/x.cu"]), "", "away/x.cu"),
        (top(host_root="away"), "", "away"),
        (top() + lookup("../out/x.cu"), "", "../out/x.cu"),
        (top() + lookup("../repo/k.cu"), "", "../repo/k.cu"),
        (top() + lookup(".git/config"), "", ".git/config"),
        (top() + table("[[resolve]]", file="OUT/x.cu"), "", "OUT/x.cu"),
        (function("away/x.py:f"), "", "away/x.py"),
        (top(), '#include "OUT/x.cu"', "OUT/x.cu"),
        (top(), '#include "../out/x.cu"', "../out/x.cu"),
        (top(), '#define H "away/x.cu"\n#include H', "away/x.cu"),
    ],
)
def test_nothing_may_leave_the_boundary(tmp_path, manifest, source, named):
    out = str(write(tmp_path / "out", {"x.cu": "", "x.py": ""}))
    files = {MANIFEST: manifest + KERNEL, "k.cu": source, ".git/config": ""}
    repo = write(tmp_path / "repo", {name: text.replace("OUT", out) for name, text in files.items()})
    (repo / "away").symlink_to(out)
    with pytest.raises(UsageError, match="leaves the repository") as refusal:
        packed(repo)
    assert f"`{named.replace('OUT', out)}`" in str(refusal.value)
    assert str(repo) not in str(refusal.value)


def test_the_manifest_itself_may_not_be_a_link_to_outside(tmp_path):
    write(tmp_path, {"out.toml": "secret = 1", "repo/k.cu": ""})
    (tmp_path / "repo" / MANIFEST).symlink_to("../out.toml")
    with pytest.raises(UsageError, match="leaves the repository by a symbolic link"):
        packed(tmp_path / "repo")


@pytest.mark.parametrize(
    "name", ["-k.cu", "@k.cu", "a/@k.cu", "$(id).cu", "`id`.cu", 'a".cu', "a\n.cu", "$x/k.cu"]
)
def test_names_that_a_shell_or_a_compiler_would_act_on_are_refused(tmp_path, name):
    write(tmp_path, {MANIFEST: top(sources=["**/*.cu"]) + KERNEL, name: ""})
    with pytest.raises(UsageError, match="Rename it"):
        packed(tmp_path)


def test_such_a_name_is_refused_behind_a_link_too(tmp_path):
    write(tmp_path, {MANIFEST: top() + KERNEL, "$(id)/real.cu": ""})
    (tmp_path / "k.cu").symlink_to("$(id)/real.cu")
    with pytest.raises(UsageError, match="Rename it"):
        packed(tmp_path)


def test_loops_of_links_and_of_includes_end_and_a_pipe_is_not_opened(tmp_path):
    source = '#include "k.cu"\n#include "knot"\n#include "pipe"\n#include "a/self/a/../k.cu"'
    write(tmp_path, {MANIFEST: top(sources=["**/*.cu"]) + KERNEL, "k.cu": source, "a/x": ""})
    (tmp_path / "a/self").symlink_to("..")
    (tmp_path / "knot").symlink_to("knot")
    os.mkfifo(tmp_path / "pipe")
    assert names(packed(tmp_path)) == {MANIFEST, "k.cu"}


def test_a_maze_of_links_runs_out_of_budget(tmp_path):
    write(tmp_path, {MANIFEST: top(sources=["**/*.cu"]) + KERNEL, **{f"d{n}/x": "" for n in range(30)}})
    for n in range(29):
        for name in "ab":
            (tmp_path / f"d{n}/{name}").symlink_to(f"../d{n + 1}")
    with pytest.raises(TooLargeError, match="too many look-ups"):
        packed(tmp_path)


def test_a_huge_file_is_refused_by_its_size(tmp_path):
    write(tmp_path, {MANIFEST: top() + KERNEL, "k.cu": '#include "huge.h"', "huge.h": ""})
    os.truncate(tmp_path / "huge.h", 1 << 40)
    with pytest.raises(TooLargeError, match=r"huge\.h"):
        packed(tmp_path)


@pytest.mark.parametrize("text", ["a = " + "[" * 9999, "a" + ".a" * 400_000 + " = 1"], ids=["values", "keys"])
def test_a_deeply_nested_manifest_is_refused(tmp_path, text):
    with pytest.raises(UsageError, match="nested too deeply"):
        packed(write(tmp_path, {MANIFEST: text}))


def test_patterns_are_not_evaluated_and_python_is_not_parsed(tmp_path):
    manifest = function().replace("cast.f32.e5m2", "{a,b}" * 200) + lookup("host").replace(".+", "a+)+$(")
    source = "x = " + "(" * 100_000 + "\nimport helper"
    write(tmp_path, {MANIFEST: manifest, "ops.py": source, "helper.py": "", "host": "a" * 99 + "!"})
    assert names(packed(tmp_path)) == {MANIFEST, "ops.py", "helper.py", "host"}


@pytest.mark.parametrize(
    "pattern", ["*.cu", "**", "**/*.cu", "a/**/?.cu", "./a//b/../[cd].cu", "*/*/*.cu", ".hid/*", "l/**/*.cu"]
)
def test_sources_are_matched_as_the_standard_library_does(tmp_path, pattern):
    from glob import glob
    from pathlib import PurePosixPath

    write(tmp_path, dict.fromkeys(("k.cu", ".x.cu", "a/c.cu", "a/b/e.cu", ".hid/f.cu", ".hid/g/h.cu"), ""))
    (tmp_path / "l").symlink_to(".hid/g")
    matches = glob(pattern, root_dir=tmp_path, recursive=True)  # noqa: PTH207
    wanted = sorted(str(PurePosixPath(match)) for match in matches if match.endswith(".cu"))
    assert find_sources(Tree(), tmp_path.resolve(), [pattern]) == wanted


def test_links_survive_unpacking(tmp_path):
    files = {f"set/{MANIFEST}": top() + KERNEL, "set/k.cu": '#include "inc/../up.h"', "lib/up.h": "real"}
    repo = write(tmp_path / "repo", files | {"lib/inc/x": "", "set/up.h": "decoy"})
    (repo / "set/inc").symlink_to(repo / "lib/inc")
    bundle = read_bundle(packed(repo, "set").data)
    shutil.rmtree(repo)
    assert (unpack(bundle, tmp_path / "out").parent / "inc/../up.h").read_text() == "real"
