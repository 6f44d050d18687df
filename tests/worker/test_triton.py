"""Triton as libraries use it: autotuned, behind other modules, and beside work that is not its own."""

import subprocess
import sys
from dataclasses import replace
from itertools import product

import pytest

from fp8matrix.core.results.result import Cause, Configuration, Evidence, Result, Verdict
from fp8matrix.core.results.runs import Request
from fp8matrix.suites.storage.packing import Case
from fp8matrix.worker.child.eager_work import EagerWork
from fp8matrix.worker.child.triton_cases import BigCases
from fp8matrix.worker.run.configurations import further, merged
from fp8matrix.worker.run.runner import run
from tests.worker.helpers import write

torch = pytest.importorskip("torch")
next_power_of_2 = pytest.importorskip("triton").next_power_of_2

KERNELS = """
    import torch, triton, triton.language as tl
    from triton import Config

    def tuned(*blocks, **more):
        return triton.autotune([Config({"BLOCK": block}) for block in blocks], key=[], **more)

    @triton.jit
    def plain(x, out, n, BLOCK: tl.constexpr, FLAW: tl.constexpr):
        tl.static_assert(BLOCK != 32)
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        value = tl.load(x + i, i < n)
        if BLOCK == 512 and FLAW == "doubles":
            value = value * 2
        if BLOCK == 512 and FLAW == "strays":
            out += 1 << 40
        if BLOCK == 512 and FLAW == "broken":
            value = tl.reshape(value, (2, 2))
        tl.store(out + i, value.to(out.dtype.element_ty), i < n)

    zeroed = tuned(32, 64, 128, reset_to_zero=["out"])(plain)
    first = triton.heuristics({"FLAW": lambda arguments: ""})(zeroed)
    pruned = {"early_config_prune": lambda configs, arguments, **_: configs[1:]}

    @tuned(16, 256, 512, 1024, prune_configs_by=pruned, restore_value=["out"])
    @triton.jit
    def second(x, out, n, BLOCK: tl.constexpr, FLAW: tl.constexpr):
        plain(x, out, n, BLOCK, FLAW)

    def launch(kernel, x, dtype, **more):
        out = torch.empty(x.shape, dtype=dtype, device=x.device)
        kernel[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, out, x.numel(), **more)
        return out

    def two_steps(x, flaw=""):
        return launch(second, launch(first, x, torch.float16), torch.float32, FLAW=flaw)

    def untuned(x):
        return launch(plain, x, torch.float32, BLOCK=64, FLAW="")

    def decoy(x):
        untuned(x)
        return x.to(torch.float32)

    @torch.library.triton_op("own::wrapped", mutates_args=())
    def wrapped(x: torch.Tensor) -> torch.Tensor:
        return launch(torch.library.wrap_triton(plain), x, torch.float32, BLOCK=64, FLAW="")

    @torch.library.custom_op("own::opaque", mutates_args=())
    def opaque(x: torch.Tensor) -> torch.Tensor:
        return untuned(x)

    @triton.autotune([Config({"TABLE": size}, num_warps=32) for size in (2048, 32768)], key=[])
    @triton.jit
    def look_up(x, out, TABLE: tl.constexpr):
        table, i = tl.load(out + tl.arange(0, TABLE)), tl.arange(0, 64)
        tl.store(out + i, tl.gather(table, tl.load(x + i).to(tl.float32).to(tl.int32), 0))

    def greedy(x):
        look_up[(1,)](x, out := torch.empty(x.shape, dtype=torch.float32, device=x.device))
        return out
"""
# Nothing in this file's source leads to Triton.
HIDDEN = """
    import torch
    import shelf

    def on_any_device(x):
        return shelf.find("untuned")(x)

    def on_a_gpu(x):
        assert x.is_cuda
        shelf.find("opaque")
        return torch.ops.own.opaque(x)

    def eager(x):
        return x.to(torch.float32)
"""
SHELF = """
    import importlib

    def find(name):
        return getattr(importlib.import_module("ker" + "nels"), name)
"""


