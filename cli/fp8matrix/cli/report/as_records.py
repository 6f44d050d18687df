"""Turns a `--json` file into the records that an export of the same run would have."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path

from pydantic_core import to_json

from fp8matrix.cli.report import earlier
from fp8matrix.core.bundle import Bundle, pack
from fp8matrix.core.errors import UsageError
from fp8matrix.core.fleet.protocol import OfferedTarget, checked_name
from fp8matrix.core.manifest.bundled import BUNDLED
from fp8matrix.core.results.archs import in_order
from fp8matrix.core.results.cells import suite_of
from fp8matrix.core.results.result import Depth, Evidence, strongest
from fp8matrix.core.results.runs import Report, Request
from fp8matrix.core.results.variants import RESOLVE
from fp8matrix.service.archive.records import Job, Record, Run, Version
from fp8matrix.service.common.schemas import LONGEST_TIMEOUT_S, RunRequest, State
from fp8matrix.worker.targets.load import load_target, locate
from fp8matrix.worker.targets.packing import bundle_of


def convert(
    document: earlier.Document, kernels: Sequence[str], project: str | None, date: datetime | None
) -> list[Record]:
    reports = document.reports()
    if not reports:
        raise UsageError("it has no results.")
    if sum(len(report.results) for _, report in reports) != len(document.results):
        raise UsageError("its `runs` must name each target of its `results` once.")
    if not (at := document.finished_at or date):
        raise UsageError("it does not say when it was made. Give that with --date.")
    if project and sum(not _is_bundled(run) for run, _ in reports) != 1:
        raise UsageError("--project needs a file with exactly one kernel set.")
    # Any file may be read, since a bundle is stored only if the run had the very same bytes.
    depths = {run.request.depth if run.request else None for run, _ in reports}
    bundles = {each.digest: each for each in (_packed(path, depth) for path in kernels for depth in depths)}
    records: list[Record] = []
    for run, report in reports:
        if " / " in (report.environment.gpu_uuid or ""):
            raise UsageError("`submit` wrote it, and merged several GPUs' reports. Export from that service.")
        bundle = None if _is_bundled(run) else _bundle(run, bundles)
        if bundle:
            name = checked_name(project or run.target)
            results = tuple(replace(result, target=name) for result in report.results)
            report = replace(report, target=name, version=bundle.version, results=results)
        uid = hashlib.sha256(to_json([document.finished_at, report])).hexdigest()[:32]
        request = _request(run, report)
        jobs = list(_jobs(report, request, uid, at))
        records += [_version(report, jobs, bundle), *jobs]
        records.append(Run(uid=uid, request=request, submitted_by="import", created_at=at, finished_at=at))
    return records


def _packed(typed: str, depth: Depth | None) -> Bundle:
    """A manifest is not loaded, since that needs the packages that it names."""
    path, top = locate(typed), Path("/")
    return pack(path, top) if path.suffix == ".toml" else bundle_of(load_target(typed), depth, top)


def _is_bundled(run: earlier.Run) -> bool:
    """A wheel may have a bundled target's name."""
    return run.target in BUNDLED if run.is_bundled is None else run.is_bundled


def _bundle(run: earlier.Run, bundles: dict[str, Bundle]) -> Bundle:
    if not run.bundle:
        raise UsageError(
            f"it does not say which files `{run.target}` had. That takes `fp8matrix run --json`, "
            "on a kernel set that `submit` accepts and that does not change during the run."
        )
    if run.bundle in bundles:
        return bundles[run.bundle]
    if bundles:
        raise UsageError(
            f"no --kernels folder has the files that `{run.target}` was run on. Check those out."
        )
    raise UsageError(
        f"`{run.target}` is a kernel set, which is stored with its sources. Add --kernels FOLDER."
    )


def _request(run: earlier.Run, report: Report) -> RunRequest:
    # With no request on record, it must not pass for a run of the whole target.
    suites = sorted({suite_of(r.op) for r in report.results if not r.op.startswith(RESOLVE)})
    asked = run.request or Request(run.target, suites=tuple(suites), seed=report.environment.seed)
    timeout_s = min(asked.timeout_s, LONGEST_TIMEOUT_S)  # `run` takes any, and a service does not.
    return RunRequest.model_validate(
        {**asdict(asked), "target": report.target, "archs": [], "timeout_s": timeout_s, "reuse": True}
    )


def _jobs(report: Report, request: RunRequest, uid: str, at: datetime) -> Iterator[Job]:
    for arch in in_order([*(each.arch for each in report.results), *(each.arch for each in report.untested)]):
        results = tuple(result for result in report.results if result.arch == arch)
        untested = tuple(each for each in report.untested if each.arch == arch)
        yield Job(
            arch=arch,
            state=State.DONE,
            # Two machines' results under one name would accuse a target of being nondeterministic.
            worker=f"imported-{uid[:8]}",
            evidence=strongest(result.evidence for result in results) or Evidence.COMPILED,
            min_evidence=request.min_evidence,
            finished_at=at,
            report=replace(report, results=results, untested=untested),
        )


def _version(report: Report, jobs: Sequence[Job], bundle: Bundle | None) -> Version:
    if bundle:
        return Version(target=report.target, bundle=bundle.data, shown_as=bundle.version)
    evidence = {job.arch: job.evidence for job in jobs if job.evidence and job.report and job.report.results}
    announced = OfferedTarget(
        name=report.target, version=report.version, archs=[*evidence], evidence=evidence
    )
    return Version(target=report.target, announced=announced, is_public=True)
