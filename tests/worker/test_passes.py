"""A new version runs only the kernels whose code changed."""

from dataclasses import replace

import pytest

from fp8matrix.core.results.result import Evidence, Result, Verdict
from fp8matrix.core.results.runs import Request
from fp8matrix.worker.child.messages import Item
from fp8matrix.worker.machine import Gpu
from fp8matrix.worker.run.passes import Passes
from fp8matrix.worker.run.pending import Ticket
from fp8matrix.worker.run.runner import run
from fp8matrix.worker.targets.load import load_target
from fp8matrix.worker.targets.selection import select
from tests.worker.helpers import copy_of_drift, edit

GPU = Gpu(0, "NVIDIA H100", "sm_90", "GPU-1", "580", 1 << 36)
CELL = Result("drift", "cast.f32.e5m2", "sm_90", Evidence.NATIVE, Verdict.REACHABLE)
PASSED = replace(CELL, verdict=Verdict.PASS, checked=1 << 32, dialect={"overflow": "saturate"})


@pytest.fixture
def memory(tmp_path, monkeypatch, machine):
    """Gives what a run would reuse, and then has it see an outcome."""
    monkeypatch.setenv("FP8MATRIX_DATA_DIR", str(tmp_path / "data"))
    folder = copy_of_drift(tmp_path)

    def visit(outcome=None, code=b"code", gpu=GPU, cell=CELL, **options):
        (image := tmp_path / "module.cubin").write_bytes(code)
        request = Request(str(folder), **{"reuse": True} | options)
        passes = Passes(select(request, load_target(request.target), machine))
        known = passes.of(item := Item(cell, None, image, "cast"), gpu)
        if outcome:
            passes.expect(item, gpu, Ticket(None, outcome))
            passes.keep()
        return known

    return visit


def test_a_pass_stands_only_for_the_same_code_run_in_the_same_way(memory, tmp_path):
    assert (memory(PASSED), memory()) == (None, PASSED)
    others = [
        {"code": b"edited"},
        {"gpu": replace(GPU, uuid="GPU-2")},
        {"gpu": replace(GPU, driver="590")},
        {"cell": replace(CELL, arch="sm_89")},
        {"cell": replace(CELL, variant="other")},
        {"seed": 9},
        {"large": False},
        {"reuse": False},
    ]
    assert [each for each in others if memory(**each)] == []
    edit(tmp_path / "drift" / "fp8matrix.toml", '"numel:u64"', '"numel / 2:u64"')
    assert memory() is None


@pytest.mark.parametrize("verdict", [Verdict.WRONG, Verdict.CRASHED])
def test_a_kernel_that_has_once_failed_is_always_run(memory, verdict):
    memory(PASSED)
    memory(replace(CELL, verdict=verdict), reuse=False)
    assert (memory(PASSED), memory()) == (None, None)


@pytest.mark.gpu
def test_an_edit_is_caught_and_the_other_modules_are_not_run(tmp_path, monkeypatch, machine):
    monkeypatch.setenv("FP8MATRIX_DATA_DIR", str(tmp_path / "data"))
    folder = copy_of_drift(tmp_path)
    request = Request(str(folder), (machine.gpus[0].arch,), large=False, reuse=True)
    first, again = run(request, machine), run(request, machine)
    assert again == replace(first, notes=again.notes)
    assert "`compare`, `convert`, `movement` that passed" in again.notes[-1]
    edit(folder / "kernels" / "compare.cu", ") < float", ") <= float")
    edited = run(request, machine)
    assert "of `convert`, `movement` that passed" in edited.notes[-1]
    assert edited.results == run(replace(request, reuse=False), machine).results != first.results
