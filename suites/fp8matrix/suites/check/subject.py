"""What the suites need from a target: memory to work in, and something to call."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from fp8matrix.core.errors import MachineError
from fp8matrix.core.results.result import Cause
from fp8matrix.suites.oracle import Bits, Indices
from fp8matrix.suites.plan import Traits
from fp8matrix.suites.storage.packing import Case
from fp8matrix.suites.storage.repeats import Stretch
from fp8matrix.suites.storage.views import Bytes

Counts = NDArray[np.int64]
Changes = tuple[Counts, Bytes]  # Inputs and their outputs, in any order. Some may change nothing.
T = TypeVar("T")
Asks = Generator[int, None, T]  # Work that stops to ask for so many bytes, and goes on once it has them.
Differences = list[tuple[int, int]]  # How many elements differ, and how many bytes come before the first.

# Past this many changes of output, a sweep counts outputs between the oracle's breakpoints instead.
MAX_STEPS = 1 << 18

# Offsets from `ISLANDS` on lie outside the buffer, in islands of memory between unmapped pages.
ISLANDS, ISLAND_BYTES, ISLAND_PITCH = 1 << 48, 2 << 20, 32 << 20


def island(number: int) -> int:
    return ISLANDS + (number + 1) * ISLAND_PITCH


@dataclass(frozen=True)
class Refusal:
    """What is known of a call that was turned down on purpose."""

    cause: Cause
    tries: float  # After so many, with no case taken, the rest are not tried. Each may cost a compile.
    certain: bool = False  # Should it refuse every case, no control need show that it is called rightly.


class UnsupportedError(Exception):
    """The callee refuses a call, and has left its outputs and the GPU as they were."""

    def __init__(self, refusal: Refusal, summary: str, error: str | None) -> None:
        super().__init__(summary)
        self.refusal = refusal
        self.error = error


class NoRoomError(MachineError):
    """The operands, or the callee's own temporaries, do not fit in the free memory."""


class Memory(Protocol):
    """One buffer on the host or on a GPU, addressed by byte offset. Work may be queued until a read."""

    sweep_chunk: int  # The number of inputs that a sweep should convert at once.
    queue_bytes: int  # For cases that are queued side by side.

    def room(self) -> int:
        """The largest buffer that `reserve` may be asked for."""

    def reserve(self, size: int) -> None:
        """Makes the buffer at least this large. Its contents are lost."""

    def map_islands(self, count: int) -> str | None:
        """Or says why it cannot."""

    def wait(self) -> None: ...

    def copy(self, to: int, source: int, size: int) -> None: ...

    def write(self, offset: int, data: Bytes) -> None: ...

    def read(self, offset: int, size: int) -> Bytes: ...

    def sweep_cases(self, callee: "Callee", size: int) -> list[Case]:
        """The calls through which chunks of `size` inputs will be converted."""

    def steps(
        self, callee: "Callee", cases: list[Case], chunks: range, size: int, poisons: Bytes
    ) -> Callable[[], Changes | None]:
        """Starts converting these chunks of 32-bit inputs, each into its own poison.

        The function that it returns waits for the places where the output changes. It gives None if
        there were over MAX_STEPS.
        """

    def tally(
        self, callee: "Callee", chunk: int, size: int, poisons: Bytes, edges: Counts
    ) -> tuple[Counts, Counts]:
        """Converts one chunk. For each span between two edges and each output: how often, and where first."""

    def fill(self, stretches: Sequence[Stretch]) -> None: ...

    def differences(self, stretches: Sequence[Stretch]) -> Callable[[], Differences]:
        """Starts comparing each with its tile. The function that it returns waits for the results."""

    def swap(self, offsets: Indices, data: Bits) -> Callable[[], Bits]:
        """Puts an element at each offset, and gives a function that waits for those that were there."""


class Callee(Protocol):
    """One op of one target."""

    traits: Traits
    replayable: bool  # A call only queues work on the current stream, so it can be captured in a graph.

    def refusal(self, case: Case) -> str | None:
        """Why this case is not for this callee, if it is not."""

    def footprint(self, case: Case, size: int) -> int:
        """The `room` that it takes for a big case whose operands have this size."""

    def __call__(self, case: Case) -> None:
        """Runs the case on the operands in memory."""
