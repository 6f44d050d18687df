"""Stores a job's report, and brings the cells that it touches up to date."""

import secrets
from collections import Counter
from collections.abc import Hashable, Mapping

from sqlalchemy.orm import Session

from fp8matrix.core.cells import listed
from fp8matrix.core.resolve import Cell, Observation, resolve, traits
from fp8matrix.core.results import Result
from fp8matrix.core.runs import Report, Untested
from fp8matrix.service.schemas import Dissent
from fp8matrix.service.store import results, targets, versions
from fp8matrix.service.store.database import ROW_LOCK, insert_missing
from fp8matrix.service.store.tables import ColumnRow, JobRow, Remarks, StoredCell


def ingest(session: Session, job: JobRow, report: Report) -> None:
    version = job.run.version
    target = targets.hold(session, version.target)
    job.environment = report.environment
    job.remarks = Remarks(
        report.untested, report.unreached, report.notes, report.agrees_with, report.installed
    )
    job.verdicts = dict(Counter(result.verdict for result in report.results))
    job.notes = [*job.notes, *map(_note, report.untested)]

    # The reason for a whole architecture is in the job's notes alone.
    reasons = {op: each.reason for each in report.untested for op in each.ops}
    if not report.results and not reasons:
        return
    stored = results.store(session, job, report.results) if report.results else {}
    column = _locked_column(session, job)
    cells = _resolved(session, job, column.cells, stored)
    column.cells = column.cells | cells
    column.gaps = {op: why for op, why in column.gaps.items() if op not in cells} | reasons
    column.stamp = secrets.randbits(63)
    if report.results:
        versions.note_results(session, target, version)


def _note(untested: Untested) -> str:
    return f"Untested: {listed(untested.ops)}. {untested.reason}" if untested.ops else untested.reason


def _locked_column(session: Session, job: JobRow) -> ColumnRow:
    key = {"version_id": job.version_id, "arch": job.arch}
    if column := session.get(ColumnRow, key, with_for_update=ROW_LOCK):
        return column
    insert_missing(session, ColumnRow, [{**key, "stamp": 0, "cells": {}, "gaps": {}}])
    return session.get_one(ColumnRow, key, with_for_update=ROW_LOCK)


def _resolved(
    session: Session, job: JobRow, cells: Mapping[str, StoredCell], new: Mapping[int, Result]
) -> dict[str, StoredCell]:
    assert job.environment and job.worker
    environment, job_id, worker = job.environment, job.id, job.worker.name
    before = results.seen_by(session, {other for cell in cells.values() for other in cell.standing})

    # Most results repeat what stands. Of those that are alike in all that the rules see, one speaks for all.
    def likeness(detail: int, result: Result) -> Hashable:
        cell = cells.get(result.op)
        is_repeat = cell and not cell.dissent and all(detail in before[other] for other in cell.standing)
        return (cell, traits(result)) if is_repeat else detail

    keys = {result.op: likeness(detail, result) for detail, result in new.items()}
    speakers = {keys[result.op]: result for result in new.values()}
    standing = {each.op: cells[each.op].standing for each in speakers.values() if each.op in cells}
    earlier = results.observations(session, set().union(*standing.values()), standing, new)

    def resolved(result: Result) -> StoredCell:
        others = [earlier[other, result.op] for other in standing.get(result.op, ())]
        return _stored(resolve([*others, Observation(result, environment, job_id, worker)]))

    decided = {key: resolved(result) for key, result in speakers.items()}
    return {op: decided[key] for op, key in keys.items()}


def _stored(cell: Cell) -> StoredCell:
    result = cell.result
    return StoredCell(
        result.verdict,
        result.evidence,
        result.causes,
        result.is_fault,
        result.fallback,
        result.workaround is not None,
        tuple(map(_dissent, cell.dissent)),
        tuple([seen.job for seen in cell.standing]),
    )


def _dissent(seen: Observation) -> Dissent:
    result = seen.result
    return Dissent(
        verdict=result.verdict,
        evidence=result.evidence,
        causes=list(result.causes),
        fallback=result.fallback,
        gpu=seen.environment.gpu,
    )
