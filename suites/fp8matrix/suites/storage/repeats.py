"""Big cases, described as repetitions of a small one, so that they can be made and judged where they lie."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fp8matrix.suites.oracle import Bits, Indices
from fp8matrix.suites.storage.packing import MARGIN_BYTES, Case, Draft, aligned, guard_bytes
from fp8matrix.suites.storage.views import Bytes, Shape, View, row_major

GAP = -1  # In place of an element, for what lies between padded rows.


class Along(NamedTuple):
    """One axis of a big operand, which takes these places of the pattern's axis over and over."""

    period: Indices
    length: int


class Marks(NamedTuple):
    """Elements of a big operand that break its repetition. Both count in row-major order."""

    places: Indices
    sources: Indices  # In the pattern.


class Stretch(NamedTuple):
    """So many bytes of memory that repeat a tile. The last repetition may be cut short."""

    offset: int
    size: int
    tile: Bits


@dataclass(frozen=True, eq=False)
class Repeat:
    """A call whose operands, and whose right outputs, are made of the elements of a pattern's."""

    id: str
    pattern: Draft
    axes: Mapping[str, tuple[Along, ...]]  # An operand that is not named stays as it is.
    marks: Mapping[str, Marks] = field(default_factory=dict)
    replaced: Mapping[str, Bits] = field(default_factory=dict)  # Inputs to repeat in place of the pattern's.
    padding: Mapping[str, int] = field(default_factory=dict)  # Elements after each row of a matrix.
    right: Mapping[str, Bits] | None = None  # The pattern's outputs, where no dialect changes them.
    terms: int = 1  # How many each output sums.
    runs: int = 1
    essential: bool = False  # It is worth a compile of its own.
    instead_of: str | None = None  # It runs only if the callee refuses that case.


def cycle(period: int, length: int) -> Along:
    return Along(np.arange(period), length)


@dataclass(frozen=True)
class Grown:
    """One operand of a `Repeat`, at its place in memory."""

    offset: int
    width: int  # Of an element, in bytes.
    pattern: Shape
    axes: tuple[Along, ...]
    order: tuple[int, ...]  # Its axes, from the slowest in memory to the fastest.
    padding: int

    @cached_property
    def view(self) -> View:
        shape = tuple(axis.length for axis in self.axes)
        stored = [shape[axis] for axis in self.order]
        strides = row_major((*stored[:-1], *(length + self.padding for length in stored[-1:])))
        return View(self.offset, shape, tuple(strides[self.order.index(axis)] for axis in range(len(shape))))

    @property
    def end(self) -> int:
        return self.offset + self.view.span * self.width

    def _tile(self, data: Bits | Indices, gap: Bits | int) -> Bits | Indices:
        tile = data.reshape(self.pattern).transpose(self.order)
        is_slowest = True  # Of the axes that are longer than 1. The tile holds one period of that.
        for number, axis in enumerate(self.order):
            period, length = self.axes[axis]
            tile = tile.take(period[:length] if is_slowest else np.resize(period, length), number)
            is_slowest &= length == 1 and not self.padding
        if self.padding:
            tile = np.hstack([tile, np.broadcast_to(gap, (len(tile), self.padding))])
        return tile.ravel()

    def stretch(self, data: Bits) -> Stretch:
        """What its memory holds, if the pattern's elements are these."""
        gap = guard_bytes(self.padding * self.width).view(data.dtype)
        return Stretch(self.offset, self.end - self.offset, np.asarray(self._tile(data, gap), data.dtype))

    @cached_property
    def sources(self) -> Indices:
        """For each element of its tile, the pattern's."""
        return np.asarray(self._tile(np.arange(math.prod(self.pattern)), GAP), np.intp)

    def stored_at(self, places: Indices) -> Indices:
        """From places in row-major order to places in memory, in elements from its first."""
        return np.asarray(np.dot(self.view.strides, np.unravel_index(places, self.view.shape)))

    def place_of(self, stored: int) -> int:
        """The reverse of `stored_at`."""
        place = 0
        for axis in self.order:
            index, stored = divmod(stored, self.view.strides[axis])
            place += index * row_major(self.view.shape)[axis]
        return place

    @property
    def guards(self) -> tuple[Stretch, Stretch]:
        noise: Bytes = guard_bytes(MARGIN_BYTES)
        return Stretch(self.offset - MARGIN_BYTES, MARGIN_BYTES, noise), Stretch(
            self.end, MARGIN_BYTES, noise
        )


@dataclass(frozen=True)
class Placed:
    case: Case
    operands: dict[str, Grown]
    size: int  # Of the buffer, up to its end.


def place(repeat: Repeat, output: str, width: int, by_column: Collection[str], end: int = 0) -> Placed:
    """`width` is that of the first output's elements. `end` is where what lies before it ends."""
    pattern, operands = repeat.pattern, {}
    forms = {name: (data.shape, data.itemsize) for name, data in pattern.operands.items()}
    for name, (shape, size) in (forms | {output: (pattern.rows.shape, width)}).items():
        axes = repeat.axes.get(name) or tuple(cycle(length, length) for length in shape)
        order = list(range(len(shape)))
        if name in by_column:
            order[-2:] = order[-2:][::-1]
        start = aligned(end + 2 * MARGIN_BYTES)
        operands[name] = Grown(start, size, shape, axes, tuple(order), repeat.padding.get(name, 0))
        end = operands[name].end
    views = {name: grown.view for name, grown in operands.items()}
    case = Case(repeat.id, views, pattern.scalars, pattern.axis, pattern.scatters, output, repeat.essential)
    return Placed(case, operands, aligned(end + MARGIN_BYTES))
