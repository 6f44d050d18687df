"""Times the search for a pasted error: `python -m benchmarks.ask [sqlite] [postgresql]`.

The service holds the H100 sample, and the 10 million results of `benchmarks.matrix`, with tags.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
from sqlalchemy import select, update

from benchmarks.interfaces import COMMAND, SAMPLE
from benchmarks.matrix import RESULTS, Service, milliseconds, p95, serving
from benchmarks.matrix_history import ARCHS
from fp8matrix.core.results.runs import Request
from fp8matrix.service.db.column_types import new_stamp
from fp8matrix.service.db.tables import ColumnRow, DetailRow, RevisionRow, VersionRow
from fp8matrix.worker.machine import Machine
from fp8matrix.worker.run.runner import run
from tests.service.postgres import Postgres

QUESTIONS = Path(__file__).parents[1] / "tests/service/pages/questions.toml"
PASTES = 30  # The last of those questions.
TRACEBACKS, WRITES, LIMIT_MS = 300, 40, 50
COMMONEST = "type fp8e4nv not supported in this architecture"


def measure(service: Service, http: httpx.Client) -> Iterator[tuple[str, list[float]]]:
    database = service.history.database

    def search(text: str) -> dict:
        return http.post("/api/v1/ask", json={"q": text}).raise_for_status().json()

    def page(text: str) -> None:
        http.get("/ask", params={"q": text}).raise_for_status()

    def after(write: Callable[[], object]) -> float:
        write()
        http.get("/healthz")
        return milliseconds(search, COMMONEST)

    def restamp() -> None:
        """As a report would, of the column that has the most failures."""
        triton = select(VersionRow.id).filter_by(target="triton").scalar_subquery()
        with database.write() as session:
            session.execute(
                update(ColumnRow).filter_by(version_id=triton, arch="sm_75").values(stamp=new_stamp())
            )

    with database.write() as session:
        session.execute(update(RevisionRow).where(RevisionRow.id % 20 == 0).values(is_tag=True))
        stored = session.scalars(select(DetailRow.result).where(DetailRow.target != "mine"))
        tracebacks = random.Random(0).sample([each.error for each in stored if each.error], TRACEBACKS)
    pasted = [each["text"] for each in tomllib.loads(QUESTIONS.read_text())["questions"][-PASTES:]]
    log = "\n".join(json.dumps({"step": step, "loss": 1 / step}) for step in range(1, 4000)) + COMMONEST

    yield "the first search of all, with no warm-up", [milliseconds(search, COMMONEST)]
    assert search(COMMONEST)["errors"] and search(service.history.columns["sm_86"][0].error)["errors"]
    yield "pasted errors", [milliseconds(search, text) for text in pasted * 10]
    yield "whole stored tracebacks", [milliseconds(search, text) for text in tracebacks]
    yield "pasted errors, as a page", [milliseconds(page, text) for text in pasted * 10]
    yield f"a log of {len(log) // 1000} KB", [milliseconds(search, log) for _ in range(WRITES)]
    report = partial(service.history.run, ARCHS[:1])
    yield "just after a project's report", [after(report) for _ in range(WRITES)]
    yield "just after a report of triton", [after(restamp) for _ in range(WRITES)]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FP8MATRIX_DATA_DIR"] = scratch
        sample = run(Request("numpy", suites=("cast", "copy", "compare", "index", "arith")), Machine())
        for engine in sys.argv[1:] or ("sqlite", "postgresql"):
            with ExitStack() as stack:
                server = stack.enter_context(Postgres()) if engine == "postgresql" else None
                url = server.new_database() if server else f"sqlite:///{scratch}/ask.db"
                service = stack.enter_context(serving(url, RESULTS, sample, Path(scratch, "mine")))
                subprocess.run([*COMMAND, "import", SAMPLE], check=True, capture_output=True)
                print(
                    "{}: {:,} results in {:,} runs of {:,} versions".format(engine, *service.history.size())
                )
                http = httpx.Client(base_url=f"http://127.0.0.1:{service.port}", trust_env=False, timeout=60)
                for name, times in measure(service, stack.enter_context(http)):
                    missed = "  OVER" * (p95(times) > LIMIT_MS)
                    figures = f"median {statistics.median(times):6.1f} ms, p95 {p95(times):6.1f} ms"
                    print(f"  {name:42}{figures}, load {os.getloadavg()[0]:.1f}{missed}", flush=True)


if __name__ == "__main__":
    main()
