"""The suites' memory, on the host."""

import ctypes
import mmap
import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from fp8matrix.suites.check.subject import (
    ISLAND_BYTES,
    ISLAND_PITCH,
    ISLANDS,
    MAX_STEPS,
    Callee,
    Changes,
    Counts,
    Differences,
)
from fp8matrix.suites.check.sweep import chunk_case
from fp8matrix.suites.oracle import Bits, Indices
from fp8matrix.suites.storage.packing import ALIGNMENT, Case
from fp8matrix.suites.storage.repeats import Stretch
from fp8matrix.suites.storage.views import Bytes, View

_AT_ONCE = 1 << 18
_NO_ACCESS = 0
_LIBC = ctypes.CDLL(None, use_errno=True)


class HostMemory:
    sweep_chunk = 1 << 18  # Its inputs stay in the CPU's cache.
    queue_bytes = 0

    def __init__(self, room: int) -> None:
        self._room = room
        self.buffer: Bytes = np.empty(0, np.uint8)
        self._islands: Bytes = np.empty(0, np.uint8)
        self._ramp = np.arange(self.sweep_chunk, dtype=np.uint32)

    def room(self) -> int:
        return self._room

    def reserve(self, size: int) -> None:
        if size > len(self.buffer):
            self.free()
            raw = np.empty(size + ALIGNMENT, np.uint8)
            self.buffer = raw[-raw.ctypes.data % ALIGNMENT :]

    def map_islands(self, count: int) -> str | None:
        if len(self._islands) < (size := (count + 2) * ISLAND_PITCH):
            area, protect = np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), np.uint8), _LIBC.mprotect
            for start in range(area.ctypes.data, area.ctypes.data + size, ISLAND_PITCH):
                if protect(ctypes.c_void_p(start + ISLAND_BYTES), ISLAND_PITCH - ISLAND_BYTES, _NO_ACCESS):
                    return f"no pages can be unmapped here: {os.strerror(ctypes.get_errno())}"
            self._islands = area
        return None

    def _from(self, offset: int) -> Bytes:
        return self.buffer[offset:] if offset < ISLANDS else self._islands[offset - ISLANDS :]

    def array(self, view: View, dtype: DTypeLike) -> Bits:
        strides = tuple(stride * np.dtype(dtype).itemsize for stride in view.strides)
        return np.ndarray(view.shape, dtype, self._from(view.offset), 0, strides)

    def copy(self, to: int, source: int, size: int) -> None:
        self.write(to, self._from(source)[:size])

    def wait(self) -> None:
        """Nothing is ever queued."""

    def free(self) -> None:
        self.buffer = np.empty(0, np.uint8)

    def write(self, offset: int, data: Bytes) -> None:
        self._from(offset)[: len(data)] = data

    def read(self, offset: int, size: int) -> Bytes:
        return self._from(offset)[:size].copy()

    def _convert(self, callee: Callee, case: Case, first: int, poison: int) -> Bytes:
        x, out = case.views.values()
        inputs = self.buffer[x.offset : x.offset + 4 * x.numel].view(np.uint32)
        np.add(self._ramp[: x.numel], np.uint32(first), out=inputs)
        (outputs := self.buffer[out.offset : out.offset + out.numel]).fill(poison)
        callee(case)
        return outputs

    def sweep_cases(self, callee: Callee, size: int) -> list[Case]:
        return [chunk_case(size)]

    def steps(
        self, callee: Callee, cases: list[Case], chunks: range, size: int, poisons: Bytes
    ) -> Callable[[], Changes | None]:
        (case,), inputs, outputs, count, last = cases, [], [], 0, None
        for chunk in chunks:
            out = self._convert(callee, case, chunk * size, poisons[chunk])
            changes = np.flatnonzero(out[1:] != out[:-1]) + 1
            if out[0] != last or poisons[chunk] != poisons[chunk - 1]:
                changes = np.concatenate([[0], changes])
            if (count := count + len(changes)) > MAX_STEPS:
                return lambda: None
            inputs.append(chunk * size + changes)
            outputs.append(out[changes])
            last = out[-1]
        return lambda: (np.concatenate(inputs), np.concatenate(outputs))

    def tally(
        self, callee: Callee, chunk: int, size: int, poisons: Bytes, edges: Counts
    ) -> tuple[Counts, Counts]:
        out = self._convert(callee, chunk_case(size), chunk * size, poisons[chunk])
        keys = np.repeat(np.arange(len(edges) - 1) * 256, np.diff(edges)) + out
        earliest = np.zeros((len(edges) - 1) * 256, np.int64)
        earliest[keys[::-1]] = self._ramp[:size][::-1]  # The last write wins.
        return np.bincount(keys, minlength=len(earliest)).reshape(-1, 256), earliest.reshape(-1, 256)

    def _pieces(self, stretch: Stretch) -> Iterator[tuple[int, Bits, Bits]]:
        """Each piece's first element, its memory, and as much of the tile."""
        tile = stretch.tile
        elements = self.buffer[stretch.offset : stretch.offset + stretch.size].view(tile.dtype)
        if elements.size:
            tile = np.tile(tile, -(-min(_AT_ONCE, elements.size) // tile.size))
            for start in range(0, elements.size, tile.size):
                yield start, (piece := elements[start : start + tile.size]), tile[: piece.size]

    def fill(self, stretches: Sequence[Stretch]) -> None:
        for stretch in stretches:
            for _, piece, tile in self._pieces(stretch):
                piece[...] = tile

    def _differences(self, stretch: Stretch) -> tuple[int, int]:
        count = first = 0
        for start, piece, tile in self._pieces(stretch):
            if (differs := piece != tile).any():
                first = first if count else (start + int(differs.argmax())) * tile.itemsize
                count += int(np.count_nonzero(differs))
        return count, first

    def differences(self, stretches: Sequence[Stretch]) -> Callable[[], Differences]:
        return list(map(self._differences, stretches)).copy

    def swap(self, offsets: Indices, data: Bits) -> Callable[[], Bits]:
        elements = self.buffer[: len(self.buffer) // data.itemsize * data.itemsize].view(data.dtype)
        old, elements[offsets // data.itemsize] = elements.take(offsets // data.itemsize), data
        return lambda: old