def report_of(folder, machine, entries, archs=("sm_75",)):
    manifest = 'name = "mine"\narchs = ["sm_75"]\n' + "".join(
        f'[[function]]\nops = ["cast.e5m2.f32"]\nvariant = "{variant}"\ncall = "{call}"\narrays = "torch"\n'
        'requires = { contiguous = true }\ncases = { only = ["values*"], reason = "to be quick" }\n'
        + "".join(more)
        + "\n"
        for variant, (call, *more) in entries.items()
    )
    files = {"fp8matrix.toml": manifest, "kernels.py": KERNELS, "hidden.py": HIDDEN, "shelf.py": SHELF}
    return run(Request(str(write(folder, files)), archs=archs, large=False), machine)


def outcome(result):
    return " ".join((result.verdict, *result.causes))


def flawed(*flaws):
    return {flaw or "right": ("kernels.py:two_steps", f'kwargs = {{ flaw = "{flaw}" }}') for flaw in flaws}


def states(result):
    return {
        (each.kernel, int(each.options.split(",")[0].partition("=")[2])): each.verdict or each.skipped
        for each in result.configurations
    }


@pytest.fixture(scope="module")
def built(tmp_path_factory, machine):
    entries = flawed("", "broken") | {
        "greedy": ("kernels.py:greedy",),
        "decoy": ("kernels.py:decoy",),
        "wrapped": ("kernels.py:wrapped",),
        "hidden": ("hidden.py:on_a_gpu",),
        "eager": ("hidden.py:eager",),
    }
    report = report_of(tmp_path_factory.mktemp("built"), replace(machine, gpus=()), entries)
    reasons = {row.partition("@")[2]: each.reason for each in report.untested for row in each.ops}
    return {each.variant: each for each in report.results} | reasons


def test_each_configuration_of_each_kernel_is_compiled(built):
    assert outcome(built["right"]) == "reachable"
    assert states(built["right"]) == {
        ("plain", 32): "a `static_assert` rules it out",
        ("plain", 64): "reachable",
        ("plain", 128): "reachable",
        ("second", 16): "it is pruned in every case",
        **{("second", block): "reachable" for block in (256, 512, 1024)},
    }


def test_a_fault_names_its_configuration_and_the_reproducer_pins_it(built):
    result = built["broken"]
    assert outcome(result) == "unreachable compile_error" and result.is_fault
    assert "That is in `second` with BLOCK=512, num_warps=4" in result.message
    assert "It fails in 1 of 5 configurations." in result.message
    assert [key for key, state in states(result).items() if state == "unreachable"] == [("second", 512)]
    assert "PINNED = [\n    ('second', 'BLOCK=512, num_warps=4" in result.reproducer


def test_a_configuration_that_does_not_fit_the_architecture_is_no_fault(built):
    assert outcome(built["greedy"]) == "reachable"
    assert states(built["greedy"])["look_up", 32768] == "it needs more shared memory than the limit of 65,536"


def test_triton_is_found_by_what_a_call_launches(built):
    assert [(outcome(built[name]), built[name].evidence) for name in ("wrapped", "hidden")] == 2 * [
        ("reachable", "compiled")
    ]
    assert "only on a GPU of sm_75" in built["eager"]


def test_a_launch_does_not_vouch_for_a_conversion_that_torch_did(built):
    assert built["decoy"] == "It fell back to torch's _to_copy, which cannot be made to run as sm_75."


def test_a_function_that_launches_on_the_host_is_not_accused_there(tmp_path, machine):
    entries = {"hidden": ("hidden.py:on_any_device",)}
    report = report_of(tmp_path, replace(machine, gpus=()), entries, archs=("cpu",))
    assert not report.results and 'compiler = "triton"' in report.untested[0].reason


def test_eager_work_is_told_from_moving_data_also_inside_a_custom_op():
    @torch.library.custom_op("watched::narrow", mutates_args=("out",))
    def narrow(x: torch.Tensor, out: torch.Tensor) -> None:
        out.copy_(x)

    x, eager = torch.full((4, 4), 3.0), EagerWork()
    with eager.watching(extensions=True):
        out = torch.zeros(4, 4, dtype=torch.float8_e5m2)
        out.T.contiguous().view(torch.uint8)[1:].clone(), x.abs().amax(1).half()
        assert not eager.found
        narrow(x, out), x @ x
    assert eager.found == {"torch's copy_", "torch's mm"} and out.float().equal(x)


