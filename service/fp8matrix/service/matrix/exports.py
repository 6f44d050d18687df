"""The matrix as CSV, as Markdown and as a badge."""

import csv
import html
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from anybadge import Badge

from fp8matrix.core.report import markdown
from fp8matrix.core.report.rows import Row
from fp8matrix.core.report.view import Count, MatrixView, Tone
from fp8matrix.core.report.wording import UNTESTED, by_evidence, how
from fp8matrix.core.results.cells import grouped, suite_of
from fp8matrix.core.results.variants import parts_of, variant_of
from fp8matrix.core.text.markdown import literal
from fp8matrix.core.text.safe import clipped, one_line
from fp8matrix.service.common.documents import Document
from fp8matrix.service.matrix.columns import Column
from fp8matrix.service.matrix.records import view_of
from fp8matrix.service.matrix.table import Table

_FIELDS = ("target", "version", "op", "arch", "verdict", "evidence", "causes", "fault", "fallback", "dissent")
_BADGE_COLOURS = {
    Tone.FAULT: "#c62f3b",
    Tone.ERROR: "#7445c4",
    Tone.LIMIT: "#96670a",
    Tone.UNCHECKED: "#2b62c6",
    Tone.GOOD: "#17804b",
    Tone.UNTESTED: "#69717f",
}


def _inert(text: str) -> str:
    """A spreadsheet runs a field that starts like a formula, and some also split fields at `;` and tabs."""
    line = re.sub(r"([;\t]\W*?)([=+\-@])", r"\1'\2", one_line(text))
    return f"'{line}" if line.lstrip().startswith(("=", "+", "-", "@")) else line


def _row(column: Column, row: str) -> tuple[str, ...]:
    """In the order of `_FIELDS`, and then the variant."""
    key, cell, (op, variant) = column.key, column.stored[row], parts_of(row)
    dissent = " ".join(f"{other.verdict}/{other.evidence}" for other in cell.dissent)
    outcome = cell.verdict, cell.evidence, " ".join(cell.causes), str(cell.fault).lower()
    return key.target, key.version, op, key.arch, *outcome, cell.fallback or "", dissent, variant or ""


def as_csv(table: Table) -> Document:
    writer = csv.writer(text := io.StringIO())
    fields = (*_FIELDS, "variant") if any(map(variant_of, table.ops)) else _FIELDS
    writer.writerow(fields)
    inert = cache(_inert)  # Thousands of rows share a few hundred texts.
    writer.writerows(map(inert, _row(column, op)[: len(fields)]) for column, op in table.places())
    return Document(text.getvalue().encode(), "text/csv; charset=utf-8")


def _version_markdown(table: Table, target: str) -> Iterator[str]:
    own = table.of(target)
    columns = {column.key.arch: {op: view_of(cell) for op, cell in column.stored.items()} for column in own}
    matrix = MatrixView(table.ops_of(target), columns, is_sparse=table.finding is not None)
    if table.is_clear(own) or not matrix.ops:
        yield f"No {table.wanted.only} in its results." if table.is_clear(own) else "It is untested."
        return
    suites = [Row(suite, ops, is_mixed=True) for suite, ops in grouped(matrix.ops, suite_of).items()]
    yield from markdown.table(matrix, suites, "Suite")
    for suite in suites:
        if tested := [Row(op, [op]) for op in suite.ops if any(op in each for each in columns.values())]:
            yield f"\n<details><summary>{html.escape(one_line(suite.label))}</summary>\n"
            yield from markdown.table(matrix, tested)
            yield "\n</details>"


def _markdown(table: Table) -> Iterator[str]:
    wanted = table.wanted
    yield "# FP8 support"
    if wanted.description:
        yield f"\n{literal(wanted.description)}"
    for version in (each for each in table.versions if table.of(each.target)):
        yield f"\n## {literal(f'{version.target} {version.version}')}\n"
        yield from _version_markdown(table, version.target)
    if wanted.only or wanted.finding:
        yield "\nBold is a fault. What is not listed was filtered out, or is untested."
    else:
        which = "A selected op" if wanted.ops or wanted.suites else "An op"
        yield f"\nBold is a fault. {which} that is not listed is untested."


def as_markdown(table: Table) -> Document:
    return Document(
        "".join(f"{line}\n" for line in _markdown(table)).encode(), "text/markdown; charset=utf-8"
    )


def _badge_text(total: Count) -> str:
    """Only the faults if there are any, and else each verdict, as `pass: 1 native + 2 forwarded`."""
    faults = [tally for tally in total.tallies if tally.fault]
    parts = []
    for word, alike in grouped(faults or total.tallies, lambda t: "faults" if faults else t.verdict).items():
        sums = (f"{sum(t.count for t in same):,} {how(*level)}" for level, same in by_evidence(alike).items())
        parts.append(f"{word}: {' + '.join(sums)}")
    if total.untested and parts and not faults:
        parts.append(f"{total.untested:,} {UNTESTED}")
    return " | ".join(parts) or UNTESTED


def _badge_count(table: Table) -> Count:
    """Unless ops are named, it counts those that have a result, or that a run had to leave out."""
    left_out = {op for column in table.columns if column.stored for op in column.gaps}
    counted = set(table.ops) if table.wanted.ops or table.wanted.suites else left_out.union(table.tested_ops)
    own = {each.target: [op for op in table.ops_of(each.target) if op in counted] for each in table.versions}
    untested = sum(table.count(table.of(target), ops).untested for target, ops in own.items())
    return Count(tallies=table.count(table.columns, table.ops).tallies, untested=untested)


def as_badge(table: Table) -> Document:
    wanted, is_clear = table.wanted, table.is_clear(table.columns)
    total = _badge_count(replace(table, ops=table.candidates) if is_clear else table)
    text = f"no {wanted.only} | {_badge_text(total)}" if is_clear else _badge_text(total)
    narrowed = filter(None, (wanted.only and f"only {wanted.only}", wanted.finding and "one finding"))
    label = " ".join(["fp8", *narrowed, *wanted.targets, *wanted.archs, *wanted.suites, *wanted.ops])
    badge = Badge(clipped(label, 60), text, default_color=_BADGE_COLOURS[total.tone], num_padding_chars=0.7)
    badge.mask_str = "shape"  # By default it counts the badges made so far, and no ETag would ever match.
    badge.get_text_width = cache(badge.get_text_width)  # It is slow, and asked two things 24 times.
    return Document(badge.badge_svg_text.encode(), "image/svg+xml")
