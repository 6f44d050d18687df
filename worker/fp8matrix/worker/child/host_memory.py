"""The suites' memory, on the host."""

import numpy as np

from fp8matrix.suites.plan import ALIGNMENT, Bytes
from fp8matrix.suites.subject import MAX_STEPS, Counts

_COMPARED_AT_ONCE = 1 << 22


class HostMemory:
    sweep_chunk = 1 << 18  # Its inputs stay in the CPU's cache.

    def __init__(self, room: int) -> None:
        self._room = room
        self.buffer: Bytes = np.empty(0, np.uint8)
        self._ramp = np.arange(self.sweep_chunk, dtype=np.uint32)
        self._steps: list[tuple[Counts, Bytes]] = []
        self._step_count = 0
        self._last = (-1, -1)  # The input after the last chunk, and that chunk's last output.

    def room(self) -> int:
        return self._room

    def reserve(self, size: int) -> None:
        if size > len(self.buffer):
            self.buffer = np.empty(0, np.uint8)
            raw = np.empty(size + ALIGNMENT, np.uint8)
            self.buffer = raw[-raw.ctypes.data % ALIGNMENT :]

    def wait(self) -> None:
        """Nothing is ever queued."""

    def write(self, offset: int, data: Bytes) -> None:
        self.buffer[offset : offset + len(data)] = data

    def read(self, offset: int, size: int) -> Bytes:
        return self.buffer[offset : offset + size].copy()

    def count_up(self, x_at: int, first: int, out_at: int, poison: int, count: int) -> None:
        np.add(self._ramp[:count], np.uint32(first), out=self.buffer[x_at : x_at + 4 * count].view(np.uint32))
        self.buffer[out_at : out_at + count] = poison

    def note_steps(self, out_at: int, first: int, count: int) -> None:
        if self._step_count > MAX_STEPS:
            return
        out = self.buffer[out_at : out_at + count]
        changes = np.flatnonzero(out[1:] != out[:-1]) + 1
        if self._last != (first, out[0]):
            changes = np.concatenate([[0], changes])
        self._steps.append((first + changes, out[changes]))
        self._step_count += len(changes)
        self._last = (first + count, int(out[-1]))

    def take_steps(self) -> tuple[Counts, Bytes] | None:
        inputs, outputs = map(np.concatenate, zip(*self._steps, strict=True))
        self._steps, self._step_count, self._last = [], 0, (-1, -1)
        return (inputs, outputs) if len(inputs) <= MAX_STEPS else None

    def tally(self, out_at: int, edges: Counts) -> tuple[Counts, Counts]:
        out = self.buffer[out_at : out_at + edges[-1]]
        keys = np.repeat(np.arange(len(edges) - 1) * 256, np.diff(edges)) + out
        earliest = np.zeros((len(edges) - 1) * 256, np.int64)
        earliest[keys[::-1]] = self._ramp[: len(keys)][::-1]  # The last write wins.
        return np.bincount(keys, minlength=len(earliest)).reshape(-1, 256), earliest.reshape(-1, 256)

    def _periods(self, offset: int, period: int, times: int) -> Bytes:
        return self.buffer[offset : offset + period * times].reshape(times, period)

    def repeat(self, offset: int, tile: Bytes, times: int) -> None:
        self._periods(offset, len(tile), times)[...] = tile

    def differences(self, offset: int, tiles: tuple[Bytes, Bytes], times: int) -> tuple[int, int]:
        period = len(tiles[0])
        periods, step = self._periods(offset, period, times), _COMPARED_AT_ONCE // period
        count = first = 0
        for start in range(0, times, step):
            wrong = (periods[start : start + step] != tiles[0]) & (periods[start : start + step] != tiles[1])
            if wrong.any():
                first = first if count else start * period + int(wrong.argmax())
                count += int(np.count_nonzero(wrong))
        return count, first
