"""How many children a device takes at once, and how they share its memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

from fp8matrix.worker.build.toolchain import cores
from fp8matrix.worker.machine import Gpu

GB = 10**9
CONTEXT_BYTES = 0.7 * GB  # A CUDA context, before it holds anything.
CHILD_BYTES = 1.8 * GB  # With the context, a sweep's chunk and its temporaries.
LARGE_BYTES = 11.5 * GB  # The operands of most cases past 2^31 elements. Those of 8 bytes take twice as much.


class Admission:
    """Where large cases will run, children borrow from one store. Otherwise they get equal shares."""

    def __init__(self, gpu: Gpu | None, wanted: int, large_factor: float) -> None:
        """`large_factor` is the hungriest stack's, or 0 when no large case will run."""
        free = gpu.free_memory() if gpu else psutil.virtual_memory().available
        large = LARGE_BYTES * large_factor
        spare = free - large if free > LARGE_BYTES / 2 else free  # Below that no large case fits anyway.
        fitting = int(spare // CHILD_BYTES) if gpu else wanted
        self.children = max(1, min(wanted, cores(), fitting))
        self.room = max(0, free / self.children - (CONTEXT_BYTES if gpu else 0))
        self.borrows = gpu is not None and self.children > 1 and 0 < large < free
        if self.borrows:
            self.room = free - self.children * CHILD_BYTES
        self._left = self.room
        self._changed = threading.Condition()

    def has_left(self, size: float) -> bool:
        return self._left >= min(size, self.room) - 1

    @contextmanager
    def lending(self, factor: float) -> Iterator[Callable[[int], None]]:
        """Gives the function that lends, and takes it all back at the end."""
        held = 0.0

        def settle(amount: float) -> None:
            nonlocal held
            with self._changed:
                self._left, held = self._left + held, 0
                self._changed.notify_all()
                self._changed.wait_for(lambda: self.has_left(amount))
                self._left, held = self._left - amount, amount

        try:
            yield lambda size: settle(min(size * factor, self.room))
        finally:
            settle(0)
