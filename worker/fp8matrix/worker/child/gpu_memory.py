"""The suites' memory, on a GPU. All work is queued on the default stream."""

from pathlib import Path

import cupy
import numpy as np

from fp8matrix.suites.plan import Bytes
from fp8matrix.suites.subject import MAX_STEPS, Counts

BLOCK, WORD_BYTES, WORDS_PER_THREAD = 256, 16, 4  # As in harness.cu.
SMALLEST_BUFFER = 16 << 20  # So that a modest overrun is reported, and does not fault.
SPARE_BYTES = 192 << 20  # For modules, stacks and the small arrays here.
FIRST_READ = 4096  # Steps read back with their count: most casts have no more.


class GpuMemory:
    sweep_chunk = 1 << 28

    def __init__(self, harness: Path, room: int) -> None:
        self._room = room
        self._harness = cupy.RawModule(path=str(harness))
        self._kernels = {
            name: self._harness.get_function(name)
            for name in ("count_up", "note_steps", "tally", "repeat", "differences")
        }
        self._steps = cupy.zeros(MAX_STEPS + 1, np.uint64)
        self.buffer = cupy.empty(0, np.uint8)
        self.address = 0

    def room(self) -> int:
        free: int = cupy.cuda.runtime.memGetInfo()[0] + self.buffer.size
        return min(self._room, free - SPARE_BYTES)

    def reserve(self, size: int) -> None:
        if size > self.buffer.size:
            self.buffer = cupy.empty(0, np.uint8)
            cupy.get_default_memory_pool().free_all_blocks()
            self.buffer = cupy.empty(max(size, SMALLEST_BUFFER), np.uint8)
            self.address = self.buffer.data.ptr

    def wait(self) -> None:
        cupy.cuda.runtime.deviceSynchronize()

    def write(self, offset: int, data: Bytes) -> None:
        self.buffer[offset : offset + len(data)].set(data)

    def read(self, offset: int, size: int) -> Bytes:
        data: Bytes = self.buffer[offset : offset + size].get()
        return data

    def _at(self, offset: int) -> np.uint64:
        return np.uint64(self.address + offset)

    def _launch(self, name: str, words: int, *arguments: object) -> None:
        self._kernels[name]((-(-words // (BLOCK * WORDS_PER_THREAD)),), (BLOCK,), arguments)

    def count_up(self, x_at: int, first: int, out_at: int, poison: int, count: int) -> None:
        words = count // WORD_BYTES
        arguments = (self._at(x_at), np.uint32(first), self._at(out_at), np.uint32(poison), np.uint32(words))
        self._launch("count_up", 4 * words, *arguments)

    def note_steps(self, out_at: int, first: int, count: int) -> None:
        words = count // WORD_BYTES
        arguments = (self._at(out_at), np.uint32(first), np.uint32(words), self._steps, np.uint32(MAX_STEPS))
        self._launch("note_steps", words, *arguments)

    def take_steps(self) -> tuple[Counts, Bytes] | None:
        steps = self._steps[:FIRST_READ].get()
        if FIRST_READ <= (count := int(steps[0])) <= MAX_STEPS:
            steps = self._steps[: count + 1].get()
        self._steps.data.memset(0, steps.itemsize)
        steps = steps[1 : count + 1]
        return ((steps >> 8).astype(np.int64), steps.astype(np.uint8)) if count <= MAX_STEPS else None

    def tally(self, out_at: int, edges: Counts) -> tuple[Counts, Counts]:
        tables = cupy.empty((2, len(edges) - 1, 256), np.uint32)
        arguments = (self._at(out_at), cupy.asarray(edges.astype(np.uint32)), tables[0], tables[1])
        self._kernels["tally"]((len(edges) - 1,), (BLOCK,), arguments)
        counts, earliest = tables.get().astype(np.int64)
        return counts, earliest

    def repeat(self, offset: int, tile: Bytes, times: int) -> None:
        if times == 1:
            self.write(offset, tile)
            return
        period = _words(tile)
        arguments = (self._at(offset), np.uint32(period * times), cupy.asarray(tile), np.uint32(period))
        self._launch("repeat", period * times, *arguments)

    def differences(self, offset: int, tiles: tuple[Bytes, Bytes], times: int) -> tuple[int, int]:
        period = _words(tiles[0])
        found = cupy.asarray(np.array([0, 2**64 - 1], np.uint64))
        both = cupy.asarray(np.concatenate(tiles))
        self._launch(
            "differences",
            period * times,
            self._at(offset),
            np.uint32(period * times),
            both,
            np.uint32(period),
            found,
        )
        count, first = found.get().tolist()
        return count, first


def _words(tile: Bytes) -> int:
    assert len(tile) % WORD_BYTES == 0, "a tile is a whole number of words"
    return len(tile) // WORD_BYTES
