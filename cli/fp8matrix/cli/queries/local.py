"""Answers from this machine's database, with no service. Whoever can open it may see all of it."""

from fp8matrix.core.errors import MachineError
from fp8matrix.service.common.access import OPERATOR
from fp8matrix.service.common.filters import Filter
from fp8matrix.service.common.schemas import CellDetail, CellSummary
from fp8matrix.service.db.database import Database
from fp8matrix.service.matrix import cells, counts, explorer, exports, findings, history, matrix
from fp8matrix.service.matrix.ask import answers
from fp8matrix.service.matrix.ask.records import Answers, Question
from fp8matrix.service.matrix.records import CellHistory, Exploration, FindingInfo, Summary
from fp8matrix.service.projects import targets

_EXPORTS = {"matrix.csv": exports.as_csv, "matrix.md": exports.as_markdown, "badge.svg": exports.as_badge}


class Local:
    def __init__(self, database: Database) -> None:
        if not targets.listing(database, OPERATOR).targets:
            raise MachineError(
                f"the database {database.engine.url} has no results. Get some with `fp8matrix import FILE` "
                "or `fp8matrix up`, or ask a service with --server URL."
            )
        self._as_operator = database, OPERATOR

    def file(self, name: str, wanted: Filter) -> bytes:
        if name in _EXPORTS:
            return matrix.export(*self._as_operator, wanted, _EXPORTS[name]).body
        if name == "site.zip":
            from fp8matrix.service.web.dashboard import site  # Nothing else needs the templates.

            return site.archive(*self._as_operator, wanted).body
        return matrix.document(*self._as_operator, wanted, "", None).body

    def summary(self, wanted: Filter) -> Summary:
        return counts.summary(matrix.table(*self._as_operator, wanted))

    def findings(self, wanted: Filter) -> list[FindingInfo]:
        return findings.of_table(*self._as_operator, matrix.table(*self._as_operator, wanted))

    def ask(self, question: Question) -> Answers:
        return answers.ask(*self._as_operator, question)

    def cell(self, cell: CellSummary) -> tuple[CellDetail, CellHistory]:
        place = cell.target, cell.arch, cell.row, cell.version
        return cells.detail(*self._as_operator, *place), history.of_cell(*self._as_operator, *place)

    def explore(self, op: str, number: str, wanted: Filter) -> Exploration:
        return explorer.explore(*self._as_operator, op, number, wanted)
