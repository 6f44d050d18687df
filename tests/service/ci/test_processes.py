"""The whole path, with real processes."""

import re
import signal
import threading

from sqlalchemy import create_engine, inspect, text

from fp8matrix.service.ci.workflows import _system_database
from fp8matrix.service.common.schemas import Scope
from fp8matrix.service.queue import tokens
from tests.service.ci.forge import TOKEN
from tests.service.ci.project import CLEAN, NAME, Project, on_both, on_postgresql
from tests.service.lab import Lab, eventually
from tests.service.processes import on_sqlite

KERNELS = {
    "fp8matrix.toml": """
name = "mine"
sources = ["convert.cu"]
archs = ["sm_86"]
tokens.e4m3fn = { file = "dtype.py", pattern = 'E4M3 = "(\\w+)"' }

[[kernel]]
ops = ["cast.e4m3fn.f32"]
symbol = "cast_{src}_{dst}"
args = ["x", "out", "numel:u64"]
""",
    "convert.cu": """
#include <cuda_fp8.h>
extern "C" __global__ void cast_f8_e4m3_f32(const __nv_fp8_e4m3 *x, float *out, unsigned long long n) {
    unsigned long long i = blockIdx.x * (unsigned long long)blockDim.x + threadIdx.x;
    if (i < n) out[i] = float(x[i]);
}
""",
    "dtype.py": 'E4M3 = "f8_e4m3"\n',
}


def finished(command):
    command.process.wait(60)
    return command.process.returncode, command.output


@on_sqlite
def test_a_misspelt_label_fails_its_commit_and_the_correction_passes(
    database, start, forge, data_dir, tmp_path
):
    (tmp_path / "data").mkdir(exist_ok=True)
    (tmp_path / "data/cache").symlink_to(data_dir / "cache")  # Other workers' self-checks build the same.
    url = start("serve", "--port", "0").url()
    add = "project", "add", NAME, forge.url, "--forge", "github", "--public"
    _, printed = finished(start(*add, FP8MATRIX_FORGE_TOKEN=TOKEN, FP8MATRIX_PUBLIC_URL=url))
    assert f"{url}/api/v1/webhooks/github/{NAME}\n" in printed
    project = Project(Lab(database, url), forge, re.search(r"Secret: +(\w+)", printed)[1])
    token = tokens.create(database, "box", [Scope.WORKER])
    start("worker", "--server", url, "--disposable", FP8MATRIX_TOKEN=token).prints("joined")

    a = project.commit(KERNELS)
    b = project.commit({"dtype.py": 'E4M3 = "f8e4m3"\n'})
    c = project.commit({"dtype.py": 'E4M3 = "f8_e4m3"  # As the kernels spell it.\n'})
    events = {"c": forge.push(c, b), "a": forge.push(a), "b": forge.push(b, a)}
    ids = [project.deliver(events[key], key=key)["check"] for key in "cbabc"]
    eventually(lambda: all(project.check(each).finished_at for each in ids), 300)
    project.settle()

    assert [project.status(commit)["state"] for commit in (a, b, c)] == ["success", "failure", "success"]
    for name in ("`cast_f8e4m3_f32`", "module `convert`", "`cast_f8_e4m3_f32`"):
        assert name in project.status(b)["description"]
    assert project.shown() == c
    assert [cell["fault"] for cell in project.lab.cells(target=NAME)] == [False]
    status, printed = finished(start("diff", NAME, a[:7], b[:7], "--server", url))
    assert status == 1 and "regressed: cast.e4m3fn.f32 on sm_86" in printed
    status, printed = finished(start("diff", NAME, b, "--server", url))
    assert status == 0 and "fixed: cast.e4m3fn.f32 on sm_86" in printed


def serve(start, database, **environment):
    service = start("serve", "--port", "0", FP8MATRIX_LEASE_S="3", **environment)
    return service, service.url()


def stored_by_dbos(database):
    engine = create_engine(_system_database(database))
    schema = "" if database.is_sqlite else "dbos."
    with engine.connect() as connection:
        tables = [
            connection.execute(text(f"SELECT * FROM {schema}{name}")).all()
            for name in inspect(engine).get_table_names(schema[:-1] or None)
        ]
    engine.dispose()
    return "".join(str(tuple(row)) for table in tables for row in table)


@on_both
def test_the_final_status_arrives_through_refusals_and_a_kill_and_stays(database, start, forge):
    first, url = serve(start, database)
    project = Project(Lab(database, url), forge)
    refusals = [(429, {"Retry-After": 1}, {}), (403, {"Retry-After": 1}, {}), (500, {}, {})]
    in_flight, final_is_in, has_landed = threading.Event(), threading.Event(), threading.Event()

    def interfere(body):
        if refusals:
            return refusals.pop()
        if body["state"] == "success":
            return None
        if in_flight.is_set():
            return 500, {}, {}
        in_flight.set()  # The service dies now, and this request lands only after the final status.
        final_is_in.wait(120)
        forge.statuses.append({"commit": commit, "context": "push", **body})
        has_landed.set()
        return 201, {}, {}

    def set_status(*arguments):
        reply = apply(*arguments)
        final_is_in.set()
        has_landed.wait(60)
        return reply

    apply, forge._set_status, forge.interfere = forge._set_status, set_status, interfere
    commit = project.commit(CLEAN)
    check_id = project.push(commit)
    assert in_flight.wait(60)
    first.stop(signal.SIGKILL)

    second, project.lab.http.base_url = serve(start, database)
    refusals += [(403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 0}, {}), (500, {}, {})]
    project.join()
    project.verdict(check_id)
    assert refusals == [] and has_landed.is_set()
    assert project.status(commit)["state"] == "success"
    assert second.stop() == 0
    everything = first.output + second.output + stored_by_dbos(database)
    assert "perform" in everything and "Traceback" not in everything
    assert TOKEN not in everything and project.secret not in everything


@on_postgresql
def test_a_replica_adopts_the_work_of_one_that_died(database, start, forge, tmp_path):
    doomed, url = serve(start, database)
    project = Project(Lab(database, url), forge)
    forge.interfere = lambda body: (500, {}, {})
    commit = project.commit(CLEAN)
    check_id = project.push(commit)
    eventually(lambda: any(each.tries for each in project.deliveries("status")))

    _, project.lab.http.base_url = serve(start, database, FP8MATRIX_DATA_DIR=str(tmp_path / "elsewhere"))
    doomed.stop(signal.SIGKILL)
    forge.interfere = lambda body: None
    project.join()
    project.verdict(check_id)
    assert project.status(commit)["state"] == "success"


@on_sqlite
def test_the_service_stops_while_a_status_waits_for_its_next_try_and_sends_it_after_a_restart(
    database, start, forge
):
    service, url = serve(start, database, FP8MATRIX_RETRY_S="3000")
    project = Project(Lab(database, url), forge)
    forge.interfere = lambda body: (500, {}, {})
    commit = project.commit(CLEAN)
    project.push(commit)
    eventually(lambda: any("500" in each.outcome for each in project.deliveries("status")))
    assert service.stop() == 0 and "Traceback" not in service.output
    forge.interfere = lambda body: None
    serve(start, database)
    project.settle()
    assert project.status(commit)["state"] == "pending"
