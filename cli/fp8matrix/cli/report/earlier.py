"""Reads the reports back from an earlier `--json` file."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ValidationError, model_validator

from fp8matrix.core.cells import cell_id, grouped
from fp8matrix.core.errors import UsageError
from fp8matrix.core.results import Result
from fp8matrix.core.runs import Environment, Report
from fp8matrix.core.wellformed import flaw


@dataclass(frozen=True)
class Earlier:
    path: Path
    reports: dict[str, Report]  # By target.


def _checked(result: Result) -> Result:
    if problem := flaw(result):
        raise ValueError(problem)
    return result


class _Run(BaseModel):
    target: str
    version: str
    environment: Environment


class _Document(BaseModel):
    runs: list[_Run]
    results: list[Annotated[Result, AfterValidator(_checked)]]

    @model_validator(mode="after")
    def _each_cell_once(self) -> Self:
        for cell, times in Counter(map(cell_id, self.results)).items():
            if times > 1:
                raise ValueError(f"`{cell.op}` of {cell.target} has {times} results on {cell.arch}")
        return self


def read(path: Path) -> Earlier:
    try:
        document = _Document.model_validate_json(path.read_bytes())
    except OSError as error:
        raise UsageError(
            f"--against: cannot read `{path}`: {error.strerror}. `--json FILE` writes one."
        ) from error
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join(
            filter(None, (".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")))
        )
        raise UsageError(f"--against: `{path}` is not a report that `--json` wrote. {problem}.") from None
    results = grouped(document.results, lambda result: result.target)
    return Earlier(
        path,
        {
            run.target: Report(run.target, run.version, run.environment, tuple(results[run.target]))
            for run in document.runs
            if run.target in results
        },
    )
