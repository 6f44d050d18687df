"""What the suites need from a target: memory to work in, and something to call."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fp8matrix.core.results import Cause
from fp8matrix.suites.plan import Bytes, Case, Traits

Counts = NDArray[np.int64]

# Past this many changes of output, a sweep counts outputs between the oracle's breakpoints instead.
MAX_STEPS = 1 << 18


class UnsupportedError(Exception):
    """The callee refuses a call, for a reason that is an honest limit."""

    def __init__(self, cause: Cause, summary: str, error: str) -> None:
        super().__init__(summary)
        self.cause = cause
        self.error = error


class Memory(Protocol):
    """One buffer on the host or on a GPU, addressed by byte offset. Work may be queued until a read."""

    sweep_chunk: int  # The number of inputs that a sweep should convert at once.

    def room(self) -> int:
        """The largest buffer that `reserve` may be asked for."""

    def reserve(self, size: int) -> None:
        """Makes the buffer at least this large. Its contents are lost."""

    def write(self, offset: int, data: Bytes) -> None: ...

    def read(self, offset: int, size: int) -> Bytes: ...

    def count_up(self, x_at: int, first: int, out_at: int, poison: int, count: int) -> None:
        """Writes `count` 32-bit inputs from `first` on, and as many bytes of poison."""

    def note_steps(self, out_at: int, first: int, count: int) -> None:
        """Records the first output, and each that differs from the one before."""

    def take_steps(self) -> tuple[Counts, Bytes] | None:
        """The recorded inputs and outputs, in any order; None if there were over MAX_STEPS."""

    def tally(self, out_at: int, edges: Counts) -> tuple[Counts, Counts]:
        """For each span between two edges and each byte value: how often it occurs, and where first."""

    def repeat(self, offset: int, tile: Bytes, times: int) -> None: ...

    def differences(self, offset: int, tiles: tuple[Bytes, Bytes], times: int) -> tuple[int, int]:
        """How many bytes match neither repeated tile, and the position of the first."""


class Callee(Protocol):
    """One op of one target."""

    traits: Traits

    def refusal(self, case: Case) -> str | None:
        """Why this case is not for this callee, if it is not."""

    def __call__(self, case: Case) -> None:
        """Runs the case on the operands in memory."""
