"""A baseline as TOML: under each op, a line for each state and the architectures that share it."""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from fp8matrix.core.archs import in_order, parse_arch
from fp8matrix.core.baseline import Baseline
from fp8matrix.core.cells import CellId, grouped
from fp8matrix.core.errors import UsageError, suggestion
from fp8matrix.core.results import HONEST_LIMITS, RAN, Cause, Depth, Evidence, Verdict, in_cause_order
from fp8matrix.core.states import State, Values
from fp8matrix.core.toml_errors import syntax_problem

FORMAT = 1

_HEADER = """\
# The accepted state of every cell, for `fp8matrix run --baseline`.
# `--write-baseline` rewrites this file. It keeps each `reason`, and no comments.
"""

Ranges = tuple[tuple[int, int], ...]
Fields = dict[str, object]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Line(_Strict):
    archs: Annotated[list[str], Field(min_length=1)]
    verdict: Literal["pass", "reachable", "wrong", "unreachable", "crashed"] | None = None
    if_renamed: Literal["pass", "wrong", "crashed"] | None = None
    causes: list[Cause] = []
    evidence: Evidence = Evidence.COMPILED
    depth: Depth | None = None
    seed: NonNegativeInt | None = None
    dialect: dict[str, str] = {}
    mismatches: NonNegativeInt = 0
    suite_version: int | None = None
    ranges: str | None = None
    without: list[str] = []
    skipped: NonNegativeInt = 0
    fallback: bool = False
    reason: str = ""


class _Target(_Strict):
    archs: list[str] = []
    ops: dict[str, list[_Line]] = {}


class _File(_Strict):
    format: int
    targets: dict[str, _Target] = {}
    ranges: dict[str, list[tuple[NonNegativeInt, NonNegativeInt]]] = {}


_arch = cache(parse_arch)


def _state(line: _Line, ranges: Mapping[str, Ranges]) -> State | Values:
    if (line.verdict is None) == (line.if_renamed is None):
        raise UsageError("it needs either `verdict` or `if_renamed`.")
    verdict = Verdict(line.verdict or line.if_renamed or "")
    causes = in_cause_order(line.causes)
    if bool(causes) == (verdict in (Verdict.PASS, Verdict.REACHABLE)):
        raise UsageError(f"`{verdict}` {'has no' if causes else 'needs its'} `causes`.")
    if verdict not in RAN:
        return State(verdict, causes, line.evidence, reason=line.reason)
    if line.seed is None or line.evidence is Evidence.COMPILED:
        raise UsageError(f"`{verdict}` needs a `seed`, and `evidence` that is native or forwarded.")
    if line.ranges and line.ranges not in ranges:
        raise UsageError(f"the table `ranges` has no `{line.ranges}`.")
    return Values(
        verdict,
        line.evidence,
        line.depth,
        line.seed,
        causes,
        tuple(sorted(line.dialect.items())),
        line.mismatches,
        line.suite_version,
        ranges[line.ranges] if line.ranges else (),
        tuple(sorted(line.without)),
        line.skipped,
        line.reason,
        line.fallback,
    )


def _row(lines: list[_Line], ranges: Mapping[str, Ranges]) -> dict[str, State]:
    """One op's state on each architecture."""
    reach: dict[str, State] = {}
    values: dict[str, list[Values]] = {}
    for number, line in enumerate(lines, 1):
        try:
            state = _state(line, ranges)
            for arch in map(_arch, line.archs):
                known = values.setdefault(arch, [])
                if arch in reach if isinstance(state, State) else any(map(state.is_like, known)):
                    raise UsageError(f"{arch} already has a state of this kind. Keep one of them.")
                if isinstance(state, State):
                    reach[arch] = state
                else:
                    known.append(state)
        except UsageError as error:
            raise UsageError(f"entry {number}: {error}") from None
    reachable = State(Verdict.REACHABLE)
    return {
        arch: replace(reach.get(arch, reachable), values=tuple(sorted(known, key=lambda each: each.rank)))
        for arch, known in values.items()
    }


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    steps = (f", entry {step + 1}," if isinstance(step, int) else f".{_key(step)}" for step in first["loc"])
    place = "".join(steps).replace(",.", ", ").strip(".,")
    if first["type"] != "extra_forbidden":
        return f"{place}: {first['msg']}."
    keys = {1: _File.model_fields, 3: _Target.model_fields}.get(len(first["loc"]), _Line.model_fields)
    return f"{place}: unknown key. {suggestion(str(first['loc'][-1]), keys)}"


