"""Children are forks of one process for each stack, and that must not let one cell change another."""

import os
import time

import psutil
import pytest

from fp8matrix.core.results.runs import Request
from fp8matrix.worker.processes import process
from fp8matrix.worker.run.runner import run_all
from tests.worker.helpers import cells, write
from tests.worker.test_functions import COPY, ONCE, functions, one

pytestmark = pytest.mark.own_spawners

SPAWNER = "psutil.Process().parent().parent()"


@pytest.fixture
def with_ml_dtypes_as(tmp_path, monkeypatch):
    """NumPy's stack imports it before any fork."""

    def install(source):
        monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "site", {"ml_dtypes.py": source})))

    return install


def test_targets_share_their_imports_and_nothing_that_they_change(tmp_path, machine):
    source = f"""
        import os, pathlib, numpy, psutil
        pathlib.Path("spawner").write_text(str({SPAWNER}.pid))
        assert not hasattr(numpy, "touched") and "TOUCHED" not in os.environ
        numpy.touched = os.environ["TOUCHED"] = "yes"
        def f(x): return x.copy()
    """
    folders = [functions(tmp_path / name, source, {COPY: "f"}) for name in "abcde"]
    for folder in folders:
        manifest = folder / "fp8matrix.toml"
        manifest.write_text(manifest.read_text().replace("sample", folder.name))
    reports = run_all([Request(str(folder)) for folder in folders], machine)
    assert [report.results[0].verdict for report in reports] == ["pass"] * len(folders)
    assert len({(folder / "spawner").read_text() for folder in folders}) == 1


def test_a_spawner_that_is_killed_is_started_again(tmp_path, machine):
    hang = f"import psutil; {SPAWNER}.kill(); time.sleep(600)"
    assert one(tmp_path, machine, ONCE.format(hang), timeout_s=1.5).verdict == "pass"


def test_an_import_that_takes_the_spawner_down_is_the_machines_error(tmp_path, machine, with_ml_dtypes_as):
    with_ml_dtypes_as("import os; print('libfoo is broken', flush=True); os.abort()")
    result = one(tmp_path, machine, "def f(x): return x.copy()")
    assert (result.verdict, result.error) == ("error", "libfoo is broken")


def test_spawners_that_died_hold_no_files(machine, with_ml_dtypes_as):
    with_ml_dtypes_as("import os; os.abort()")
    held = []
    request = Request("numpy", ops=("cast.*.e5m2",))
    run_all([request], machine, lambda progress: held.append(psutil.Process().num_fds()))
    assert len(held) > 12
    assert max(held) - held[0] < 12


def test_an_import_that_hangs_is_given_up_and_ended(tmp_path, machine, with_ml_dtypes_as, monkeypatch):
    with_ml_dtypes_as("import time; time.sleep(600)")
    monkeypatch.setattr(process, "START_TIMEOUT_S", 1)
    result = one(tmp_path, machine, "def f(x): return x.copy()")
    assert (result.verdict, result.message) == ("error", "The checking process did not start within 1 s.")
    assert not psutil.Process().children()


def test_code_that_stops_its_own_processes_leaves_none_behind(tmp_path, machine, monkeypatch):
    monkeypatch.setattr(process, "STOP_TIMEOUT_S", 0.2)
    stop = "flag.write_text(f'{os.getpid()} {os.getppid()}'); os.killpg(0, signal.SIGSTOP)"
    assert one(tmp_path, machine, ONCE.format(stop), timeout_s=1.5).verdict == "pass"

    def is_left(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(is_left, (tmp_path / "happened").read_text().split())):
        assert time.monotonic() < deadline
        time.sleep(0.05)


# Records how each spawner starts, and may start CUDA as Inductor is imported, as some release of torch could.
WATCHER = """
    import ctypes, pathlib, sys
    here = pathlib.Path(__file__).parent
    with (here / "starts").open("a") as starts:
        starts.write(f"{sys.orig_argv[-1]}\\n" * ("fp8matrix.worker.child" in sys.orig_argv))

    def hook(event, arguments):
        if event == "import" and arguments[0] == "torch._inductor.graph" and (here / "eager").exists():
            ctypes.CDLL("libcuda.so.1").cuInit(0)

    sys.addaudithook(hook)
"""


@pytest.mark.gpu
@pytest.mark.parametrize("starts_cuda", [False, True])
def test_a_warm_up_is_left_out_only_if_it_starts_cuda(tmp_path, machine, monkeypatch, starts_cuda):
    pytest.importorskip("torch")
    site = write(tmp_path, {"sitecustomize.py": WATCHER} | ({"eager": ""} if starts_cuda else {}))
    monkeypatch.setenv("PYTHONPATH", f"{site}{os.pathsep}{os.environ.get('PYTHONPATH', '')}")
    results = cells("torch-compile", machine, archs=(machine.gpus[0].arch,), ops=(COPY,), large=False)
    assert [result.verdict for result in results.values()] == ["pass"]
    assert (site / "starts").read_text().split() == ["--gpu", *["--no-warm-up"] * starts_cuda]
