"""`compile_commands.json` gives each source its flags and images, wherever the checkout now is."""

import json
import shutil

import pytest

from fp8matrix.core.bundle import archive, pack, read_bundle
from fp8matrix.core.errors import UsageError
from fp8matrix.core.kernelset.modules import modules_of
from fp8matrix.core.kernelset.tree import Tree
from fp8matrix.core.manifest.model import read_manifest
from tests.worker.helpers import write

MANIFEST = """name = "p"
compile_commands = "build/compile_commands.json"
{}
[[resolve]]
module = "a"
symbols = ["k"]
"""


def project(top, *commands, keys=""):
    """A command is a file and its line, which is text or a list of words."""
    entries = [
        {"directory": f"{top}/build", "file": f"{top}/{file}"}
        | {"command" if isinstance(line, str) else "arguments": line}
        for file, line in commands
    ]
    files = {file: '#include "h.h"\n' for file, _ in commands} | {"in c/h.h": ""}
    files |= {"build/compile_commands.json": json.dumps(entries), "fp8matrix.toml": MANIFEST.format(keys)}
    return write(top, files | {"build/includes.rsp": f'-I"{top}/in c" -isystem /usr/local/cuda-13/include\n'})


def modules(top):
    return modules_of(Tree(), top, read_manifest(top / "fp8matrix.toml"))


def as_cmake_writes(top):
    line = (
        'ccache /opt/cuda/bin/nvcc -forward-unknown-to-host-compiler -ccbin=/usr/bin/g++-12 -DV=\\"1\\" '
        "--options-file includes.rsp -isystem /venv/lib/python3.12/site-packages/torch/include -std=c++17 "
        '"--generate-code=arch=compute_80,code=[compute_80,sm_80]" -Xcompiler -fPIC -MD -MT a.o -MF a.d '
        f"-x cu -c {top}/src/a.cu -o a.o"
    )
    return project(top, ("src/a.cu", line), ("host.cpp", "g++ -c ../host.cpp"), ("b.cpp", "nvcc -c ../b.cpp"))


def test_only_what_bears_on_the_code_is_kept(tmp_path):
    ((name, module),) = modules(as_cmake_writes(tmp_path)).items()
    unit = module.on("sm_90")
    assert (name, unit.files, unit.arch) == ("a", ("src/a.cu",), "sm_80")
    flags = ("-forward-unknown-to-host-compiler", '-DV="1"', "-I=in c", "-std=c++17", "-Xcompiler=-fPIC")
    assert (unit.flags, unit.installed) == (flags, ("/venv/lib/python3.12/site-packages/torch/include",))


@pytest.mark.parametrize(
    ("flags", "compiled_for"),
    [
        ("-gencode arch=compute_80,code=sm_80", {"sm_75": None, "sm_89": "sm_80", "sm_90": None}),
        ("-arch=sm_86", {"sm_80": None, "sm_89": "sm_86", "sm_120": "sm_86"}),
        ("-arch compute_80 -code sm_86,sm_90", {"sm_80": None, "sm_89": "sm_80", "sm_100": None}),
        ("-gencode=arch=compute_90a,code=sm_90a", {"sm_90": "sm_90a", "sm_100": None}),
        ("-gencode=arch=compute_120f,code=sm_120f", {"sm_100": None, "sm_121": "sm_120f"}),
        ("-arch=sm_90a", {"sm_90": "sm_90a", "sm_100": "sm_90"}),
        ("-arch=all-major", {"sm_89": "sm_80", "sm_103": "sm_100"}),
        ("-arch=native", {"sm_75": "", "sm_120": ""}),
    ],
)
def test_a_gpu_gets_the_image_that_its_driver_would_load(tmp_path, flags, compiled_for):
    module = modules(project(tmp_path, ("a.cu", ["nvcc", *flags.split(), "-c", "../a.cu"])))["a"]
    assert {a: module.on(a).arch if module.on(a).files else None for a in compiled_for} == compiled_for