def parse(text: str, name: str) -> Baseline:
    """`name` is what messages call the file."""
    try:
        document = tomllib.loads(text)
        if "format" not in document:
            raise UsageError(
                f"{name}: not a baseline: it has no `format = {FORMAT}`. --write-baseline writes one."
            )
        if isinstance(document["format"], str):
            raise UsageError(f"{name}: `format` is a number, with no quotes. Write `format = {FORMAT}`.")
        if document["format"] != FORMAT:
            raise UsageError(
                f"{name}: this version of fp8matrix reads baselines with `format = {FORMAT}`, and this file "
                f"has {document['format']!r}. Upgrade, or delete it and use --write-baseline."
            )
        file = _File.model_validate(document)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{name}: not a baseline in TOML: {syntax_problem(error, text)}") from None
    except ValidationError as error:
        raise UsageError(f"{name}: {_problem(error)}") from None
    ranges = {key: tuple(sorted(pairs)) for key, pairs in file.ranges.items()}
    baseline = Baseline()
    for target, table in file.targets.items():
        place = "archs:"
        try:
            baseline.own_archs[target] = tuple(map(_arch, table.archs))
            for op, lines in table.ops.items():
                place = f'ops."{op}",'
                for arch, state in _row(lines, ranges).items():
                    baseline.cells[CellId(target, op, arch)] = state
        except UsageError as error:
            raise UsageError(f"{name}: targets.{_key(target)}.{place} {error}") from None
    return baseline


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml(name)


def _toml(value: object) -> str:
    """On one line, which TOML writers do not promise, so that a review shows one line for a state."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_toml(each)}' for key, each in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _ranges_key(ranges: Ranges) -> str:
    return hashlib.sha256(repr(ranges).encode()).hexdigest()[:12]


def _fields(state: State | Values, behind_name: bool) -> Fields:
    fields: Fields = {"if_renamed" if behind_name else "verdict": state.verdict, "causes": state.causes}
    if state.evidence is not Evidence.COMPILED:
        fields["evidence"] = state.evidence
    if isinstance(state, Values):
        fields |= {
            "depth": state.depth,
            "seed": state.seed,
            "dialect": dict(state.dialect),
            "mismatches": state.mismatches,
            "suite_version": state.suite_version,
            "ranges": state.wrong_ranges and _ranges_key(state.wrong_ranges),
            "without": state.without,
            "skipped": state.skipped,
            "fallback": state.fallback,
        }
    shown = {key: value for key, value in fields.items() if value or key == "seed"}
    needs_reason = not HONEST_LIMITS.issuperset(state.causes)
    return shown | {"reason": state.reason} if state.reason or needs_reason else shown


def _parts(state: State) -> Iterator[tuple[State | Values, bool]]:
    """The states that get a line. Checked values imply that the kernel is reachable."""
    if state.causes or state.reason or not state.values:
        yield State(state.verdict, state.causes, state.evidence, reason=state.reason), False
    yield from ((values, bool(state.causes)) for values in state.values)


def _op(op: str, row: Mapping[str, State]) -> str:
    parts = ((part, arch) for arch in in_order(row) for part in _parts(row[arch]))
    lines = [
        _toml({"archs": [arch for _, arch in alike]} | _fields(*part))
        for part, alike in grouped(parts, lambda pair: pair[0]).items()
    ]
    body = lines[0] if len(lines) == 1 else "".join(f"\n  {line}," for line in lines) + "\n"
    return f"{_toml(op)} = [{body}]"


def render(baseline: Baseline) -> str:
    """The same text for the same baseline, in whatever order its cells were added."""
    lines = [_HEADER, f"format = {FORMAT}"]
    for target, cells in grouped(sorted(baseline.cells), lambda cell: cell.target).items():
        lines += [f"\n[targets.{_key(target)}]", f"archs = {_toml(baseline.own_archs.get(target, ()))}"]
        lines += [f"\n[targets.{_key(target)}.ops]"]
        for op, row in grouped(cells, lambda cell: cell.op).items():
            lines.append(_op(op, {cell.arch: baseline.cells[cell] for cell in row}))
    every = {values.wrong_ranges for state in baseline.cells.values() for values in state.values} - {()}
    if every:
        lines.append("\n# The wrong inputs of casts, as the first and last bits of each range.\n[ranges]")
    for key, ranges in sorted((_ranges_key(ranges), ranges) for ranges in every):
        lines.append(f"{key} = [{', '.join(f'[0x{first:X}, 0x{last:X}]' for first, last in ranges)}]")
    return "\n".join(lines) + "\n"
