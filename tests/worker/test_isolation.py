"""Jobs in a process tree of their own: results, errors, stopping, limits and caches."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from fp8matrix.core.bundle import pack
from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.core.results.result import Depth, Evidence, Verdict
from fp8matrix.core.results.runs import Request
from fp8matrix.worker.machine import Gpu
from fp8matrix.worker.run.runner import run
from fp8matrix.worker.sandbox import Limits, StoppedError, folders, inside, run_isolated
from fp8matrix.worker.sandbox.order import Order, Place
from tests.worker.helpers import DRIFT, edit, write
from tests.worker.kernel_sets import PRELUDE, kernel, table, top
from tests.worker.test_isolation_walls import COPY, needs_landlock, python_set, run_set

pytestmark = needs_landlock


def same_as_direct(folder, machine, boundary=None, **options):
    bundle = pack(folder / "fp8matrix.toml", boundary or folder)
    device = machine.gpus[0].index if machine.gpus else None
    report = run_isolated(Request("project", **options), device, threading.Event(), bundle)
    direct = run(Request(str(folder), **options), replace(machine, gpus=machine.gpus[:1]))
    results = tuple(replace(result, target="project") for result in direct.results)
    assert report == replace(direct, target="project", version=bundle.version, results=results)
    return report


def test_drift_as_a_bundle_equals_drift_run_directly(machine):
    report = same_as_direct(DRIFT, machine, archs=("sm_86",), depth=Depth.QUICK)
    assert {"name_mismatch", "arch_guard"} <= {cause for result in report.results for cause in result.causes}


def test_links_and_pasted_names_build_as_they_do_in_the_folder(tmp_path, machine):
    source = """
        #include "inc/../prelude.h"
        #include "again.h"
        #include "../lib/prelude.h"
        #define TEXT(x) #x
        #define HEADER(x) TEXT(x.h)
        #include HEADER(body)
    """
    files = {"set/k.cu": source, "set/body.h": "COPY(copy)", "set/prelude.h": "#error the wrong one"}
    write(tmp_path, files | {"set/fp8matrix.toml": top() + COPY, "lib/prelude.h": PRELUDE, "lib/inc/x": ""})
    (tmp_path / "set/inc").symlink_to("../lib/inc")
    (tmp_path / "set/again.h").symlink_to("../lib/prelude.h")
    (result,) = same_as_direct(tmp_path / "set", machine, tmp_path).results
    assert result.verdict is not Verdict.UNREACHABLE


def test_a_bundled_target_runs_by_name_and_a_path_does_not():
    request = Request("numpy", ops=("cast.f32.e5m2",))
    (result,) = run_isolated(request, None, threading.Event()).results
    assert (result.target, result.verdict) == ("numpy", Verdict.PASS)
    with pytest.raises(UsageError, match="unknown bundled target"):
        run_isolated(Request(str(DRIFT)), None, threading.Event())


def test_runs_of_one_bundle_at_once_give_equal_records_with_no_temporary_path(tmp_path, data_dir):
    body = "import tempfile; raise RuntimeError(f'{__file__} in {tempfile.gettempdir()}')"
    folder = python_set(tmp_path, body)
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(run_set, [folder] * 2)
    assert first == second
    assert "ops.py in <temporary>" in first.message
    assert str(data_dir) not in repr(first)
    assert not list(folders.jobs_dir().iterdir())


def test_a_file_that_the_bundle_lacks_is_no_fault_of_the_kernel(tmp_path):
    result = run_set(
        write(python_set(tmp_path, "open('table.bin')"), {"table.bin": "", ".gitignore": "*.bin"})
    )
    assert (result.verdict, result.causes) == (Verdict.ERROR, ())
    assert "table.bin" in result.message


SLOW = '[tokens]\ne5m2 = { file = "host", pattern = "(a+)+$" }\n'


@pytest.mark.parametrize(
    ("manifest", "why"),
    [
        (top() + SLOW + COPY, r"^fp8matrix.toml: `tokens.e5m2`: it takes too long"),
        (top() + kernel("copy." + "{a,b}" * 60, "copy"), r"^fp8matrix.toml: `kernel\[1\].ops`"),
        (top() + SLOW.replace("a+", "b") + COPY, "matches nothing in `host`"),
    ],
    ids=["hangs", "explodes", "matches nothing"],
)
def test_a_bad_pattern_is_a_usage_error(tmp_path, manifest, why):
    write(tmp_path, {"fp8matrix.toml": manifest, "k.cu": "", "host": "a" * 99 + "!"})
    with pytest.raises(UsageError, match=why):
        run_set(tmp_path, limits=Limits(load_s=0.5))


def test_a_gpu_that_has_gone_is_no_fault_of_the_bundle(tmp_path, monkeypatch):
    left = Gpu(0, "T4", "sm_75", "GPU-0", "580", 1 << 30)
    monkeypatch.setattr("fp8matrix.worker.machine._find_gpus", lambda: (left,))
    with pytest.raises(MachineError, match="there is no GPU 1"):
        inside._work(Order(Request("builtin"), device=1), Place(tmp_path))


def test_a_project_s_name_cannot_be_a_path():
    with pytest.raises(UsageError, match="cannot name a project"):
        run_isolated(Request("../x"), None, threading.Event(), pack(DRIFT / "fp8matrix.toml", DRIFT))


HOLD = "; time.sleep(15)"


@pytest.mark.parametrize(
    ("body", "limit", "why"),
    [
        ("time.sleep(15)", {"time_s": 2}, "limit of 2 s"),
        ("held = b'x' * (600 << 20)" + HOLD, {"memory_bytes": 500 << 20}, "500 MiB of memory"),
        (
            "[os.fork() or os._exit(time.sleep(15) or 0) for _ in range(40)]" + HOLD,
            {"processes": 20},
            "20 processes",
        ),
        (
            "[threading.Thread(target=time.sleep, args=[15]).start() for _ in range(300)]" + HOLD,
            {"threads": 250},
            "250 threads",
        ),
        (
            "open(os.environ['HOME'] + '/big', 'wb').write(bytes(9 << 20))" + HOLD,
            {"disk_bytes": 8 << 20},
            "disk",
        ),
        ("os.write(os.memfd_create('x'), bytes(9 << 20))" + HOLD, {"disk_bytes": 8 << 20}, "8 MiB of disk"),
        ("raise RuntimeError('x' * 5_999)", {"output_bytes": 5_000}, "5,000 bytes of output"),
    ],
    ids=["time", "memory", "processes", "threads", "disk", "nameless file", "output"],
)
def test_each_limit_ends_the_job(tmp_path, body, limit, why):
    with pytest.raises(MachineError, match=why):
        run_set(python_set(tmp_path, body), limits=Limits(**limit))


def test_reserving_addresses_is_not_using_memory(tmp_path):
    folder = python_set(tmp_path, "import mmap; held = mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, 0)")
    assert run_set(folder, limits=Limits(memory_bytes=500 << 20)).verdict is Verdict.PASS


def test_memory_that_forks_share_is_counted_once(tmp_path):
    body = "held = b'x' * (200 << 20); [os.fork() or time.sleep(600) for _ in range(4)]; time.sleep(3)"
    limits = Limits(memory_bytes=600 << 20)
    assert run_set(python_set(tmp_path, body), limits=limits).verdict is Verdict.PASS


def test_a_death_is_the_machine_s_error(tmp_path):
    parent = "parent = lambda pid: int(open(f'/proc/{pid}/stat').read().split()[3])"
    body = f"{parent}; os.kill(parent(parent(os.getppid())), 9)" + HOLD  # Above its child and spawner.
    with pytest.raises(MachineError, match="was killed"):
        run_set(python_set(tmp_path, body))


# An orphan in a session of its own, which tells that it is there.
DAEMON = """
    if not os.fork():
        os.setsid()
        if not os.fork():
            open(os.environ['HOME'] + '/started', 'w').close()
            time.sleep(600)
        os._exit(0)
    time.sleep(600)
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def tree_with_daemon(parent):
    until(lambda: list(folders.jobs_dir().glob("*/scratch/started")))
    tree = psutil.Process(parent).children(recursive=True)
    assert len(tree) >= 5
    return tree


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.own_spawners
@pytest.mark.parametrize("confined", [True, False])
def test_stopping_ends_the_whole_tree(tmp_path, confined):
    stop = threading.Event()
    with ThreadPoolExecutor() as threads:
        job = threads.submit(run_set, python_set(tmp_path, DAEMON), stop=stop, confined=confined)
        try:
            tree = [each for each in tree_with_daemon(os.getpid()) if is_of_a_job(each)]
        finally:
            stop.set()
        with pytest.raises(StoppedError):
            job.result()
    assert tree
    assert all(map(is_gone, tree))


