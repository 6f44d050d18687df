"""`/healthz` says whether the service can store anything."""

import psutil
import pytest
from sqlalchemy import inspect, text

from fp8matrix.service.ci.repository import repositories
from tests.service.lab import Lab, bundle_of, eventually, refusal
from tests.service.processes import on_sqlite


def health(lab):
    return lab.http.get("/healthz").status_code


@on_sqlite
def test_it_fails_while_sqlites_files_cannot_grow(database, start, tmp_path):
    service = start("serve", "--port", "0")
    process, lab = psutil.Process(service.process.pid), Lab(database, service.url())
    bundle = bundle_of(tmp_path / "set")
    unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
    with lab.http:
        assert health(lab) == 200
        process.rlimit(psutil.RLIMIT_FSIZE, (4096, unlimited[1]))
        assert (lab.upload("mine", bundle.data).status_code, health(lab)) == (503, 503)
        assert lab.get("/api/v1/runs")["runs"] == []
        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        assert health(lab) == 200 and lab.upload("mine", bundle.data).is_success


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_it_fails_while_postgresql_is_read_only_as_a_hosted_one_is_when_full(lab):
    def set_read_only(value):
        with (engine := lab.database.engine).begin() as connection:
            connection.execute(text("SET TRANSACTION READ WRITE"))
            connection.execute(
                text(f"ALTER DATABASE {engine.url.database} SET default_transaction_read_only = {value}")
            )
        engine.dispose()

    assert health(lab) == 200
    set_read_only("on")
    eventually(lambda: health(lab) == 503)
    set_read_only("off")
    assert health(lab) == 200


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_it_fails_while_a_replicas_own_disk_cannot_take_what_its_work_needs(database, start, tmp_path):
    (tmp_path / "file").touch()
    service = start("serve", "--port", "0", FP8MATRIX_DATA_DIR=str(tmp_path / "file/data"))
    process, lab = psutil.Process(service.process.pid), Lab(database, service.url())
    unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
    with lab.http:
        assert health(lab) == 200  # With no repository, it needs no data folder.
        process.rlimit(psutil.RLIMIT_FSIZE, (4096, unlimited[1]))
        assert "temporary folder" in refusal(lab.http.get("/healthz"), 503)
        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        place = repositories.Place("github", tmp_path.as_uri(), lab.url, "a/b", "fp8matrix.toml")
        repositories.add(database, "mine", place, None)
        assert "data folder: Not a directory" in refusal(lab.http.get("/healthz"), 503)
        (tmp_path / "file").unlink()
        eventually(lambda: health(lab) == 200)


def test_it_leaves_nothing_behind(lab):
    before = inspect(lab.database.engine).get_table_names()
    assert health(lab) == 200
    assert inspect(lab.database.engine).get_table_names() == before
