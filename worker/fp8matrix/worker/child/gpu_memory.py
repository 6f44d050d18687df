"""The suites' memory, on a GPU."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from fp8matrix.suites.plan import Bytes, Case
from fp8matrix.suites.subject import MAX_STEPS, Callee, Changes, Counts
from fp8matrix.suites.sweep import chunk_bytes, chunk_case

BLOCK, WORD_BYTES, WORDS_PER_THREAD = 256, 16, 4  # As in harness.cu.
KERNELS = ("count_up", "note_steps", "tally", "repeat", "differences")
OWN_BYTES = 1 << 29  # More than this is borrowed, where children borrow.
SMALLEST_BUFFER = 16 << 20  # So that a modest overrun is reported, and does not fault.
SPARE_BYTES = 192 << 20  # For modules, stacks and the small arrays here.
PIECE, LANES, PIECES_PER_GRAPH = 1 << 21, 3, 4  # 30 MB in all.
FIRST_READ = 8192  # Steps read back with their count: most casts have no more.


class GpuMemory:
    sweep_chunk = 1 << 26

    def __init__(
        self, harness: Path, room: int, device: int = 0, borrow: Callable[[int], None] | None = None
    ) -> None:
        cupy.cuda.Device(device).use()
        self._room, self._borrow = room, borrow
        self._harness = cupy.RawModule(path=str(harness))
        self._kernels = {name: self._harness.get_function(name) for name in KERNELS}
        self._steps = cupy.zeros(MAX_STEPS + 1, np.uint64)
        self._streams = [cupy.cuda.Stream() for _ in range(LANES)]  # The default stream waits for them.
        self.buffer = cupy.empty(0, np.uint8)
        self.address = 0

    def room(self) -> int:
        if self._borrow:
            return self._room  # What is not free now will be, when it is lent.
        free: int = cupy.cuda.runtime.memGetInfo()[0] + self.buffer.size
        return min(self._room, free - SPARE_BYTES)

    def _free(self) -> None:
        self.buffer = cupy.empty(0, np.uint8)
        cupy.get_default_memory_pool().free_all_blocks()

    def reserve(self, size: int) -> None:
        if size > self.buffer.size:
            self._free()
            if self._borrow and size > OWN_BYTES:
                self._borrow(size)
            self.buffer = cupy.empty(max(size, SMALLEST_BUFFER), np.uint8)
            self.address = self.buffer.data.ptr

    def give_back(self) -> None:
        if self._borrow and self.buffer.size > OWN_BYTES:
            self._free()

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

    def _convert(self, callee: Callee, case: Case, cursor: Any, poisons: Any, chunk_size: int) -> None:
        """Queues the conversion of the inputs from the cursor on."""
        x, out = (self._at(view.offset) for view in case.views.values())
        words, shift = case.numel // WORD_BYTES, np.uint32(chunk_size.bit_length() - 1)
        self._launch("count_up", 4 * words, x, out, np.uint32(words), cursor, poisons, shift)
        callee(case)

    def _step(self, callee: Callee, case: Case, cursor: Any, poisons: Any, chunk_size: int) -> None:
        """Also notes where the output changes, and moves the cursor on."""
        self._convert(callee, case, cursor, poisons, chunk_size)
        out, words = self._at(case.views["out"].offset), case.numel // WORD_BYTES
        self._launch("note_steps", words, out, np.uint32(words), cursor, self._steps, np.uint32(MAX_STEPS))

    def sweep_cases(self, callee: Callee, size: int) -> list[Case]:
        """A kernel converts pieces that stay in the L2 cache, which outruns the GPU's memory."""
        pieces = [chunk_case(PIECE, lane * chunk_bytes(PIECE)) for lane in range(LANES)]
        replay = callee.replayable and size >= LANES * PIECE * PIECES_PER_GRAPH
        return pieces if replay and not any(map(callee.refusal, pieces)) else [chunk_case(size)]

    def steps(
        self, callee: Callee, cases: list[Case], chunks: range, size: int, poisons: Bytes
    ) -> Callable[[], Changes | None]:
        """Several cases are replayed from graphs, each on its own stream and its share of the inputs."""
        self._steps.data.memset(0, self._steps.itemsize)
        span = size if len(cases) == 1 else PIECE * PIECES_PER_GRAPH
        shares = np.array_split(np.arange(chunks.start * size, chunks.stop * size, span), len(cases))
        cursors, table = (
            cupy.asarray(np.array([(share[0], 0) for share in shares], np.uint32)),
            cupy.asarray(poisons),
        )
        graphs = []
        if len(cases) == 1:
            for _ in chunks:
                self._step(callee, cases[0], cursors, table, size)
        else:
            for stream, case, cursor in zip(self._streams, cases, cursors, strict=True):
                with stream:
                    stream.begin_capture()
                    for _ in range(PIECES_PER_GRAPH):
                        self._step(callee, case, cursor, table, size)
                    graphs.append(stream.end_capture())
            for turn in range(sum(map(len, shares))):  # Earlier shares are the longer ones.
                graphs[turn % LANES].launch(self._streams[turn % LANES])
        return partial(self._changes, keep=(graphs, cursors, table))

    def _changes(self, keep: object) -> Changes | None:
        """`keep` holds what the queued work uses."""
        steps = self._steps[:FIRST_READ].get()
        if (count := int(steps[0])) > MAX_STEPS:
            return None
        steps = (steps if count < FIRST_READ else self._steps[: count + 1].get())[1 : count + 1]
        return (steps >> 8).astype(np.int64), steps.astype(np.uint8)

    def tally(
        self, callee: Callee, chunk: int, size: int, poisons: Bytes, edges: Counts
    ) -> tuple[Counts, Counts]:
        case, cursor = chunk_case(size), cupy.asarray(np.array([chunk * size, 0], np.uint32))
        self._convert(callee, case, cursor, cupy.asarray(poisons), size)
        tables = cupy.empty((2, len(edges) - 1, 256), np.uint32)
        arguments = (self._at(case.views["out"].offset), cupy.asarray(edges.astype(np.uint32)), *tables)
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
        arguments = (self._at(offset), np.uint32(period * times), both, np.uint32(period), found)
        self._launch("differences", period * times, *arguments)
        count, first = found.get().tolist()
        return count, first


def _words(tile: Bytes) -> int:
    assert len(tile) % WORD_BYTES == 0, "a tile is a whole number of words"
    return len(tile) // WORD_BYTES
