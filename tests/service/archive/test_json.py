"""What `fp8matrix run --json` wrote on a machine with no service."""

import json
import subprocess
import sys

import pytest

from fp8matrix.cli import importing
from fp8matrix.core.bundle import pack
from fp8matrix.core.errors import UsageError
from fp8matrix.worker.fleet.offer import describe
from tests.cli.conftest import Project
from tests.service.processes import on_sqlite

CAST = "cast.e5m2.f32"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    made = Project(tmp_path_factory.mktemp("project"))
    for target, name in ((made.set, "tiny.json"), ("numpy", "numpy.json")):
        ran = made.fp8matrix("run", target, "--op", CAST, "--op", "compare.eq.e5m2", "--json", name)
        assert ran.returncode in (0, 1), ran.stderr
    return made


def test_a_bundled_target_merges_with_the_version_that_a_worker_announces(project, lab, fp8matrix, machine):
    path = project.root / "numpy.json"
    piped = [sys.executable, "-m", "fp8matrix.cli", "import", "-"]
    assert b"Imported 1 run" in subprocess.check_output(piped, input=path.read_bytes())
    assert "Imported 0 runs" in fp8matrix("import", path)

    worker = lab.join_with(describe(machine, "later"))
    lab.submit(target="numpy", archs=["cpu"], ops=[CAST])
    worker.drain()

    written = project.json("numpy.json")
    _, imported = lab.get(f"/api/v1/cells/numpy/cpu/{CAST}")["history"]
    assert imported["at"] == written["finished_at"]
    assert imported["environment"] == written["runs"][0]["environment"]
    assert imported["result"] in written["results"]
    assert lab.get(f"/api/v1/runs/{imported['run']}")["request"]["ops"] == [CAST, "compare.eq.e5m2"]


def test_a_kernel_set_becomes_the_private_version_that_submit_would_make(project, lab, fp8matrix):
    folder = project.root / project.set
    fp8matrix("import", project.root / "tiny.json", "--kernels", folder, "--project", "Mine", "--publish")
    assert lab.cells() == [] and lab.get("/api/v1/runs")["runs"] == []
    uploaded = lab.upload("mine", pack(folder / "fp8matrix.toml", folder).data).json()["version"]
    assert {
        (cell["target"], cell["version"], cell["verdict"]) for cell in lab.cells(headers=lab.submitter)
    } == {
        ("mine", uploaded, "pass"),
        ("mine", uploaded, "wrong"),
    }


@on_sqlite
def test_results_are_never_filed_under_other_sources(project, database, fp8matrix, tmp_path):
    (mended := Project(tmp_path)).mend()
    with pytest.raises(UsageError, match="Add --kernels FOLDER"):
        fp8matrix("import", project.root / "tiny.json")
    with pytest.raises(UsageError, match="no --kernels folder has the files"):
        fp8matrix("import", project.root / "tiny.json", "--kernels", tmp_path / mended.set)


@on_sqlite
def test_a_file_with_no_date_or_request_is_not_guessed_at(project, lab, fp8matrix, tmp_path, monkeypatch):
    written = project.json("numpy.json")
    del written["finished_at"], written["runs"][0]["request"]
    (path := tmp_path / "old.json").write_text(json.dumps(written), "utf-8-sig")
    with pytest.raises(UsageError, match="--date"):
        fp8matrix("import", path)
    fp8matrix("import", path, "--date", "2026-12-01T02:00+02:00")
    (run,) = lab.get("/api/v1/runs")["runs"]
    assert (run["finished_at"], run["request"]["suites"]) == ("2026-12-01T00:00:00Z", ["cast", "compare"])

    monkeypatch.setattr(importing, "MOST_JSON_BYTES", 100)
    with pytest.raises(UsageError, match="Write one for each target"):
        fp8matrix("import", path)
