"""All 2^32 inputs of a cast.

In bit order the output is a step function. The target converts a chunk of inputs, only the places
where the output changes come back, and the host compares each span with the oracle.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fp8matrix.core.results.cases import SWEEP
from fp8matrix.suites.check.judge import Judge
from fp8matrix.suites.check.subject import Callee, Changes, Counts, Memory
from fp8matrix.suites.oracle import Bits, Indices, Mask
from fp8matrix.suites.storage.packing import MARGIN_BYTES, Case, guard_bytes
from fp8matrix.suites.storage.views import Bytes, View

INPUTS = 1 << 32
SMALLEST_CHUNK = 1 << 16
TALLY_SPAN = 1 << 20
_SPECIAL = np.abs((np.arange(256) + 64) % 128 - 64) < 8  # The codes of zeros, NaNs, infs and the largest.


@dataclass(frozen=True)
class Spans:
    """`counts[i]` inputs, the first of them `starts[i]`, share a row of the domain and gave `got[i]`."""

    starts: Counts
    counts: Counts
    rows: Indices
    got: Bits
    still_poison: Mask
    contiguous: bool  # False when the outputs were only counted, so that a span may have holes.
    overran: bool = False  # Bytes next to the output were written.


@cache
def chunk_case(size: int, start: int = 0) -> Case:
    """The call that converts a chunk, in the `chunk_bytes` from `start` on."""
    x_at = start + MARGIN_BYTES
    out_at = x_at + 4 * size + MARGIN_BYTES
    return Case(SWEEP, {"x": View(x_at, (size,), (1,)), "out": View(out_at, (size,), (1,))})


def chunk_bytes(size: int) -> int:
    return 3 * MARGIN_BYTES + 5 * size


def choose_chunk(callee: Callee, memory: Memory) -> int | str:
    """The largest chunk that fits and that the callee takes, or why there is none."""
    chunk, room = memory.sweep_chunk, memory.room()
    while True:
        reason = callee.refusal(chunk_case(chunk)) or (
            "too little memory is free" if chunk_bytes(chunk) > room else None
        )
        if reason is None:
            return chunk
        if (chunk := chunk // 2) < SMALLEST_CHUNK:
            return reason


class Sweep:
    def __init__(self, judge: Judge, memory: Memory, callee: Callee, chunk: int) -> None:
        self.chunk = chunk
        self._judge, self._memory, self._callee = judge, memory, callee
        self._cuts = judge.domain.columns["x"].astype(np.int64)
        self._firsts = np.arange(0, INPUTS, chunk)

    def _breakpoints(self) -> Indices:
        """The rows at which the oracle's answer changes."""
        options = self._judge.answer().options
        changed = np.zeros(len(self._cuts), bool)
        changed[0] = True
        for option in options:
            changed[1:] |= option[1:] != option[:-1]
        return np.flatnonzero(changed)

    def _poisons(self, second: bool) -> Bytes:
        """For each chunk, an ordinary code that is neither an answer in it nor next to one."""
        answers, rows = self._judge.answer().options[0], self._breakpoints()
        taken = np.zeros((len(self._firsts), 258), bool)
        taken[self._cuts[rows] // self.chunk, answers[rows] + np.intp(1)] = True
        taken[np.arange(len(self._firsts)), answers[self._row(self._firsts)] + np.intp(1)] = True
        taken = taken[:, :-2] | taken[:, 1:-1] | taken[:, 2:]
        taken |= _SPECIAL
        if second:
            taken[np.arange(len(taken)), taken.argmin(axis=1)] = True
        return np.asarray(taken.argmin(axis=1), np.uint8)

    def _row(self, inputs: Counts) -> Indices:
        return np.searchsorted(self._cuts, inputs, "right") - 1

    def start(self, chunks: range | None = None, *, second_poison: bool = False) -> Callable[[], Spans]:
        """Over all the chunks, or some. The host is free until it calls the function that this returns."""
        numbers, poisons = chunks or range(len(self._firsts)), self._poisons(second_poison)
        memory, guard = self._memory, guard_bytes(MARGIN_BYTES)
        memory.reserve(chunk_bytes(self.chunk))
        cases = memory.sweep_cases(self._callee, self.chunk)
        outs = [case.views["out"] for case in cases]
        guards = [offset for out in outs for offset in (out.offset - MARGIN_BYTES, out.offset + out.numel)]
        for offset in guards:
            memory.write(offset, guard)
        changes = memory.steps(self._callee, cases, numbers, self.chunk, poisons)

        def finish() -> Spans:
            breaks = self._cuts[self._breakpoints()]  # Of the dialect by now found, while the GPU works.
            found = changes()
            overran = any((memory.read(offset, MARGIN_BYTES) != guard).any() for offset in guards)
            return replace(self._spans(found, breaks, numbers, poisons), overran=overran)

        return finish

    def run(self, chunks: range | None = None, *, second_poison: bool = False) -> Spans:
        return self.start(chunks, second_poison=second_poison)()

    def _spans(self, changes: Changes | None, breaks: Counts, chunks: range, poisons: Bytes) -> Spans:
        def spans(starts: Counts, counts: Counts, got: Bytes) -> Spans:
            still_poison = got == poisons.take(starts // self.chunk)
            canonical = self._judge.op.canonical(got)
            return Spans(starts, counts, self._row(starts), canonical, still_poison, changes is not None)

        if changes is None:
            tallies = (self._tally(number, poisons) for number in chunks)
            return spans(*(np.concatenate(parts) for parts in zip(*tallies, strict=True)))
        end = chunks.stop * self.chunk
        few = spans(*_split(changes, breaks, end))
        # Telling causes and dialects apart needs every cut; a right cast needs only the breakpoints.
        return spans(*_split(changes, self._cuts, end)) if self._judge.wrong(few.rows, few.got).any() else few

    def _tally(self, number: int, poisons: Bytes) -> tuple[Counts, Counts, Bytes]:
        first = number * self.chunk
        inside = self._cuts[(self._cuts > first) & (self._cuts < first + self.chunk)] - first
        edges = np.union1d(inside, [*range(0, self.chunk, TALLY_SPAN), self.chunk])
        counts, earliest = self._memory.tally(self._callee, number, self.chunk, poisons, edges)
        spans, codes = np.nonzero(counts)
        return first + earliest[spans, codes], counts[spans, codes], codes.astype(np.uint8)


def _split(changes: Changes, cuts: Counts, end: int) -> tuple[Counts, Counts, Bytes]:
    """Cuts the target's steps at the oracle's."""
    order = np.argsort(changes[0])
    inputs, outputs = changes[0][order], changes[1][order]
    starts = np.concatenate([inputs, cuts[(cuts >= inputs[0]) & (cuts < end)]])
    starts.sort(kind="stable")
    counts = np.diff(starts, append=end)
    starts, counts = starts[counts > 0], counts[counts > 0]
    return starts, counts, outputs.take(np.searchsorted(inputs, starts, "right") - 1)