def test_a_file_has_each_of_its_commands_and_namesakes_get_their_folders(tmp_path):
    old, new = ("a.cu", "nvcc -arch=sm_75 -DOLD ../a.cu"), ("a.cu", "nvcc -arch=sm_89 ../a.cu")
    others = ((f"{folder}/common.cu", "nvcc") for folder in ("fp8", "int8"))
    found = modules(project(tmp_path, old, new, *others, ("c.cpp", "nvcc -x cu ../c.cpp")))
    assert list(found) == ["a", "fp8_common", "int8_common", "c"]
    assert [found["a"].on(arch).flags for arch in ("sm_86", "sm_90")] == [("-DOLD",), ()]


def test_a_copy_is_built_from_its_own_files_and_packs_to_the_same_bundle(tmp_path):
    first = as_cmake_writes(tmp_path / "first")
    second = shutil.copytree(first, tmp_path / "deeper/second")
    assert modules(first) == modules(second)
    one, two = (pack(top / "fp8matrix.toml", top) for top in (first, second))
    assert one.digest == two.digest == read_bundle(one.data).digest
    assert one.contents.archs == ("sm_80",)
    files = archive.extract(one.data, tmp_path / "unpacked")[1]
    assert sorted(files) == ["build/compile_commands.json", "fp8matrix.toml", "in c/h.h", "src/a.cu"]
    assert str(tmp_path) not in files["build/compile_commands.json"].read_text()


def test_an_excluded_file_stays_excluded_in_a_bundle(tmp_path):
    project(tmp_path, ("a.cu", "nvcc ../a.cu"), ("b.cu", "nvcc -run ../b.cu"), keys='exclude = ["b.cu"]')
    (tmp_path / "b.cu").unlink()
    assert read_bundle(pack(tmp_path / "fp8matrix.toml", tmp_path).data).contents.stacks == ("cuda",)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("-run", "`a.cu`: a bundle cannot have `-run`"),
        ("'-DX=`id`'", "a bundle cannot have"),
        ("-Xcompiler -fplugin=x.so", "a bundle cannot have"),
        ("'-I/x/site-packages/$(id)'", "a bundle cannot have"),
        ("-I/opt/outside", "cannot have `-I=/opt/outside`"),
        ("@/opt/outside.rsp", "leaves the repository"),
        ("-optf loop.rsp", "without end"),
        ("-optf gone.rsp", "`gone.rsp` is not there"),
        ("-arch=hopper", "not an architecture"),
        ("'open", "cannot be split"),
    ],
)
def test_its_flags_obey_the_rules_of_a_bundle(tmp_path, flags, problem):
    write(project(tmp_path, ("a.cu", f"nvcc {flags} ../a.cu")), {"build/loop.rsp": "@loop.rsp"})
    with pytest.raises(UsageError, match=problem):
        pack(tmp_path / "fp8matrix.toml", tmp_path)


def test_an_upload_holds_only_commands_that_were_packed(tmp_path):
    project(tmp_path, ("a.cu", "nvcc ../a.cu"))
    files = {name: tmp_path / name for name in ("a.cu", "fp8matrix.toml", "build/compile_commands.json")}
    with pytest.raises(UsageError, match="not as fp8matrix packs it"):
        read_bundle(archive.write(archive.Index(manifest="fp8matrix.toml"), files))


@pytest.mark.parametrize(
    ("text", "problem"),
    [("{}", "must list commands"), ('[{"file": "a.cu"}]', "entry 1: `directory`"), ("[]", "no command")],
)
def test_a_file_that_is_no_database_is_named(tmp_path, text, problem):
    write(project(tmp_path), {"build/compile_commands.json": text})
    with pytest.raises(UsageError, match=f"`compile_commands`: .*{problem}"):
        modules(tmp_path)


def test_cuda_that_another_compiler_takes_is_not_passed_over(tmp_path):
    with pytest.raises(UsageError, match=r"`b\.cu` does not run nvcc"):
        modules(project(tmp_path, ("a.cu", "nvcc ../a.cu"), ("b.cu", "clang++ -x cuda ../b.cu")))