def is_of_a_job(process):
    return not is_gone(process) and process.cwd().startswith(str(folders.jobs_dir()))


def test_the_tree_dies_with_the_worker_and_the_next_job_clears_up(tmp_path):
    script = (
        "import sys, pathlib, tests.worker.test_isolation_walls as t; t.run_set(pathlib.Path(sys.argv[1]))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, python_set(tmp_path, DAEMON)], cwd=DRIFT.parents[1]
    ) as worker:
        try:
            tree = tree_with_daemon(worker.pid)
        finally:
            worker.send_signal(signal.SIGKILL)
    until(lambda: all(map(is_gone, tree)))
    assert list(folders.jobs_dir().iterdir())
    run_set(python_set(tmp_path, "pass"))
    assert not list(folders.jobs_dir().iterdir())


def builds(project):
    return {path: path.stat().st_mtime_ns for path in (folders.caches_dir() / project).rglob("build.json")}


def test_a_project_s_unchanged_modules_come_from_its_own_cache(tmp_path):
    manifest = (
        top()
        + kernel("copy.contiguous.e5m2", "copy", module="a")
        + table("[[resolve]]", module="b", symbols=["b"])
    )
    write(tmp_path, {"fp8matrix.toml": manifest, "a.cu": PRELUDE + "COPY(copy)", "b.cu": PRELUDE + "COPY(b)"})
    run_set(tmp_path, project="cached")
    before = builds("cached")
    edit(tmp_path / "b.cu", "COPY(b)", "COPY(b) ")
    run_set(tmp_path, project="cached")
    assert before.items() < builds("cached").items()
    assert (len(before), len(builds("cached"))) == (2, 3)
    run_set(tmp_path, project="other")
    assert len(builds("other")) == 2


