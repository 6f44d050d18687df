"""Where a query's answers come from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from fp8matrix.cli.remote import read_token
from fp8matrix.core.errors import UsageError
from fp8matrix.service.common.filters import Filter
from fp8matrix.service.common.schemas import CellDetail, CellSummary
from fp8matrix.service.matrix.ask.records import Answers, Question
from fp8matrix.service.matrix.records import CellHistory, Exploration, FindingInfo, Summary


class Source(Protocol):
    def file(self, name: str, wanted: Filter) -> bytes:
        """By its name in the API, such as `matrix.csv`."""

    def summary(self, wanted: Filter) -> Summary: ...
    def findings(self, wanted: Filter) -> list[FindingInfo]: ...
    def ask(self, question: Question) -> Answers: ...
    def cell(self, cell: CellSummary) -> tuple[CellDetail, CellHistory]: ...
    def explore(self, op: str, number: str, wanted: Filter) -> Exploration: ...


@contextmanager
def opened(server: str | None, token_file: Path | None) -> Iterator[Source]:
    """Each imports only its own library: that of HTTP, or that of SQL."""
    if server:
        from fp8matrix.cli.queries.served import Served
        from fp8matrix.core.fleet.client import Client

        with Client(server, read_token(token_file)) as client:
            yield Served(client)
        return
    if token_file:
        raise UsageError("--token-file is for a service. Name it with --server.")
    from fp8matrix.cli.queries.local import Local
    from fp8matrix.service.db.database import open_database

    with open_database() as database:
        yield Local(database)
