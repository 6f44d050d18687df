"""Calls an op with its operands against unmapped pages, where a read outside one takes the process down."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fp8matrix.core.results.cases import EDGE, VALUES
from fp8matrix.suites.check.calls import Calls
from fp8matrix.suites.check.subject import ISLAND_BYTES, Memory, island
from fp8matrix.suites.op import Op
from fp8matrix.suites.storage.packing import ALIGNMENT, Batch, Case

MOST_CASES = 16
ALIGNMENTS = (16, 32, 64, 128, ALIGNMENT)  # The first is that of a vector load, and chooses the usual path.
_SIDES = {"after": "past the end", "before": "before the start"}


def overread(case_id: str) -> str:
    """What a memory fault in a case that moved one operand means."""
    _, side, operand, case = case_id.split("/", 3)
    return (
        f"It reads {_SIDES[side]} of `{operand}` in case `{case}`, which faults where no memory lies there."
    )


class Edges:
    def __init__(self, op: Op, memory: Memory, call: Calls) -> None:
        self._op, self._memory, self._call = op, memory, call

    def _bytes(self, case: Case, name: str) -> int:
        return case.views[name].span * self._op.dtypes[name].size

    def _chosen(self, cases: Sequence[Case]) -> list[Case]:
        """Of all the layouts, evenly."""
        layouts = {
            tuple((view.shape, view.strides) for view in case.views.values()): case
            for case in reversed(cases)
            if case.numel and all(self._bytes(case, name) <= ISLAND_BYTES for name in case.views)
        }
        distinct = list(layouts.values())[::-1]
        others = [case for case in distinct if not case.id.startswith(VALUES)]  # Those are the slowest.
        distinct = others if 2 * len(others) >= MOST_CASES else distinct
        count = min(MOST_CASES, len(distinct))
        return [distinct[number * len(distinct) // count] for number in range(count)]

    def _moved(self, case: Case, side: str, alignments: dict[str, int]) -> Case:
        """With these operands as near to that side's edge as their alignments allow."""
        views = dict(case.views)
        for number, (name, alignment) in enumerate(alignments.items()):
            room = ISLAND_BYTES - self._bytes(case, name) if side == "after" else 0
            views[name] = replace(views[name], offset=island(number) + room - room % alignment)
        moved = ",".join(alignments)
        return replace(case, id=f"{EDGE}/{side}/{moved}/{case.id}", views=views, essential=True)

    def _placements(self, case: Case, names: Sequence[str], unaligned: set[str]) -> Iterator[Case]:
        for alignment in ALIGNMENTS:
            usual = self._moved(case, "after", dict.fromkeys(names, alignment))
            if self._call.callee.refusal(usual) is None:
                break
        yield usual
        sizes = {name: self._op.dtypes[name].size if name in unaligned else alignment for name in names}
        if alignment == ALIGNMENTS[0] and (close := self._moved(case, "after", sizes)).views != usual.views:
            yield close
        yield self._moved(case, "before", dict.fromkeys(names, alignment))

    def run(self, batch: Batch, ran: Sequence[Case], *, one_by_one: bool) -> None:
        """Moves all the operands at once, or one by one to learn which is at fault. It judges no values."""
        if reason := self._memory.map_islands(len(ran[0].views)):
            self._call.skip(EDGE, reason)
            return
        # Only an operand that the callee has taken at any address may end exactly at the edge.
        unaligned = {
            name
            for case in ran
            for name, view in case.views.items()
            if view.offset % ALIGNMENT == self._op.dtypes[name].size
        }
        self._memory.reserve(len(batch.buffer))
        self._memory.write(0, batch.buffer)
        for case in self._chosen(ran):
            for names in [[name] for name in case.views] if one_by_one else [list(case.views)]:
                for moved in self._placements(case, names, unaligned):
                    for name in names:
                        offsets = moved.views[name].offset, case.views[name].offset
                        self._memory.copy(*offsets, self._bytes(case, name))
                    self._call(moved)
