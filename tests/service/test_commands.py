"""`up`, `serve` and `worker` as real processes on loopback."""

import os
import re
import signal
from contextlib import suppress

import httpx
import psutil
import pytest

from fp8matrix.core.results.archs import in_order
from fp8matrix.core.results.forwarding import evidence_on, loads_ptx
from fp8matrix.core.results.result import Evidence
from fp8matrix.service.common.schemas import Scope
from fp8matrix.service.queue import runs, tokens
from fp8matrix.service.web.listener import LOOPBACK, listen
from fp8matrix.worker.machine import discover
from fp8matrix.worker.targets.load import bundled, load_target
from fp8matrix.worker.targets.selection import default_archs, evidence_for
from tests.service.lab import OP, Lab, eventually
from tests.service.processes import on_sqlite
from tests.worker.helpers import write
from tests.worker.test_plugin import EXAMPLE


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            living += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return living


def all_jobs(database):
    return [job for run in runs.latest(database, None, 50).runs for job in run.jobs]


@on_sqlite  # test_compose.py does this on PostgreSQL.
def test_a_worker_runs_what_is_submitted_and_the_matrix_serves_it(database, start, tmp_path):
    service = start("serve", "--port", "0")
    lab = Lab(database, service.url())
    (tmp_path / "token").write_text(tokens.create(database, "box", [Scope.WORKER]) + "\n")
    worker = start("worker", "--server", lab.url, "--token-file", str(tmp_path / "token"), "--name", "box")
    worker.prints("Worker box joined")
    with lab.http:
        submitted = [
            lab.submit(target="numpy", archs=[], ops=["cast.f32.F8E4M3"]),
            lab.submit(target="builtin", archs=["T4"], depth="quick"),
        ]
        eventually(lambda: all(lab.get(run)["finished_at"] for run in submitted), 300)
        evidence = discover().evidence_for("sm_75")
        assert [(cell["target"], cell["op"], cell["verdict"], cell["evidence"]) for cell in lab.cells()] == [
            ("builtin", OP, "reachable" if evidence is Evidence.COMPILED else "pass", evidence),
            ("numpy", OP, "pass", "native"),
        ]
        assert lab.get(lab.cells(target="numpy")[0]["url"])["result"]["checked"] > 0
    assert (service.stop(), worker.stop()) == (0, 0)
    assert "Traceback" not in service.output + worker.output


@on_sqlite
def test_up_stops_cleanly_however_it_is_stopped_and_loses_no_job(database, start):
    for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        up = start("up", "--port", "0", "--targets", "numpy,builtin")
        assert httpx.get(f"{up.url()}/api/v1/matrix?target=builtin,numpy", trust_env=False).status_code == 200
        up.prints("joined")
        eventually(lambda: any(job.state == "running" for job in all_jobs(database)))
        family = eventually(lambda up=up: len(up.descendants()) > 1 and up.descendants())
        assert "fp8m_" not in str([family[0].cmdline(), family[0].environ()])
        if number == signal.SIGKILL:
            up.stop(number)
        else:
            assert up.stop(number) == 0
            assert {job.state for job in all_jobs(database)} <= {"queued", "done"}
            assert tokens.active(database) == []
        eventually(lambda family=family: not alive(family))
        assert "Traceback" not in up.output
    assert sorted(run.request.target for run in runs.latest(database, None, 50).runs) == ["builtin", "numpy"]
    assert [job.notes for job in all_jobs(database) if job.notes] == []


@on_sqlite
def test_up_queues_builtin_then_numpy_then_each_installed_framework(database, start, machine):
    up = start("up", "--port", "0")
    up.prints("joined")
    targets = [load_target(name) for name in bundled()]
    can_run = {
        target.name
        for target in targets
        if not target.missing
        and any(evidence_for(target, machine, arch) for arch in default_archs(target, machine))
    }
    first = [name for name in ("builtin", "numpy") if name in can_run]
    assert re.findall(r"Queued run \d+: (\S+)", up.output) == [*first, *sorted(can_run - {*first})]
    assert up.stop() == 0


@on_sqlite
def test_up_says_when_a_target_is_done_and_does_not_run_it_again(start, tmp_path, monkeypatch):
    # The example, as if installed. It has two ops, where a bundled target has hundreds.
    files = {
        "METADATA": "Name: tiny-fp8\nVersion: 1.0",
        "entry_points.txt": "[fp8matrix.targets]\ntiny-fp8 = tiny_fp8",
    }
    site = write(tmp_path / "site/tiny_fp8-1.0.dist-info", files).parent
    monkeypatch.setenv("PYTHONPATH", f"{site}{os.pathsep}{EXAMPLE}")
    up = start("up", "--port", "0", "--targets", "Tiny-FP8")
    link = up.prints(r"tiny-fp8 is done: (\S+)\n(?s:.*)The first runs are finished")[1]
    assert "cast" in httpx.get(link, trust_env=False).text and "builtin" not in up.output
    assert up.stop() == 0
    start("up", "--port", "0", "--targets", "tiny-fp8").prints("already has all that this machine can give")


@on_sqlite
def test_up_names_a_target_that_does_not_exist(start):
    refused = start("up", "--port", "0", "--targets", "bultin")
    assert refused.process.wait(60) == 2 and "Did you mean `builtin`?" in refused.output


@on_sqlite
def test_a_second_up_on_the_same_data_is_refused(start):
    start("up", "--port", "0", "--targets", "numpy").url()
    second = start("up", "--port", "0")
    assert second.process.wait(60) == 2
    assert "already running" in second.output


@pytest.mark.parametrize("command", ["up", "serve"])
@on_sqlite
def test_a_port_in_use_is_named(start, command):
    with listen(LOOPBACK, 0) as taken:
        port = taken.getsockname()[1]
        refused = start(command, "--port", str(port))
        assert refused.process.wait(60) == 2
    assert f"port {port} is in use" in refused.output


@on_sqlite
def test_a_worker_without_a_working_token_says_how_to_get_one(lab, start):
    for variables in ({}, {"FP8MATRIX_TOKEN": "fp8m_wrong"}):
        worker = start("worker", "--server", lab.url, **variables)
        assert worker.process.wait(60) == 2
        assert "fp8matrix token create" in worker.output


@pytest.mark.gpu
@on_sqlite
def test_up_serves_builtin_as_passing_on_every_architecture_that_the_gpu_can_run(start):
    own = [gpu.arch for gpu in discover().gpus]
    expected = {}
    for arch in in_order([*load_target("builtin").archs, *own]):
        evidence = max((evidence_on(gpu, arch) for gpu in own), key=lambda level: level.strength)
        if any(loads_ptx(gpu, arch) or loads_ptx(gpu, "sm_89") for gpu in own):  # So it has what FP8 needs.
            expected |= {(op, arch): ("pass", evidence) for op in load_target("builtin").kernels}

    up = start("up", "--port", "0")
    up.prints("builtin is done:", patience_s=1800)
    cells = httpx.get(f"{up.url()}/api/v1/matrix?target=builtin", trust_env=False).json()["cells"]
    served = {(cell["op"], cell["arch"]): (cell["verdict"], cell["evidence"]) for cell in cells}
    assert {place: served.get(place) for place in expected if served.get(place) != expected[place]} == {}
    assert up.stop(signal.SIGINT) == 0

    again = start("up", "--port", "0", "--targets", "builtin")
    again.prints("already has all that this machine can give")
