"""Shares cells out among child processes, and tries a crash or a hang again before believing it."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from fp8matrix.core.results import Cause, Result, Verdict
from fp8matrix.suites.check import Options
from fp8matrix.worker.build.toolchain import cores
from fp8matrix.worker.child.messages import Device, Item, Setup
from fp8matrix.worker.machine import Gpu
from fp8matrix.worker.process import Child

GB = 10**9
CONTEXT_BYTES = 0.7 * GB  # A CUDA context, before it holds anything.
SMALL_CASES_BYTES = 2.1 * GB  # With the context and a sweep's chunk.
LARGE_CASES_BYTES = 10 * GB
MAX_GPU_CHILDREN = int(os.environ.get("XX_CHILDREN", 8))
CELLS_PER_CHILD = int(os.environ.get("XX_CELLS", 100))  # Fewer are done sooner than another child starts.
TEMPORARIES = 4  # A Python function may need this many times its operands' memory.
RUN_LENGTH = 10  # Neighbouring ops share their cases, so a child takes several at once.


@dataclass(eq=False)
class Group:
    """Cells that may share a process: one target, one architecture, one device."""

    root: Path
    arch: str
    gpu: Gpu | None
    harness: Path | None
    options: Options
    timeout_s: float
    library: str | None  # Whose arrays its functions take; None for CUDA kernels.
    items: list[Item] = field(default_factory=list)
    results: dict[int, Result] = field(default_factory=dict)  # By position in `items`.


def _capacity(gpu: Gpu | None, groups: Sequence[Group]) -> tuple[int, float]:
    """How many children a device admits at once, and the memory that they share."""
    if gpu is None:
        return cores(), psutil.virtual_memory().available
    free = gpu.free_memory()
    large = any(group.options.large and group.options.depth == "full" for group in groups)
    admitted = int(free // (LARGE_CASES_BYTES if large else SMALL_CASES_BYTES))
    return max(1, min(admitted, cores(), MAX_GPU_CHILDREN)), free


def _flaky(first: Result, second: Result) -> Result:
    """A cell that crashed once is never green."""
    if second.verdict is Verdict.CRASHED:
        return second
    if second.verdict is Verdict.ERROR:
        return replace(second, message=f"{second.message} An earlier try crashed: {first.message}")
    causes = tuple(
        cause
        for cause in Cause
        if cause is Cause.NONDETERMINISTIC or (cause in second.causes and second.verdict is Verdict.WRONG)
    )
    message = f"It crashed once and then did not. {first.message} {second.message}".strip()
    return replace(second, verdict=Verdict.WRONG, causes=causes, message=message, error=first.error)


class Pool:
    def __init__(self, on_done: Callable[[], None]) -> None:
        self._on_done = on_done
        self._lock = threading.Lock()
        self._children: set[Child] = set()
        self._stopped = False
        self._hung: list[tuple[Group, int]] = []

    @contextmanager
    def _child(self, group: Group, memory: float) -> Iterator[Child]:
        device = Device(group.gpu.index, group.harness) if group.gpu and group.harness else None
        room = (memory - (CONTEXT_BYTES if device else 0)) / (TEMPORARIES if group.library else 1)
        setup = Setup(group.root, group.options, device, int(room))
        preload = [
            *(["fp8matrix.worker.child.kernel_callee"] if device else []),
            *filter(None, [group.library]),
        ]
        with self._lock:
            if self._stopped:
                raise InterruptedError
            self._children.add(child := Child(setup, group.arch, preload, group.timeout_s))
        try:
            yield child
        finally:
            child.close()
            self._children.discard(child)

    def _finish(self, group: Group, position: int, result: Result) -> None:
        group.results[position] = result
        self._on_done()

    def _work(self, group: Group, queue: deque[range], memory: float) -> None:
        mine: deque[int] = deque()

        def more() -> bool:
            with self._lock:
                mine.extend(queue.popleft() if queue and not mine else ())
            return bool(mine)

        while more():
            with self._child(group, memory) as child:
                while child.usable and more():
                    item = group.items[position := mine.popleft()]
                    result = child.check(item)
                    if result.causes == (Cause.FAULT,):
                        result = _flaky(result, child.check(replace(item, careful=True)))
                    if result.causes == (Cause.TIMEOUT,):
                        self._hung.append((group, position))
                    else:
                        self._finish(group, position, result)

    def _alone(self) -> None:
        """A time limit counts only when it is passed again with the device to itself."""
        for group, position in self._hung:
            with self._child(group, _capacity(group.gpu, [group])[1]) as child:
                self._finish(group, position, child.check(replace(group.items[position], careful=True)))

    def run(self, groups: Sequence[Group]) -> None:
        with ExitStack() as stack:
            futures = []
            for gpu in dict.fromkeys(group.gpu for group in groups):
                sharing = [group for group in groups if group.gpu == gpu]
                slots, memory = _capacity(gpu, sharing)
                threads = stack.enter_context(ThreadPoolExecutor(slots))
                shares = [max(1, min(slots // len(sharing), self._worth(group))) for group in sharing]
                for group, share in zip(sharing, shares, strict=True):
                    count = len(group.items)
                    length = min(RUN_LENGTH, -(-count // share))
                    queue = deque(
                        range(start, min(start + length, count)) for start in range(0, count, length)
                    )
                    each = memory / min(slots, sum(shares))
                    futures += [threads.submit(self._work, group, queue, each) for _ in range(share)]
                stack.callback(self._stop_all)
            for future in futures:
                future.result()
        self._stopped = False
        self._alone()

    @staticmethod
    def _worth(group: Group) -> int:
        """The most children that a group keeps busy."""
        if group.gpu is None and group.options.depth == "full":
            return len(group.items)
        return -(-len(group.items) // CELLS_PER_CHILD)

    def _stop_all(self) -> None:
        with self._lock:
            self._stopped = True
            for child in list(self._children):
                child.stop()
