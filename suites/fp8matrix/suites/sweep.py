"""All 2^32 inputs of a cast.

In bit order the output is a step function. The target converts a chunk of inputs, only the places
where the output changes come back, and the host compares each span with the oracle.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fp8matrix.suites.judge import Judge
from fp8matrix.suites.oracle import Bits, Indices, Mask
from fp8matrix.suites.plan import MARGIN_BYTES, Bytes, Case, View
from fp8matrix.suites.subject import Callee, Counts, Memory

INPUTS = 1 << 32
SMALLEST_CHUNK = 1 << 16
TALLY_SPAN = 1 << 20


@dataclass(frozen=True)
class Spans:
    """`counts[i]` inputs, the first of them `starts[i]`, share a row of the domain and gave `got[i]`."""

    starts: Counts
    counts: Counts
    rows: Indices
    got: Bits
    still_poison: Mask
    contiguous: bool  # False when the outputs were only counted, so that a span may have holes.


def _case(chunk: int) -> Case:
    out_at = 2 * MARGIN_BYTES + 4 * chunk
    return Case("sweep", {"x": View(MARGIN_BYTES, (chunk,), (1,)), "out": View(out_at, (chunk,), (1,))})


def _size(chunk: int) -> int:
    return 3 * MARGIN_BYTES + 5 * chunk


def choose_chunk(callee: Callee, memory: Memory) -> int | str:
    """The largest chunk that fits and that the callee takes, or why there is none."""
    chunk, room = memory.sweep_chunk, memory.room()
    while True:
        reason = callee.refusal(_case(chunk)) or (
            "too little memory is free" if _size(chunk) > room else None
        )
        if reason is None:
            return chunk
        if (chunk := chunk // 2) < SMALLEST_CHUNK:
            return reason


class Sweep:
    def __init__(self, judge: Judge, memory: Memory, call: Callable[[Case], object], chunk: int) -> None:
        self.chunk = chunk
        self._judge, self._memory, self._call = judge, memory, call
        self._case = _case(chunk)
        self._cuts = judge.domain.columns["x"].astype(np.int64)
        self._firsts = np.arange(0, INPUTS, chunk)

    def _poisons(self, second: bool) -> Bytes:
        """For each chunk, an ordinary code that is neither an answer in it nor next to one."""
        answers = self._judge.answer().options[0]
        taken = np.zeros((len(self._firsts), 258), bool)
        taken[self._cuts // self.chunk, answers + np.intp(1)] = True
        taken[np.arange(len(self._firsts)), answers[self._row(self._firsts)] + np.intp(1)] = True
        taken = taken[:, :-2] | taken[:, 1:-1] | taken[:, 2:]
        taken[:, np.abs((np.arange(256) + 64) % 128 - 64) < 8] = True  # Zeros, NaNs, infs and the largest.
        free = np.cumsum(~taken, axis=1)
        return np.asarray(np.argmax(free > second, axis=1), np.uint8)

    def _row(self, inputs: Counts) -> Indices:
        return np.searchsorted(self._cuts, inputs, "right") - 1

    def _convert(self, number: int, poison: int) -> int:
        x, out = self._case.views.values()
        self._memory.count_up(x.offset, number * self.chunk, out.offset, poison, self.chunk)
        self._call(self._case)
        return out.offset

    def run(self, chunks: Sequence[int] | None = None, *, second_poison: bool = False) -> Spans:
        """Over all the chunks, or some adjacent ones."""
        chunks = chunks or range(len(self._firsts))
        poisons = self._poisons(second_poison)
        self._memory.reserve(_size(self.chunk))
        for number in chunks:
            self._memory.note_steps(
                self._convert(number, int(poisons[number])), number * self.chunk, self.chunk
            )
        if steps := self._memory.take_steps():
            starts, counts, got = self._split(*steps, end=(chunks[-1] + 1) * self.chunk)
        else:
            tallies = (self._tally(number, int(poisons[number])) for number in chunks)
            starts, counts, got = (np.concatenate(parts) for parts in zip(*tallies, strict=True))
        still_poison = got == poisons.take(starts // self.chunk)
        return Spans(
            starts, counts, self._row(starts), self._judge.op.canonical(got), still_poison, bool(steps)
        )

    def _split(self, inputs: Counts, outputs: Bytes, end: int) -> tuple[Counts, Counts, Bytes]:
        """Cuts the target's steps at the oracle's."""
        order = np.argsort(inputs)
        inputs = inputs[order]
        starts = np.concatenate([inputs, self._cuts[(self._cuts >= inputs[0]) & (self._cuts < end)]])
        starts.sort(kind="stable")
        counts = np.diff(starts, append=end)
        starts, counts = starts[counts > 0], counts[counts > 0]
        return starts, counts, outputs[order].take(np.searchsorted(inputs, starts, "right") - 1)

    def _tally(self, number: int, poison: int) -> tuple[Counts, Counts, Bytes]:
        first = number * self.chunk
        inside = self._cuts[(self._cuts > first) & (self._cuts < first + self.chunk)] - first
        edges = np.union1d(inside, [*range(0, self.chunk, TALLY_SPAN), self.chunk])
        counts, earliest = self._memory.tally(self._convert(number, poison), edges)
        spans, codes = np.nonzero(counts)
        return first + earliest[spans, codes], counts[spans, codes], codes.astype(np.uint8)
