"""Reads the reports back from an earlier `--json` file."""

from codecs import BOM_UTF8
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ValidationError, model_validator

from fp8matrix.core.errors import UsageError
from fp8matrix.core.fleet.wellformed import flaw
from fp8matrix.core.results.cells import cell_id, grouped
from fp8matrix.core.results.result import Result
from fp8matrix.core.results.runs import Environment, OpDescription, Report, Request, Unreached, Untested
from fp8matrix.service.archive.problems import first_problem


@dataclass(frozen=True)
class Earlier:
    path: Path
    reports: dict[str, Report]  # By target.


def _checked(result: Result) -> Result:
    if problem := flaw(result):
        raise ValueError(problem)
    return result


class Run(BaseModel):
    target: str
    version: str
    environment: Environment
    is_bundled: bool | None = None
    bundle: str | None = None
    request: Request | None = None
    untested: tuple[Untested, ...] = ()
    unreached: tuple[Unreached, ...] = ()
    notes: tuple[str, ...] = ()
    agrees_with: str | None = None
    installed: bool = True
    ops: dict[str, OpDescription] = {}


class Document(BaseModel):
    finished_at: AwareDatetime | None = None
    runs: list[Run]
    results: list[Annotated[Result, AfterValidator(_checked)]]

    @model_validator(mode="after")
    def _each_cell_once(self) -> Self:
        for cell, times in Counter(map(cell_id, self.results)).items():
            if times > 1:
                raise ValueError(f"`{cell.row}` of {cell.target} has {times} results on {cell.arch}")
        return self

    def reports(self) -> list[tuple[Run, Report]]:
        """Of the targets that have results."""
        results = grouped(self.results, lambda result: result.target)
        return [(run, _report(run, results[run.target])) for run in self.runs if run.target in results]


def _report(run: Run, results: list[Result]) -> Report:
    remarks = run.untested, run.unreached, run.notes, run.agrees_with, run.installed, run.ops
    return Report(run.target, run.version, run.environment, tuple(results), *remarks)


def parse(data: bytes) -> Document:
    """It raises `ValidationError`."""
    return Document.model_validate_json(data.removeprefix(BOM_UTF8))


def read(path: Path) -> Earlier:
    try:
        document = parse(path.read_bytes())
    except OSError as error:
        raise UsageError(
            f"--against: cannot read `{path}`: {error.strerror}. `--json FILE` writes one."
        ) from error
    except ValidationError as error:
        raise UsageError(
            f"--against: `{path}` is not a report that `--json` wrote. {first_problem(error)}."
        ) from None
    return Earlier(
        path,
        {
            run.target: Report(run.target, run.version, run.environment, report.results)
            for run, report in document.reports()
        },
    )
