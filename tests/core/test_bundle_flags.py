import shlex

import pytest

from fp8matrix.core.bundle.flags import check_flags
from fp8matrix.core.errors import UsageError
from fp8matrix.worker.build.toolchain import run_tool
from tests.worker.helpers import write

ORDINARY = """
    -O3 -std=c++17 --std c++17 --expt-relaxed-constexpr --expt-extended-lambda --use_fast_math -lineinfo
    -U__CUDA_NO_HALF_OPERATORS__ -DNDEBUG -D A=1 -DB=1,C '-DD="a.h"' '-DE=<a.h>' '-DF(x)=(x<<1)' '-DG=a b|c'
    -I. -I inc -I=inc '-Ia b' -isystem inc -include a.h --pre-include=a.h --threads 2 -t=2 --ftz=false
    --fmad false -maxrregcount=64 -Xptxas -v,-warn-spills --ptxas-options=-O3 -Xptxas -dlcm=ca
    -Xcompiler -fPIC,-Wall -Xcompiler=-fno-strict-aliasing --compiler-options '-O2 -Wno-psabi'
    -Xcudafe --diag_suppress=177 -diag-suppress 177,550 -Xfatbin -compress-all
    -Werror cross-execution-space-call
    -Wno-deprecated-gpu-targets -static-global-template-stub=false -forward-unknown-to-host-compiler -w -x cu
"""

# Each makes nvcc run `mark`, which the test puts on the path, or write the file `marked` itself.
HARMFUL = [
    ["-ccbin", "bin/mark"],
    ["-Xcompiler", "-wrapper,mark"],
    ["-Xcompiler", "-O2;mark;"],
    ["-Xcompiler=-Wall\nmark\n"],
    ["-Xcompiler", "-B,prefix/"],
    ["-Xcompiler", "-specs=specs"],
    ["-Xcompiler", "@host-options"],
    ["-Xcompiler", "-MD,-MF,marked"],
    ["-Xcompiler", r"-Wp\,-MD\,marked"],
    ["-forward-unknown-to-host-compiler", "-Wp,-MD,marked"],
    ["-Xcudafe", "--diag_suppress=1;mark;"],
    ["--options-file", "options"],
    ["-DA=$(mark)"],
    ["-DA=`mark`"],
    ["-DA,@macro-options"],
    ["-I`mark`"],
    ["-isystem", "`mark`"],
    ["-include", "`mark`"],
    ["-o", "marked"],
    ["--time=marked"],
]


@pytest.fixture
def nvcc(machine, tmp_path, monkeypatch):
    if not machine.toolchain:
        pytest.skip("needs nvcc")
    script = f"#!/bin/sh\n: > {tmp_path}/marked\n"
    files = {"bin/mark": script, "prefix/cc1plus": script, "k.cu": "", "a.h": "", "options": "-o marked"}
    options = {"host-options": "-wrapper mark", "macro-options": "B -wrapper mark"}
    write(tmp_path, files | options | {"specs": "*cpp:\n-MD marked\n"})
    for program in ("bin/mark", "prefix/cc1plus"):
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    return lambda flags: run_tool(machine.toolchain.nvcc, "-ptx", *flags, "k.cu", cwd=tmp_path)


def test_ordinary_flags_are_allowed_and_nvcc_takes_them(nvcc):
    check_flags(flags := shlex.split(ORDINARY))
    assert (done := nvcc(flags)).returncode == 0, done.stdout


@pytest.mark.parametrize("flags", HARMFUL, ids=" ".join)
def test_a_flag_that_really_runs_or_writes_something_is_refused(nvcc, tmp_path, flags):
    nvcc(flags)
    assert (tmp_path / "marked").exists()
    with pytest.raises(UsageError, match="a bundle cannot have"):
        check_flags(flags)


@pytest.mark.parametrize(
    "typed",
    [
        *(
            "-run",
            "other.cu",
            "@options",
            "-optf=options",
            "--keep-dir=x",
            "-ldir x",
            "-I",
            "-I -run",
            "-I/x",
        ),
        *("-Ia,/x", "-include=@x", "-Xcompiler -fplugin=x.so", "-Xcompiler -P", "-Xptxas -o=x", "-O3 -run"),
        *("-Xcicc -O3", "'-std=c++17 -run'", "'-DA=\"'", "-Xcudafe --error_output=x", "-Werror -run"),
    ],
)
def test_what_is_not_known_to_be_safe_is_refused(typed):
    with pytest.raises(UsageError, match="a bundle cannot have"):
        check_flags(shlex.split(typed))
