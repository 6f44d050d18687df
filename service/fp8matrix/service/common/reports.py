"""Checks that a worker's report answers the job that it was given."""

from collections.abc import Iterator

from fp8matrix.core.errors import UsageError
from fp8matrix.core.fleet.wellformed import flaw
from fp8matrix.core.results.result import Cause, Evidence, Result, Verdict
from fp8matrix.core.results.runs import SUITE_VERSION, Report, Request
from fp8matrix.core.results.variants import RESOLVE, op_of
from fp8matrix.suites import catalog

_LONGEST_OP = 500


def check_report(report: Report, request: Request, version: str, offered: Evidence) -> None:
    if problem := next(_problems(report, request, version, offered), None):
        raise UsageError(f"the report does not answer its job: {problem}.")


def check_result(result: Result) -> None:
    """Apart from `check_report`, since a result that is stored already needs no second look."""
    if problem := flaw(result):
        raise UsageError(f"the result of `{result.row}` is malformed: {problem}.")


def _problems(report: Report, request: Request, version: str, offered: Evidence) -> Iterator[str]:
    if (report.target, report.version) != (request.target, version):
        yield f"it is of {report.target} {report.version}, not {request.target} {version}"
    if report.environment.suite_version != SUITE_VERSION:
        yield f"it is of suite version {report.environment.suite_version}, not {SUITE_VERSION}"
    if report.environment.seed != request.seed:
        yield f"its seed is {report.environment.seed}, not {request.seed}"
    if not report.results and not report.untested:
        yield "it has no results, and does not say why"
    is_asked = catalog.op_filter(request.ops, request.suites)
    seen: set[str] = set()
    for op in (
        *(result.row for result in report.results),
        *(op for each in report.untested for op in each.ops),
    ):
        if not (0 < len(op) <= _LONGEST_OP and op.isprintable()):
            yield f"an op id is not 1 to {_LONGEST_OP} printable characters"
        if op_of(op) in catalog.OPS and not is_asked(op):
            yield f"`{op}` was not asked for"
        if op in seen:
            yield f"`{op}` has two results, or has one and is also untested"
        seen.add(op)
    for result in report.results:
        yield from (f"`{result.row}` {problem}" for problem in _result_problems(result, request, offered))
    for untested in report.untested:
        if untested.arch not in request.archs:
            yield f"it calls {untested.arch} untested, and the job is for {request.archs[0]}"


def _result_problems(result: Result, request: Request, offered: Evidence) -> Iterator[str]:
    if result.target != request.target or result.arch not in request.archs:
        yield f"is of {result.target} on {result.arch}, not {request.target} on {request.archs[0]}"
    if result.evidence.strength > offered.strength:
        yield f"claims {result.evidence} evidence, and the worker offered only {offered}"
    only_unwritten = result.causes == (Cause.UNWRITTEN,) and not result.checked  # A build can show that.
    needs_a_run = result.verdict is Verdict.PASS or (result.verdict is Verdict.WRONG and not only_unwritten)
    if needs_a_run and result.evidence is Evidence.COMPILED:
        yield f"is `{result.verdict}` without having run"
    # A failure may be found before anything runs, and a name with no op behind it never runs.
    is_good = result.verdict is Verdict.PASS or (
        result.verdict is Verdict.REACHABLE and not result.op.startswith(RESOLVE)
    )
    if is_good and result.evidence.strength < request.min_evidence.strength:
        yield f"has {result.evidence} evidence, and the run needs {request.min_evidence}"
