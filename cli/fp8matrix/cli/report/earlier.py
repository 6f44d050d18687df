"""Reads the reports back from an earlier `--json` file."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ValidationError, model_validator

from fp8matrix.core.cells import cell_id, grouped, suite_of
from fp8matrix.core.errors import UsageError
from fp8matrix.core.protocol import ARCHS
from fp8matrix.core.ranges import cast_dtypes
from fp8matrix.core.results import Result, Steps
from fp8matrix.core.runs import Environment, Report
from fp8matrix.suites.catalog import OPS


@dataclass(frozen=True)
class Earlier:
    path: Path
    reports: dict[str, Report]  # By target.


def _fits(op: str, steps: Steps, ranges: tuple[tuple[int, int], ...]) -> bool:
    source, destination = cast_dtypes(op)
    return (
        len(steps.starts) == len(steps.outputs)
        and steps.starts[:1] == (0,)
        and list(steps.starts) == sorted(set(steps.starts))
        and steps.starts[-1] < 1 << source.bits
        and all(0 <= bits < 1 << destination.bits for bits in steps.outputs)
        and all(0 <= first <= last < 1 << source.bits for first, last in ranges)
    )


def _checked(result: Result) -> Result:
    if unknown := {result.arch, *result.exists_on}.difference(ARCHS):
        raise ValueError(f"unknown architecture `{min(unknown)}`")
    is_cast = suite_of(result.op) == "cast"
    if (
        result.steps
        and result.op in OPS
        and not (is_cast and _fits(result.op, result.steps, result.wrong_ranges))
    ):
        raise ValueError(f"`steps` is not a function of the inputs of `{result.op}`")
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
