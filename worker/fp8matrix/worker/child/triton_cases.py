"""Which big cases a Triton kernel is given. There are hundreds, and each compile takes most of a second."""

from collections import Counter
from collections.abc import Mapping

from fp8matrix.core.results.cases import EMPTY, FULL, LARGE, SIZE, family, kind
from fp8matrix.suites.inputs.extents import RACES
from fp8matrix.suites.storage.packing import Case

_OFFSET = "offset"  # Each of those cases is one more compile.


class BigCases:
    def __init__(self) -> None:
        self.is_further = False  # Another configuration has had them all, and this one has met a small case.
        self._constants: set[str] = set()
        self._sizes: dict[tuple[str, str], set[int]] = {}  # By kernel and parameter.
        self._compiles: Counter[str] = Counter()  # By kind of case.

    def launched(self, case: str, kernel: str, constants: Mapping[str, object]) -> None:
        """A constant that takes several values, other than powers of two, holds a size."""
        if (key := f"{kernel} {constants}") not in self._constants:
            self._constants.add(key)
            self._compiles[kind(case)] += 1
            for name, value in constants.items():
                if isinstance(value, int) and value.bit_count() > 1:
                    self._sizes.setdefault((kernel, name), set()).add(value)

    def refusal(self, case: Case) -> str | None:
        group, takes_sizes = family(case.id), any(len(values) > 1 for values in self._sizes.values())
        is_big = group in (SIZE, FULL, LARGE) and kind(case.id) != EMPTY
        if self.is_further:
            is_slow = is_big and (takes_sizes or (group != SIZE and kind(case.id) != RACES))
            is_left = is_slow or (takes_sizes and group == _OFFSET)
            return "only the first configuration is given them" if is_left else None
        is_spent = self._compiles[kind(case.id)] >= (2 if group == SIZE else 1)
        if is_big and takes_sizes and is_spent and not case.essential:
            return "its kernel compiles anew for each size, so it is given a few of each kind"
        return None
