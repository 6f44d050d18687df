"""A project with a long history, for `benchmarks.matrix`.

Its first and its newest version go through the service's own submit, claim and report. The runs between
are written in bulk, as rows of the same shape.
"""

import hashlib
import itertools
import random
import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json
from sqlalchemy import func, insert, select, text
from sqlalchemy.orm import Session

from fp8matrix.core.fleet.protocol import Completion, Offer
from fp8matrix.core.results.archs import DEFAULT_ARCHS
from fp8matrix.core.results.result import Cause, Evidence, Result, Verdict
from fp8matrix.core.results.runs import Report
from fp8matrix.service.common.schemas import ProjectSettings, RunRequest, Scope
from fp8matrix.service.db.column_types import new_stamp
from fp8matrix.service.db.database import Database
from fp8matrix.service.db.tables import (
    Base,
    BundleRow,
    ColumnRow,
    DetailRow,
    JobRow,
    RevisionRow,
    RunRow,
    VersionRow,
)
from fp8matrix.service.projects import bundles, targets
from fp8matrix.service.queue import jobs, joining, submissions, tokens
from tests.service.lab import bundle_of

PROJECT = "mine"
ARCHS = (*DEFAULT_ARCHS, "sm_121")
OPS = 400
CELLS = OPS * len(ARCHS)
RUNS_OF_A_VERSION = 3
SHARE_OF_NEWEST = 0.1  # Of all runs, so that its own history grows with the rest.
CHANGED_PER_COLUMN = 4  # Results that are new in each version.
_TRACEBACK = "".join(
    f'  File "compiler/pass_{n}.py", line {n}, in run\n    lower(graph)\n' for n in range(100)
)


def _column(sample: Report, arch: str) -> tuple[Result, ...]:
    """Real results, of which every tenth is made a compile error with a traceback of 7 KB."""

    def relabelled(place: int, result: Result) -> Result:
        if place % 10:
            return replace(result, target=PROJECT, arch=arch)
        error = f"{_TRACEBACK}RuntimeError: no pass can lower {result.op} for {arch}"
        failure = Verdict.UNREACHABLE, (Cause.COMPILE_ERROR,), f"`{result.op}` does not compile.", error
        return Result(PROJECT, result.op, arch, Evidence.NATIVE, *failure, module=f"module{place % 7}")

    assert len(sample.results) >= OPS
    return tuple(itertools.starmap(relabelled, enumerate(sample.results[:OPS])))


def _rows(session: Session, table: type[Base], **equal: object) -> list[dict[str, Any]]:
    return [dict(row) for row in session.execute(select(table.__table__).filter_by(**equal)).mappings()]


