"""What jobs saw. Each distinct result is stored once, and a job holds the list of its own.

That list is pairs of little-endian 32-bit numbers: the CRC-32 of an op's id, and the id of its detail.
A row for each result would take PostgreSQL seven times the space.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from zlib import crc32

import msgspec
import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from fp8matrix.core.errors import UsageError
from fp8matrix.core.resolve import Observation
from fp8matrix.core.results import Result
from fp8matrix.core.runs import Report
from fp8matrix.core.wellformed import flaw
from fp8matrix.service.store.database import in_batches, insert_missing
from fp8matrix.service.store.tables import DetailRow, JobRow, Remarks, WorkerRow

_NUMBER = np.dtype("<u4")


def store(session: Session, job: JobRow, results: Sequence[Result]) -> dict[int, Result]:
    """Returns them by the ids of their details."""
    texts = list(map(msgspec.json.encode, results))  # As pydantic writes them, in a third of the time.
    digests = [hashlib.sha256(text).digest() for text in texts]
    ids = _ids(session, digests)
    new = {
        digest: (result, text)
        for digest, result, text in zip(digests, results, texts, strict=True)
        if digest not in ids
    }
    if new:
        # In one order, so that two jobs with the same new results cannot deadlock.
        insert_missing(session, DetailRow, [_row(digest, *new[digest]) for digest in sorted(new)])
        ids |= _ids(session, list(new))
    by_id = {ids[digest]: result for digest, result in zip(digests, results, strict=True)}
    job.results = np.array([(_key(result.op), id_) for id_, result in by_id.items()], _NUMBER).tobytes()
    return by_id


def _row(digest: bytes, result: Result, text: bytes) -> dict[str, object]:
    if problem := flaw(result):
        raise UsageError(f"the result of `{result.op}` is malformed: {problem}.")
    return {"digest": digest, "target": result.target, "result": text}


def _ids(session: Session, digests: Sequence[bytes]) -> dict[bytes, int]:
    return dict(in_batches(session, select(DetailRow.digest, DetailRow.id), DetailRow.digest, digests))


def _key(op: str) -> int:
    return crc32(op.encode())


def detail_ids(listed: bytes | None, ops: Collection[str] | None = None) -> list[int]:
    """Of all of a job's results, or of those ops. Rarely, another op with the same CRC is among them."""
    return _chosen(listed, None if ops is None else _keys(ops))


def _keys(ops: Collection[str]) -> set[int]:
    return set(map(_key, ops))


def _chosen(listed: bytes | None, wanted: set[int] | None) -> list[int]:
    pairs = np.frombuffer(listed or b"", _NUMBER).reshape(-1, 2)
    if wanted is not None and len(wanted) == 1:
        pairs = pairs[pairs[:, 0] == min(wanted)]
    return [id_ for key, id_ in pairs.tolist() if wanted is None or key in wanted]


def details(session: Session, ids: Iterable[int]) -> dict[int, Result]:
    return dict(in_batches(session, select(DetailRow.id, DetailRow.result), DetailRow.id, list(ids)))


def seen_by(session: Session, job_ids: Collection[int]) -> dict[int, set[int]]:
    """The ids of each job's details."""
    rows = in_batches(session, select(JobRow.id, JobRow.results), JobRow.id, list(job_ids))
    return {job: set(detail_ids(listed)) for job, listed in rows}


def observations(
    session: Session, job_ids: Collection[int], ops: Collection[str], known: Mapping[int, Result] = {}
) -> dict[tuple[int, str], Observation]:
    """What those jobs saw of those ops, by job and op. `known` are details that need not be read."""
    query = select(JobRow.id, JobRow.results, JobRow.environment, WorkerRow.name).join(WorkerRow)
    wanted = _keys(ops)
    jobs = [
        (job, _chosen(listed, wanted), environment, worker)
        for job, listed, environment, worker in in_batches(session, query, JobRow.id, list(job_ids))
    ]
    found = {**known, **details(session, {id_ for _, ids, _, _ in jobs for id_ in ids} - known.keys())}
    return {
        (job, (result := found[id_]).op): Observation(result, environment, job, worker)
        for job, ids, environment, worker in jobs
        if environment
        for id_ in ids
    }


def report(session: Session, job: JobRow) -> Report:
    """What the worker sent for a job that is done, or for the job that it reuses."""
    job = job.reused or job
    assert job.environment
    ids = detail_ids(job.results)
    found, version = details(session, ids), job.run.version
    results = tuple(found[id_] for id_ in ids)
    return Report(version.target, version.name, job.environment, results, **vars(job.remarks or Remarks()))
