"""Each architecture gets the source, flags and image that the project's own build gives it."""

import json

import pytest

from fp8matrix.core.errors import UsageError
from fp8matrix.core.results.runs import Request
from fp8matrix.worker.run.runner import run
from fp8matrix.worker.targets.load import load_target
from tests.worker.helpers import write
from tests.worker.kernel_sets import PRELUDE, by_symbol, marked, resolve, table, top, without_gpu
from tests.worker.test_isolation import builds
from tests.worker.test_isolation_walls import needs_landlock, run_set

GUARDED = """
    #include "prelude.cuh"
    #ifdef FROM_THE_BUILD
    COPY(flagged)
    #endif
    #if __CUDA_ARCH__ >= 890 // newer
    COPY(newer)
    #endif
    """


def database(**lines):
    entries = [{"directory": ".", "file": f"{k}.cu", "command": f"nvcc {v} {k}.cu"} for k, v in lines.items()]
    return json.dumps(entries)


def test_a_gpu_is_judged_by_the_code_that_the_build_gives_it(tmp_path, machine):
    codes = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a"
    files = {"prelude.cuh": PRELUDE, "a.cu": GUARDED, "db.json": database(a=f"-DFROM_THE_BUILD {codes}")}
    manifest = table("", name="real", compile_commands="db.json") + resolve("a", "flagged", "newer")
    write(tmp_path, files | {"fp8matrix.toml": manifest})
    assert load_target(str(tmp_path)).archs == ("sm_80", "sm_90")
    results = by_symbol(tmp_path, machine, archs=("sm_89", "sm_90", "sm_100"))
    assert [results["flagged", arch].causes for arch in ("sm_89", "sm_90", "sm_100")] == [
        (),
        (),
        ("no_image",),
    ]
    assert not results["flagged", "sm_100"].is_fault
    older = results["newer", "sm_89"]
    assert (older.causes, older.location) == (("arch_guard",), marked(tmp_path, "newer"))
    assert "gives sm_89 its code for sm_80" in older.message


def test_a_stub_that_is_swapped_in_is_not_called_reachable(tmp_path, machine):
    manifest = top(archs=["sm_75", "sm_80"]) + resolve("a", "gone", "empty")
    manifest += '[[swap]]\narchs = ["<sm_80"]\nmodules = { a = "stub.cu" }\n'
    sources = {"a.cu": PRELUDE + "COPY(gone) COPY(empty)", "stub.cu": PRELUDE + "KERNEL empty(PARAMETERS) {}"}
    results = by_symbol(write(tmp_path, sources | {"fp8matrix.toml": manifest}), machine)
    for name in ("gone", "empty"):
        assert (results[name, "sm_75"].causes, results[name, "sm_80"].causes) == (("arch_guard",), ())
        assert "takes stub.cu there" in results[name, "sm_75"].message


def test_a_missing_name_costs_no_further_build_and_progress_counts_the_rest(tmp_path, machine):
    manifest = top(archs=["sm_75", "sm_80", "sm_90"]) + resolve("a", "misspelt")
    write(tmp_path, {"prelude.cuh": PRELUDE, "a.cu": GUARDED, "fp8matrix.toml": manifest})
    steps = []
    (result,) = run(Request(str(tmp_path), archs=("sm_90",)), without_gpu(machine), steps.append).results
    assert result.causes == ("not_declared",)
    last = {step.stage: (step.done, step.total) for step in steps}
    assert last["building"] == (1, 1)
    assert last["preprocessing"][0] == last["preprocessing"][1] >= 3


def with_package(folder, package):
    source = PRELUDE + "#include <numpy/npy_cpu.h>\n#include <pyconfig.h>\nCOPY(k)"
    manifest = f'includes = [{{ package = "{package}" }}]\n' + top() + resolve("a", "k")
    return write(folder, {"a.cu": source, "fp8matrix.toml": manifest})


@needs_landlock
def test_a_confined_job_reads_a_packages_headers_and_the_next_reuses_its_build(tmp_path):
    assert run_set(with_package(tmp_path, "numpy"), project="headers").verdict == "reachable"
    before = builds("headers")
    assert run_set(tmp_path, project="headers").verdict == "reachable"
    assert (len(before), builds("headers")) == (1, before)


def test_a_package_that_is_absent_or_has_no_headers_is_named(tmp_path):
    assert (
        "pip install no-such-package" in load_target(str(with_package(tmp_path, "no-such-package"))).missing
    )
    with pytest.raises(UsageError, match="`includes`: the package `pytest` has no folder"):
        load_target(str(with_package(tmp_path, "pytest")))