class History:
    def __init__(self, database: Database, sample: Report, folder: Path) -> None:
        self.database, self._sample, self._folder = database, sample, folder
        self._token = tokens.identify(database, tokens.create(database, "benchmark", [Scope.ADMIN]))
        offer = Offer(name="box", gpus=[], targets=[], stacks={"cuda": dict.fromkeys(ARCHS, Evidence.NATIVE)})
        self._worker = joining.join(database, self._token, offer).worker
        self.columns = {arch: _column(sample, arch) for arch in ARCHS}

    def run(self, archs: tuple[str, ...] = ARCHS, publish: bool = False) -> int:
        """Of the newest version, or with `publish`, of a new one."""
        database, token = self.database, self._token
        request = RunRequest(target=PROJECT, archs=list(archs), reuse=False)
        if publish:
            data = bundle_of(self._folder, f"// {secrets.token_hex()}").data
            version = bundles.upload(database, token, PROJECT, data).version
            request = request.model_copy(
                update={"version": version, "publish": True, "commit": secrets.token_hex(20)}
            )
        run = submissions.submit(database, request, token)
        while job := jobs.claim(database, token, self._worker).assignment:
            results = self.columns[job.request.archs[0]]
            report = Report(PROJECT, run.request.version, self._sample.environment, results)
            jobs.complete(
                database, token, job.job, Completion(worker=self._worker, attempt=job.attempt, report=report)
            )
        return run.id

    def build(self, results: int) -> None:
        total = results // CELLS
        newest = round(total * SHARE_OF_NEWEST)
        versions = (total - newest) // RUNS_OF_A_VERSION
        self._copy(self.run(publish=True), versions, RUNS_OF_A_VERSION)
        self._copy(self.run(publish=True), 0, total - versions * RUNS_OF_A_VERSION - 3)
        self.run()
        targets.configure(self.database, self._token, PROJECT, ProjectSettings(is_public=True))
        if not self.database.is_sqlite:  # As autovacuum would have by now.
            with self.database.write() as session:
                session.execute(text("ANALYZE"))

    def size(self) -> tuple[int, int, int]:
        """Results, runs and versions, as the database has them."""
        counts = func.sum(func.length(JobRow.results)) / 8, func.count(RunRow.id), func.count(VersionRow.id)
        with self.database.read() as session:
            return tuple(int(session.scalar(select(count))) for count in counts)

    def _copy(self, run_id: int, versions: int, runs: int) -> None:
        """So many runs of each of so many new versions, or with no versions, of the run's own."""
        tables = BundleRow, VersionRow, RevisionRow, DetailRow, RunRow, JobRow, ColumnRow
        new: dict[type[Base], list[dict[str, Any]]] = {table: [] for table in tables}
        with self.database.write() as session:
            numbered = (VersionRow, RevisionRow, DetailRow, RunRow, JobRow)
            ids = {
                table: itertools.count(session.scalar(select(func.max(table.id))) + 1) for table in numbered
            }

            def add(table: type[Base], row: dict[str, Any], **changes: object) -> dict[str, Any]:
                new[table].append(row | changes | ({"id": next(ids[table])} if table in ids else {}))
                return new[table][-1]

            (run,) = _rows(session, RunRow, id=run_id)
            own = {"version_id": run["version_id"]}
            (version,), (revision,) = (
                _rows(session, VersionRow, id=run["version_id"]),
                _rows(session, RevisionRow, **own),
            )
            (bundle,) = _rows(session, BundleRow, digest=version["bundle"])
            first_jobs = {job["arch"]: job for job in _rows(session, JobRow, run_id=run_id)}
            columns = _rows(session, ColumnRow, **own) if versions else []
            for step in range(1, max(versions, 1) + 1):
                listed = {
                    arch: np.frombuffer(job["results"], "<u4").copy() for arch, job in first_jobs.items()
                }
                if versions:
                    digest = add(BundleRow, bundle, digest=secrets.token_hex(32))["digest"]
                    own = {"version_id": add(VersionRow, version, name=digest[:12], bundle=digest)["id"]}
                    add(RevisionRow, revision, name=digest[-40:], position=revision["position"] + step, **own)
                    for arch, place in (
                        (a, p) for a in ARCHS for p in random.sample(range(OPS), CHANGED_PER_COLUMN)
                    ):
                        changed = to_json(replace(self.columns[arch][place], location=f"kernels.cu:{step}"))
                        detail = {
                            "target": PROJECT,
                            "result": changed,
                            "digest": hashlib.sha256(changed).digest(),
                        }
                        listed[arch][2 * place + 1] = add(DetailRow, detail)["id"]
                for _ in range(runs):
                    of_run = {"run_id": add(RunRow, run, uid=secrets.token_hex(16), **own)["id"], **own}
                    last = {
                        a: add(JobRow, first_jobs[a], results=listed[a].tobytes(), **of_run)["id"]
                        for a in ARCHS
                    }
                for column in columns:
                    old, now = (
                        b"[%d]]" % job for job in (first_jobs[column["arch"]]["id"], last[column["arch"]])
                    )
                    cells = to_json(column["cells"]).replace(old, now)
                    add(ColumnRow, column, cells=cells, stamp=new_stamp(), **own)
            for table, rows in new.items():
                if rows:
                    session.connection().execute(insert(table), rows)
                if rows and table in ids and not self.database.is_sqlite:
                    sequence = func.pg_get_serial_sequence(table.__tablename__, "id")
                    session.execute(select(func.setval(sequence, rows[-1]["id"])))
