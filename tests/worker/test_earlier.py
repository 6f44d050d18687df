"""What is not run again: unchanged kernels' passes, and a compiler's refusals."""

from dataclasses import replace

import pytest

from fp8matrix.core.manifest.stacks import CUDA, STACKS
from fp8matrix.core.results.result import Evidence, Result, Verdict
from fp8matrix.core.results.runs import Request
from fp8matrix.worker.child.messages import Item
from fp8matrix.worker.machine import Gpu
from fp8matrix.worker.run.queues import Queues
from fp8matrix.worker.run.runner import run
from fp8matrix.worker.targets.load import load_target
from fp8matrix.worker.targets.selection import select
from tests.worker.helpers import copy_of_drift, edit
from tests.worker.test_frameworks import need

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
        target, box = load_target(request.target), replace(machine, gpus=(gpu,))
        queues = Queues(select(request, target, box), box, lambda _: image)
        ticket = queues.add(Item(cell, target.kernels[CELL.op], image, "cast"), CUDA)
        if outcome:
            ticket.group.outcomes.update(dict.fromkeys(range(len(ticket.group.items)), outcome))
            queues.earlier.keep(ticket.group)
        return None if ticket.group.items else ticket.outcome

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


def test_a_pass_behind_a_misspelt_name_takes_the_mended_one(memory):
    memory(replace(PASSED, symbol="misspelt"), cell=replace(CELL, symbol="misspelt"))
    assert memory(cell=replace(CELL, symbol="cast")) == replace(PASSED, symbol="cast")


@pytest.mark.parametrize("verdict", [Verdict.WRONG, Verdict.CRASHED])
def test_a_kernel_that_has_once_failed_is_always_run(memory, verdict):
    memory(PASSED)
    memory(replace(CELL, verdict=verdict), reuse=False)
    assert (memory(PASSED), memory()) == (None, None)


def test_a_refusal_stands_until_the_compilers_files_change(tmp_path, monkeypatch, machine):
    need("triton")
    monkeypatch.setenv("FP8MATRIX_DATA_DIR", str(tmp_path / "data"))
    # Only its files are looked at here, so a small package stands for torch.
    (package := tmp_path / "stand_in").mkdir()
    (package / "__init__.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(STACKS, "triton", replace(STACKS["triton"], packages=("triton", "stand_in")))

    def ask():
        stages, request = set(), Request("triton", ("sm_86",), ("cast.f32.e4m3fnuz",))
        (result,) = run(request, replace(machine, gpus=()), lambda step: stages.add(step.stage)).results
        return result, "checking" in stages

    refused, has_run = ask()
    assert (refused.causes, has_run, ask()) == (("dtype_rejected",), True, (refused, False))
    (package / "__init__.py").write_text("")
    assert ask() == (refused, True)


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
