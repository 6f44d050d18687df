"""A Markdown report, for a job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from textwrap import indent

from fp8matrix.cli.report import prose
from fp8matrix.cli.report.matrix import Matrix, Tone, fold
from fp8matrix.cli.report.outcome import Outcome
from fp8matrix.cli.report.text import one_line, printable

MAX_BYTES = 1_000_000  # GitHub drops a step's summary that is over 1 MiB.

_MAX_LINE = 2000
_CUT = "\nThe report is cut short here. The JSON report has all of it.\n"
_QUOTED = re.compile(r"`([^`]+)`")
# An escape does not stop GitHub from linking addresses, mentions, issue numbers and emoji; code does.
_LINKED = re.compile(r"(\S*(?:[@#$]\w|://|www\.|:[\w+-]+:)\S*)", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
_NUMBERED = re.compile(r"^(\d+)([.)](?: |$))")


def _fence(text: str) -> str:
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))


def code(text: str) -> str:
    fence = _fence(text)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _escaped(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


def literal(text: str) -> str:
    """One line that shows as it is, with `quoted` names as code."""
    line = one_line(text).strip()
    line = line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]}..."
    pieces: list[tuple[bool, str]] = []
    for place, part in enumerate(_QUOTED.split(line)):
        for inner, piece in enumerate([part] if place % 2 else _LINKED.split(part)):
            is_code = bool(place % 2 or inner % 2)
            if pieces and pieces[-1][0] == is_code:  # Two spans that touch would merge their fences.
                pieces[-1] = is_code, pieces[-1][1] + piece
            elif piece:
                pieces.append((is_code, piece))
    return "".join(code(piece) if is_code else _escaped(piece) for is_code, piece in pieces)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table(matrix: Matrix) -> Iterator[str]:
    yield _row(["Op", *(f"{', '.join(c.archs)}<br>{c.evidence}" for c in matrix.columns), "Causes"])
    yield _row(["---"] * (len(matrix.columns) + 2))
    for row, label in enumerate(matrix.labels):
        entries = (column.entries[row] for column in matrix.columns)
        shown = (
            f"**{_escaped(text)}**" if tone is Tone.FAULT else _escaped(text) for text, tone, _ in entries
        )
        yield _row([code(one_line(label)).replace("|", r"\|"), *shown, matrix.causes[row]])
    yield f"\n{literal('; '.join(matrix.legend))}"


def _folded(script: str) -> str:
    """Inside a list item. The fence is longer than any in the script, so that nothing in it can close it."""
    fence = max("```", _fence(script), key=len)
    source = f"{fence}python\n{printable(script).rstrip()}\n{fence}"
    block = f"<details><summary>Reproducer</summary>\n\n{source}\n\n</details>"
    return f"\n{indent(block, '  ')}\n"


def _section(section: prose.Section) -> Iterator[str]:
    yield f"\n### {section.heading}\n"
    for item in section.items:
        yield f"- {literal(item.headline)}"
        for detail in item.details:
            yield f"{'    ' if detail.startswith(' ') else '  '}- {literal(detail)}"
        if item.command:
            yield f"  - {code(one_line(item.command))}"
        if item.reproducer:
            yield _folded(item.reproducer)


def _lines(outcomes: Sequence[Outcome]) -> Iterator[str]:
    yield "# fp8matrix\n"
    for outcome in outcomes:  # First, so that no verdict is lost to the size limit.
        yield f"- {code(one_line(outcome.report.target))}: **{literal(prose.conclusion(outcome))}**"
    for outcome in outcomes:
        report = outcome.report
        yield f"\n## {literal(f'{report.target} {report.version}')}\n"
        yield f"{literal(prose.setting(report))}\n"
        if report.results:
            yield from _table(fold(report))
            yield ""
            yield from (f"- {tally}" for tally in prose.tallies(report))
        for section in prose.sections(outcome):
            yield from _section(section)


def render(outcomes: Sequence[Outcome]) -> bytes:
    pieces = [f"{piece}\n".encode() for piece in _lines(outcomes)]
    if sum(map(len, pieces)) <= MAX_BYTES:
        return b"".join(pieces)
    fitting = sum(size <= MAX_BYTES - len(_CUT) for size in accumulate(map(len, pieces)))
    return b"".join(pieces[:fitting]) + _CUT.encode()
