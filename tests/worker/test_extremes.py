"""Models of faults from public reports, reads outside an operand, and crashes at one extreme."""

from pathlib import Path

import pytest

from fp8matrix.core.results.result import Depth
from fp8matrix.worker.processes import admission, pool, process
from fp8matrix.worker.processes.process import Child
from fp8matrix.worker.run import queues
from tests.worker.helpers import cells, write

MISSED = Path(__file__).with_name("missed")


@pytest.mark.parametrize(
    "folder",
    [
        pytest.param(folder, id=folder.name, marks=[pytest.mark.gpu] * (folder / "k.cu").exists())
        for folder in sorted(MISSED.iterdir())
    ],
)
def test_each_model_of_a_report_is_caught_and_its_twin_passes(folder, machine):
    arch = machine.gpus[0].arch if (folder / "k.cu").exists() else "cpu"
    results = cells(folder, machine, archs=(arch,))
    for line in (folder / "EXPECT").read_text().splitlines():
        op, verdict, *causes = line.partition(" (")[0].split()
        result = results[op, arch]
        assert result.verdict == verdict, result.message
        assert not causes or list(result.causes) == causes


def test_a_crash_with_no_rows_does_not_hide_that_the_rest_pass(machine):
    result = cells(MISSED / "no_rows", machine)["scaled.quantize.block128_dynamic.bf16.e4m3fn", "cpu"]
    assert result.case == "size/empty/0x256"
    assert "It crashes only with no rows; the other" in result.message


READERS = """
    import ctypes

    import numpy as np

    def equal(x, y, read):
        if y.size and y.flags.c_contiguous:
            start, end = y.ctypes.data, y.ctypes.data + y.size
            ctypes.string_at(eval(read), 1)
        return x.astype(np.float32) == y.astype(np.float32)
"""


def reader(tmp_path, machine, read, requires=""):
    manifest = f"""
        name = "reader"
        [[function]]
        ops = ["compare.eq.e5m2"]
        call = "ops.py:equal"
        kwargs = {{ read = "{read}" }}
        {requires}
    """
    return cells(write(tmp_path, {"fp8matrix.toml": manifest, "ops.py": READERS}), machine)[
        "compare.eq.e5m2", "cpu"
    ]


@pytest.mark.parametrize(("read", "place"), [("end", "past the end"), ("start - 1", "before the start")])
def test_a_read_of_one_byte_outside_names_its_operand_and_its_case(tmp_path, machine, read, place):
    result = reader(tmp_path, machine, read)
    assert (result.verdict, result.causes) == ("wrong", ("out_of_bounds",))
    assert f"It reads {place} of `y` in case `" in result.message
    assert "Otherwise the other" in result.message


def test_the_rest_of_an_aligned_vector_may_be_read(tmp_path, machine):
    assert reader(tmp_path, machine, "end - 1 | 63", "requires = { alignment = 64 }").verdict == "pass"


def test_a_crash_at_an_alignment_that_it_claims_to_take_is_a_crash(tmp_path, machine):
    result = reader(
        tmp_path, machine, "start if start % 32 == 0 else 1 // 0", "requires = { alignment = 16 }"
    )
    assert (result.verdict, result.case.startswith("edge/after/")) == ("crashed", True)


GREEDY = {
    "fp8matrix.toml": """
        name = "greedy"
        [[function]]
        ops = ["copy.fill.*"]
        call = "ops.py:fill"
        out = true
    """,
    "ops.py": """
        import os

        def fill(value, out):
            if out.size > 2**31:
                if out.dtype.name == "float8_e4m3fnuz":
                    os.abort()
                raise ValueError("It takes at most 2^31 elements.")
            out[...] = value
    """,
}


class Lending(admission.Admission):
    def __init__(self, *given):
        super().__init__(*given)
        self.borrows, self.children = True, 1
        self.room = self._left = 12 * admission.GB

    def has_left(self, size):
        return size != self.room  # As if another child held some.


def test_cells_that_wait_for_memory_share_a_loan_and_outlive_a_crash(tmp_path, machine, monkeypatch):
    loans, hold = [], Child.hold
    monkeypatch.setattr(pool, "Admission", Lending)
    monkeypatch.setattr(pool, "HOST_FULL_CELL_S", pool.RUN_S / 2)
    monkeypatch.setattr(Child, "hold", lambda child, size: (loans.append(size), hold(child, size)))
    results = cells(write(tmp_path, GREEDY), machine, depth=Depth.FULL, ops=("*fnuz", "*.e5m2"))
    assert {op: result.verdict for (op, _), result in results.items()} == {
        "copy.fill.e5m2": "pass",
        "copy.fill.e4m3fnuz": "crashed",
        "copy.fill.e5m2fnuz": "pass",
    }
    assert "It crashes only past 2^31 elements" in results["copy.fill.e4m3fnuz", "cpu"].message
    assert sum(size > 0 for size in loans) == 1


def test_the_time_to_fill_borrowed_memory_is_no_hang(tmp_path, machine, monkeypatch):
    slow_memory = """
        import time
        from fp8matrix.worker.child.host_memory import HostMemory

        quick = HostMemory.fill
        HostMemory.fill = lambda own, parts: time.sleep(4) if parts[0].size > 2**31 else quick(own, parts)
    """
    monkeypatch.setattr(pool, "Admission", Lending)
    for module in (process, queues):
        monkeypatch.setattr(module, "LONG_CASE_FACTOR", 100)
    folder = write(tmp_path, GREEDY | {"ops.py": GREEDY["ops.py"] + slow_memory})
    (result,) = cells(folder, machine, depth=Depth.FULL, ops=("*.e5m2",), timeout_s=3).values()
    assert result.verdict == "pass"
    assert "at most 2^31 elements" in result.skipped[-1].reason
