"""Each cell as a test, for JUnit and pytest. Only a cell whose values were checked can pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from fp8matrix.cli.report.outcome import Outcome, Status
from fp8matrix.cli.report.sections import conclusion
from fp8matrix.core.changes.diff import ChangeKind
from fp8matrix.core.report.commands import script
from fp8matrix.core.results.cells import cell_id
from fp8matrix.core.results.result import Evidence, Result, Verdict, with_causes
from fp8matrix.core.text.safe import one_line, printable

_ERROR_END = 2000  # How many characters of each end of an error are kept.


class Ending(Enum):
    PASSED = auto()
    FAILED = auto()
    ERROR = auto()
    SKIPPED = auto()
    ACCEPTED = auto()  # A fault that the baseline knows.


@dataclass(frozen=True)
class Case:
    name: str
    arch: str
    evidence: Evidence | None  # None where there is no result.
    ending: Ending
    message: str = ""
    detail: str = ""


def _ends(error: str) -> str:
    """A compiler can print all of its IR, and CI servers refuse reports of that size."""
    if len(error) <= 2 * _ERROR_END:
        return error
    return f"{error[:_ERROR_END]}\n[The JSON report has the whole error.]\n{error[-_ERROR_END:]}"


def _case(outcome: Outcome, result: Result) -> Case:
    def case(ending: Ending, message: str = "", *detail: str | None) -> Case:
        text = printable("\n\n".join(filter(None, detail)))
        return Case(one_line(result.row), result.arch, result.evidence, ending, one_line(message), text)

    how = result.evidence.label + (f", by the eager kernel `{result.fallback}`" if result.fallback else "")
    said = f"{with_causes(result.verdict, result.causes)}, {how}: {result.message}".removesuffix(": ")
    said += f" Workaround: {result.workaround}" if result.workaround else ""
    if outcome.fails(result) or result.verdict is Verdict.ERROR:
        changes = "; ".join(change.detail for change in outcome.failing_changes.get(cell_id(result), ()))
        return case(
            Ending.ERROR if result.verdict is Verdict.ERROR else Ending.FAILED,
            f"against the baseline: {changes}. {said}" if changes else said,
            result.location and f"At {result.location}",
            f"Reproduce: {outcome.command([result])}",
            result.reproducer and f"Or without fp8matrix:\n\n{script(result, outcome.report.environment)}",
            result.error and _ends(result.error),
        )
    if result.is_fault:
        return case(Ending.ACCEPTED, f"accepted by the baseline: {outcome.reason([result]) or said}")
    if result.verdict is Verdict.REACHABLE:
        return case(Ending.SKIPPED, f"values not checked: {said}")
    is_own_pass = result.verdict is Verdict.PASS and not result.fallback
    return case(Ending.PASSED) if is_own_pass else case(Ending.SKIPPED, said)


def _cells(outcome: Outcome) -> Iterator[Case]:
    report = outcome.report
    yield from (_case(outcome, result) for result in report.results)
    for change in outcome.changes:
        if change.kind is ChangeKind.REMOVED:
            message = f"against the baseline: {change.detail}"
            yield Case(one_line(change.cell.row), change.cell.arch, None, Ending.FAILED, message)
    nothing = not report.results and not outcome.any_tested
    ending = Ending.ERROR if outcome.doubt and (outcome.needs_every_arch or nothing) else Ending.SKIPPED
    for untested in report.untested:
        for name in untested.ops or ["untested"]:
            yield Case(one_line(name), untested.arch, None, ending, one_line(f"untested: {untested.reason}"))


def whole_run(message: str) -> Case:
    """Stands for a run whose exit status no cell accounts for."""
    return Case("run", "any", None, Ending.ERROR, one_line(message))


def cases(outcome: Outcome) -> list[Case]:
    """One of them fails or is an error exactly when the outcome's exit status is not 0."""
    found = list(_cells(outcome))
    is_red = any(case.ending in (Ending.FAILED, Ending.ERROR) for case in found)
    return found if is_red or outcome.status is Status.NO_FAULT else [*found, whole_run(conclusion(outcome))]