def test_a_kernel_that_compiles_for_each_size_is_given_a_few_big_cases_of_each_kind():
    def taken(constant, is_further=False):
        big, ids = BigCases(), []
        big.is_further = is_further
        for name, size in product(("shape", "size/k", "full/k"), (48, 80, 144, 400)):
            if not big.refusal(case := Case(f"{name}/{size}", {}, {})):
                big.launched(case.id, "gemm", {"K": constant(size + len(ids))})
                ids.append(name)
        return [ids.count(name) for name in ("shape", "size/k", "full/k")]

    assert [taken(int), taken(int, is_further=True)] == [[4, 2, 1], [4, 0, 0]]
    assert [taken(next_power_of_2), taken(next_power_of_2, is_further=True)] == [[4, 4, 4], [4, 4, 0]]


A, B, C, D = (Configuration(*each.split()) for each in ("one a", "one b", "two c", "two d"))


def ran(verdict, *used, **more):
    listing = tuple(replace(each, verdict=verdict if each in used else None) for each in (A, B, C, D))
    causes = () if verdict is Verdict.PASS else (Cause.VALUE,)
    return Result("t", "op", "sm_90", Evidence.NATIVE, verdict, causes, configurations=listing, **more)


def test_a_fault_of_one_kernel_is_not_laid_to_the_configurations_of_another():
    first = ran(Verdict.WRONG, A, C, message="It is off.")
    assert further(first) == [B, D]
    result = merged(first, {B: ran(Verdict.WRONG, B, C), D: ran(Verdict.PASS, A, D)})
    assert result.message == "It is off. That is in `two` with c. It fails in 1 of 3 configurations."
    assert [each.verdict for each in result.configurations] == ["wrong", "pass", None, "pass"]


def test_a_crash_is_laid_to_the_configuration_that_was_asked_for():
    died = replace(ran(Verdict.CRASHED), configurations=(D,))
    result = merged(ran(Verdict.PASS, A, C), {B: ran(Verdict.PASS, B, C), D: died})
    assert result.verdict == "crashed" and result.configurations[0] == replace(D, verdict=Verdict.CRASHED)


def test_a_pass_needs_every_configuration_and_claims_only_the_dialect_that_they_share():
    first = ran(Verdict.PASS, A, C, dialect={"overflow": "nan", "nan": "keep"})
    other = ran(Verdict.PASS, B, C, dialect={"overflow": "saturate"})
    assert merged(first, {B: other}).dialect == {"nan": "keep"}
    assert merged(first, {B: other, D: first.as_error("No memory.")}).verdict == "error"
    assert merged(first, {D: "It fell back."}) == "In `two` with d: It fell back."


@pytest.mark.gpu
def test_on_a_gpu_only_the_faulty_configuration_is_accused(tmp_path, machine):
    entries = flawed("", "doubles", "strays") | {
        name: (f"{file}.py:{name}",)
        for file, names in (("kernels", ("decoy", "wrapped")), ("hidden", ("on_any_device", "on_a_gpu")))
        for name in names
    }
    report = report_of(tmp_path, machine, entries, archs=("sm_75", machine.gpus[0].arch))
    for arch in ("sm_75", machine.gpus[0].arch):
        found = {each.variant: each for each in report.results if each.arch == arch}
        assert {name: each.verdict for name, each in found.items() if name != "decoy"} == {
            **dict.fromkeys(("right", "wrapped", "on_any_device", "on_a_gpu"), "pass"),
            "doubles": "wrong",
            "strays": "crashed",
        }
        assert ("decoy" in found) == (found["right"].evidence == "native")
        for result in found["doubles"], found["strays"]:
            assert [key for key, state in states(result).items() if state == result.verdict] == [
                ("second", 512)
            ]
    (script := tmp_path / "again.py").write_text(found["doubles"].reproducer)
    assert "right is" in subprocess.run([sys.executable, script], capture_output=True, text=True).stderr
