"""Answers from a service."""

from typing import TypeVar
from urllib.parse import quote

from fp8matrix.core.fleet.client import Client
from fp8matrix.core.fleet.protocol import API_PREFIX
from fp8matrix.service.common.filters import Filter
from fp8matrix.service.common.schemas import CellDetail, CellSummary
from fp8matrix.service.matrix.ask.records import Answers, Question
from fp8matrix.service.matrix.records import CellHistory, Exploration, FindingInfo, FindingList, Summary

Reply = TypeVar("Reply")


class Served:
    def __init__(self, client: Client) -> None:
        self._client = client

    def _get(self, kind: type[Reply], path: str, **parameters: str) -> Reply:
        return self._client.ask(kind, "GET", path, params=parameters or None)

    def file(self, name: str, wanted: Filter) -> bytes:
        return self._client.send("GET", f"/{name}", params=wanted.parameters)

    def summary(self, wanted: Filter) -> Summary:
        return self._get(Summary, "/summary", **wanted.parameters)

    def findings(self, wanted: Filter) -> list[FindingInfo]:
        found: list[FindingInfo] = []
        after: str | None = ""
        while after is not None:
            page = self._get(FindingList, "/findings", after=after, **wanted.parameters)
            found, after = [*found, *page.findings], page.next_after
        return found

    def ask(self, question: Question) -> Answers:
        return self._client.ask(Answers, "POST", "/ask", question)

    def cell(self, cell: CellSummary) -> tuple[CellDetail, CellHistory]:
        place = cell.url.removeprefix(f"{API_PREFIX}/cells")
        return self._get(CellDetail, f"/cells{place}"), self._get(CellHistory, f"/history{place}")

    def explore(self, op: str, number: str, wanted: Filter) -> Exploration:
        return self._get(Exploration, f"/casts/{quote(op, safe='')}", x=number, **wanted.parameters)
