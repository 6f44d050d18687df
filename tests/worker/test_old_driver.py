"""A driver that is too old for CUDA 13, as a mock library plays it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fp8matrix.service.common.schemas import Scope
from fp8matrix.service.db.database import open_database
from fp8matrix.service.queue import tokens
from fp8matrix.service.web.listener import LOOPBACK, address, listen
from fp8matrix.service.web.server import serving
from tests.service.lab import Lab

WHY = "The NVIDIA driver is for CUDA 12.8, and fp8matrix needs CUDA 13"


@pytest.fixture
def python(tmp_path):
    """Runs Python beside a driver of this version, whose `cuInit` gives this status."""

    def call(*arguments, version=12080, init=0, **variables):
        source, library = Path(__file__).with_name("mock_driver.c"), tmp_path / "libcuda.so.1"
        options = ("-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", f"-DVERSION={version}", f"-DINIT={init}")
        subprocess.run(["g++", "-x", "c", *options, source, "-o", library, "-ldl"], check=True)
        environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), **variables}
        return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)

    return call


COPY = "copy.contiguous.e5m2"  # Its module builds in a fifth of the time of the casts'.
RUN = ("-m", "fp8matrix.cli", "run", "builtin", "--arch", "sm_90", "--op", COPY, "--json", "-")


def outcomes(cells):
    return [(cell["verdict"], cell["evidence"]) for cell in cells]


def test_a_run_builds_and_says_why_it_runs_nothing(python):
    done = python(*RUN)
    assert (done.returncode, outcomes(json.loads(done.stdout)["results"])) == (0, [("reachable", "compiled")])
    assert WHY in done.stderr


@pytest.mark.parametrize("option", ["--min-evidence=forwarded", "--device=0", "--arch=native"])
def test_a_run_that_insists_on_the_gpu_cannot_tell(python, option):
    done = python(*RUN, option)
    assert done.returncode == 3 and WHY in done.stderr


@pytest.mark.parametrize(
    ("version", "init", "expected"),
    [
        (11040, 35, "[] False True"),
        (12090, 0, "[] False True"),
        (13000, 0, "['sm_90'] False False"),
        (13000, 803, "[] True False"),
    ],
)
def test_only_an_old_driver_is_called_old(python, version, init, expected):
    script = (
        "from fp8matrix.worker.machine import discover; m = discover()\n"
        "print([gpu.arch for gpu in m.gpus], bool(m.driver_problem), bool(m.old_driver))"
    )
    assert python("-c", script, version=version, init=init).stdout.strip() == expected


def test_a_worker_builds_and_says_why_it_runs_nothing(python, tmp_path, monkeypatch):
    monkeypatch.setenv("FP8MATRIX_DATABASE_URL", f"sqlite:///{tmp_path / 'test.db'}")
    with open_database() as database, listen(LOOPBACK, 0) as listener, serving(database, listener, False):
        lab = Lab(database, address(listener))
        token = tokens.create(database, "box", [Scope.WORKER])
        worker = ("-m", "fp8matrix.cli", "worker", "--server", lab.url, "--drain")
        with lab.http:
            assert python(*worker, FP8MATRIX_TOKEN=token).returncode == 0  # It announces its targets.
            lab.submit(target="builtin", archs=["sm_90"], ops=[COPY])
            assert WHY in python(*worker, FP8MATRIX_TOKEN=token).stdout
            assert outcomes(lab.cells(target="builtin")) == [("reachable", "compiled")]