def test_python_reaches_no_cache_that_outlives_it(tmp_path):
    with folders.project_cache("poisoned") as cache:
        body = f"""
            open(os.environ['TRITON_CACHE_DIR'].partition('/cache/')[0] + '/own', 'w')
            open('{cache}/shared', 'w')
        """
        result = run_set(python_set(tmp_path, body), project="poisoned")
    assert "Permission denied" in result.message
    assert "'/own'" not in result.error  # The line that failed is quoted.
    assert not list(cache.iterdir())


def test_caches_are_trimmed_oldest_first_but_never_while_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("FP8MATRIX_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(folders, "MOST_PROJECT_CACHE_BYTES", 3 << 19)
    monkeypatch.setattr(folders, "MOST_CACHE_BYTES", 5 << 19)

    def use(name, size, when):
        with folders.project_cache(name) as cache:
            (cache / "entry").write_bytes(os.urandom(size))
        if (note := cache.with_name("size")).exists():
            os.utime(note, (when, when))
        return {path.name for path in folders.caches_dir().iterdir()}

    assert use("huge", 2 << 20, 1) == set()
    use("a", 1 << 20, 2)
    use("b", 1 << 20, 3)
    assert use("c", 1 << 20, 4) == {"b", "c"}
    with folders.project_cache("b"):
        assert use("d", 1 << 20, 5) == {"b", "c", "d"}


TRITON = """
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def convert(x, out, n, BLOCK: tl.constexpr):
        at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + at, mask=at < n).to(tl.float32), mask=at < n)

    def f(x):
        x = x.contiguous()
        out = torch.empty(x.shape, dtype=torch.float32, device=x.device)
        if x.numel():
            convert[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), BLOCK=1024)
        return out
"""
CUPY = """
    import cupy

    widen = cupy.ElementwiseKernel("uint8 x", "uint16 out", "out = x << 8", "widen")

    def f(x):
        return widen(x).view(cupy.float16).astype(cupy.float32)
"""


def gpu_function(folder, source, arrays):
    entry = table("[[function]]", ops=["cast.e5m2.f32"], call="ops.py:f", arrays=arrays)
    return write(folder, {"fp8matrix.toml": table("", name="planted") + entry, "ops.py": source})


def test_triton_compiles_in_a_bundle(tmp_path, machine):
    pytest.importorskip("triton")
    (result,) = same_as_direct(gpu_function(tmp_path, TRITON, "torch"), machine, archs=("sm_120",)).results
    assert result.verdict in (Verdict.REACHABLE, Verdict.PASS)


@pytest.mark.gpu
def test_drift_runs_on_the_gpu_as_it_does_directly(machine):
    report = same_as_direct(DRIFT, machine, archs=("sm_75", machine.gpus[0].arch))
    ran = {(result.evidence, result.verdict) for result in report.results}
    assert {(Evidence.NATIVE, Verdict.PASS), (Evidence.NATIVE, Verdict.WRONG)} <= ran


@pytest.mark.gpu
@pytest.mark.parametrize(("source", "arrays"), [(CUPY, "cupy"), (TRITON, "torch")], ids=["cupy", "triton"])
def test_a_python_kernel_runs_on_the_gpu_in_a_bundle(tmp_path, machine, source, arrays):
    folder = gpu_function(tmp_path, source, arrays)
    (result,) = same_as_direct(folder, machine, archs=(machine.gpus[0].arch,), depth=Depth.QUICK).results
    assert (result.evidence, result.verdict) == (Evidence.NATIVE, Verdict.PASS), result
