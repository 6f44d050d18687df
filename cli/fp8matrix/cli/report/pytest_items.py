"""Cells as pytest items. The run happens at collection, since it alone knows which cells there are."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from fp8matrix.cli.options import as_meant, split_commas
from fp8matrix.cli.report.cases import Case, Ending, cases
from fp8matrix.cli.report.execute import measure
from fp8matrix.cli.report.files import read_baseline
from fp8matrix.cli.report.outcome import Outcome
from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.core.results.result import Depth, Evidence
from fp8matrix.core.results.runs import Request
from fp8matrix.core.text.safe import one_line
from fp8matrix.worker.machine import discover


class CellTest(pytest.Item):
    def __init__(self, *, case: Case, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case
        if case.evidence:
            self.user_properties.append(("evidence", case.evidence.value))

    def setup(self) -> None:
        if self.case.ending is Ending.ERROR:  # pytest calls a failure at this stage an error.
            self._fail()

    def runtest(self) -> None:
        if self.case.ending is Ending.SKIPPED:
            pytest.skip(self.case.message)
        if self.case.ending is Ending.ACCEPTED:
            pytest.xfail(self.case.message)
        if self.case.ending is not Ending.PASSED:
            self._fail()

    def _fail(self) -> None:
        pytest.fail(f"{self.case.message}\n\n{self.case.detail}".rstrip(), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class Matrix(pytest.Collector):
    def _outcomes(self) -> list[Outcome]:
        option = self.config.option
        requests = [
            Request(
                target,
                split_commas("--fp8matrix-arch", option.fp8matrix_arch),
                split_commas("--fp8matrix-op", option.fp8matrix_op),
                split_commas("--fp8matrix-suite", option.fp8matrix_suite),
                Depth(option.fp8matrix_depth) if option.fp8matrix_depth else None,
                min_evidence=Evidence(option.fp8matrix_min_evidence),
            )
            for target in dict.fromkeys(map(as_meant, option.fp8matrix))
        ]
        baseline = read_baseline(Path(option.fp8matrix_baseline)) if option.fp8matrix_baseline else None
        return measure(requests, baseline, discover(), device=None)

    def collect(self) -> Iterator[CellTest]:
        try:
            outcomes = self._outcomes()
        except (UsageError, MachineError) as error:
            raise self.CollectError(str(error)) from error
        for outcome in outcomes:
            for case in cases(outcome):
                name = f"{one_line(outcome.report.target)}[{case.name}-{case.arch}]"
                yield CellTest.from_parent(self, name=name, case=case)
