"""Sees whether a call writes to its outputs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from fp8matrix.suites.check.subject import Memory
from fp8matrix.suites.op import Op
from fp8matrix.suites.storage.packing import Case

WATCHED_BYTES = 1 << 20  # Of each output.


@contextmanager
def watching(memory: Memory, op: Op, case: Case, outputs: Iterable[str]) -> Iterator[list[str]]:
    """Gives a list, which afterwards holds the outputs that were written to. They are then put back."""
    views, touched = {name: case.views[name] for name in outputs}, list[str]()
    sizes = {name: view.span * op.dtypes[name].size for name, view in views.items()}
    held = {name: memory.read(views[name].offset, min(sizes[name], WATCHED_BYTES)) for name in views}
    for name, data in held.items():
        memory.write(views[name].offset, ~data)  # They may already hold what it writes.
    yield touched
    for name, data in held.items():
        if (memory.read(views[name].offset, len(data)) != ~data).any():
            touched.append(name)
        memory.write(views[name].offset, data)
