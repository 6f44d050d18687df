"""The cases of an elementwise op: the same inputs in every lane, tail, length, offset and view."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np

from fp8matrix.core.results.cases import SIZE
from fp8matrix.suites.inputs.extents import TALL, WIDTHS, filling, large, named, stretched
from fp8matrix.suites.oracle import Indices
from fp8matrix.suites.plan import Domain, Plan, Traits
from fp8matrix.suites.storage.packing import Draft, pack
from fp8matrix.suites.storage.repeats import Repeat
from fp8matrix.suites.storage.views import Shape

LANES = 16
LENGTHS = (0, 1, *(size + step for size in (4, 8, 16, 32, 128, 256, 512, 1024) for step in (-1, 0, 1)), 2)
SHIFTS = (1, 2, 4, 8)

# A multiple of 16 that divides no power of two, so that an offset that wraps finds other data.
PERIOD = 16 * 251

VIEWS: dict[str, tuple[Shape, Shape]] = {
    "stepped": ((301,), (3,)),
    "transposed": ((19, 21), (1, 19)),
    "padded": ((14, 21), (32, 1)),
    "padded-16": ((9, 32), (40, 1)),
    "permuted": ((5, 7, 9), (9, 45, 1)),
    "broadcast-rows": ((11, 27), (0, 1)),
    "broadcast-columns": ((27, 11), (1, 0)),
}


@dataclass
class Elementwise:
    """Makes cases out of the rows of a domain."""

    domain: Domain
    traits: Traits
    rng: np.random.Generator

    @cached_property
    def tensors(self) -> list[str]:
        return [name for name in self.domain.columns if name not in self.domain.scalars]

    @cached_property
    def places(self) -> list[str]:
        """The operands that have an address."""
        return [name for name in (*self.tensors, "out") if name != "x" or not self.traits.in_place]

    @cached_property
    def _pool(self) -> Indices:
        return np.resize(self.rng.permutation(self.domain.boundaries), 4 * len(self.domain.boundaries) + 2048)

    def draw(self, shape: Shape) -> Indices:
        """Shuffled boundary rows."""
        size = math.prod(shape)
        start = self.rng.integers(len(self.domain.boundaries))
        return np.resize(self._pool[start : start + size], shape)

    def draft(
        self,
        case_id: str,
        rows: Indices,
        group: int | None = None,
        strides: dict[str, Shape] | None = None,
        shifts: dict[str, int] | None = None,
    ) -> Draft:
        domain = self.domain
        if group is None:
            group = int(self.rng.integers(domain.groups)) if domain.groups > 1 else 0
        first = group * (len(domain) // domain.groups)
        rows = rows + first
        operands = {name: domain.columns[name].take(rows) for name in self.tensors}
        if self.traits.in_place:
            operands["out"] = operands.pop("x")
        scalars = {name: int(domain.columns[name][first]) for name in domain.scalars}
        return Draft(case_id, operands, rows, strides or {}, shifts or {}, scalars, kept=self.traits.in_place)

    def _whole(self, size: int) -> int:
        return -(-size // self.traits.multiple) * self.traits.multiple

    def _fitted(self, case_id: str, rows: Indices, group: int | None = None) -> Iterator[Draft]:
        """Split and padded to what the callee requires, so that no row is lost to a skip."""
        if fit := self.traits.fit:
            parts = np.resize(rows, (-(-len(rows) // math.prod(fit)), *fit))
            yield from (self.draft(f"{case_id}.{n}", part, group) for n, part in enumerate(parts))
            return
        step, most, multiple = len(rows), self.traits.max_numel, self.traits.multiple
        if most and most < self._whole(len(rows)):
            # Where it can, a part ends on a whole vector, so that each row stays in its lane.
            step = most - most % math.lcm(multiple, LANES) or most - most % multiple or 1
        for number, start in enumerate(range(0, len(rows), step)):
            part = rows[start : start + step]
            name = case_id if step >= len(rows) else f"{case_id}.{number}"
            yield self.draft(name, np.resize(part, self._whole(len(part))), group)

    def values(self) -> Iterator[Draft]:
        groups = self.domain.groups
        order = self.rng.permutation(len(self.domain) // groups)
        order = np.resize(order, max(len(order), 2 * LANES + 1))  # A lone value must meet whole vectors too.
        for group in range(groups):
            yield from self._fitted("values" if groups == 1 else f"values/{group}", order, group)

    def lanes(self) -> Iterator[Draft]:
        boundaries = self.domain.boundaries
        vectors = np.resize(self.rng.permutation(boundaries), (-(-len(boundaries) // LANES), LANES))
        turned = np.concatenate([np.roll(vectors, turn, axis=1) for turn in range(LANES)])
        yield from self._fitted("lanes", self.rng.permutation(turned).ravel())

    def tails(self) -> Iterator[Draft]:
        """Each boundary after the last full vector, and each special value at the very end."""
        boundaries, specials = self.domain.boundaries, self.domain.specials
        count = max(-(-len(boundaries) // (LANES - 2)), len(specials))
        rows = self.draw((count, 2 * LANES - 1))
        rows[:, LANES:-1] = np.resize(self.rng.permutation(boundaries), (count, LANES - 2))
        rows[:, -1] = np.resize(specials, count)
        for number, tail in enumerate(rows):
            yield self.draft(f"tail/{number}", tail)

    def lengths(self) -> Iterator[Draft]:
        for length in sorted(LENGTHS):
            yield self.draft(f"length/{length}", self.draw((length,)))

    def offsets(self) -> Iterator[Draft]:
        settings = [{name: shift} for name in self.places for shift in SHIFTS]
        if len(self.places) > 1:
            settings.append(dict.fromkeys(self.places, 3))
            settings.append({name: 5 + 2 * number for number, name in enumerate(self.places)})
        for shifts in settings:
            label = ",".join(f"{name}+{shift}" for name, shift in shifts.items())
            yield self.draft(f"offset/{label}", self.draw((self._whole(75),)), shifts=shifts)

    def views(self, names: list[str]) -> Iterator[Draft]:
        """Each of the named operands as each view, alone and then all together."""
        subsets = [[name] for name in names] + ([names] if len(names) > 1 else [])
        for label, (shape, strides) in VIEWS.items():
            for subset in subsets:
                if 0 in strides and "out" in subset:
                    continue
                distinct = tuple(size if stride else 1 for size, stride in zip(shape, strides, strict=True))
                rows = np.broadcast_to(self.draw(distinct), shape)
                case_id = f"view/{label}/{','.join(subset)}"
                yield self.draft(case_id, rows, strides=dict.fromkeys(subset, strides))

    def shifted_views(self, name: str) -> Iterator[Draft]:
        """Rows that suit whole vectors, unless an operand starts off an aligned address."""
        for shifted in (None, *self.places):
            case_id = f"view/pitched/{name}" + (f"/{shifted}+1" if shifted else "")
            shifts = {shifted: 1} if shifted else {}
            yield self.draft(case_id, self.draw((9, 32)), strides={name: (48, 1)}, shifts=shifts)

    def contiguous(self) -> Iterator[Draft]:
        for cases in (self.values, self.lanes, self.tails, self.lengths, self.offsets):
            yield from cases()
        yield self.draft("shape/7x21", self.draw((7, 21)))

    def repeats(self, is_full: bool, *, has_large: bool = True) -> Iterator[Repeat]:
        if len(self.domain.columns) == 1:  # Casts and their like, which are called on a model's matrices.
            yield stretched(named(f"{SIZE}/tall", (TALL, 17)), self._pattern((251, 17)), {0: TALL})
        if is_full:
            yield filling(pattern := self._pattern((PERIOD,)), self.traits)
            if has_large:
                yield large(pattern, self.traits)

    def padded_repeats(self, padding: dict[str, int], is_full: bool) -> Iterator[Repeat]:
        """Of a matrix, with so many elements after each row of these operands."""
        pattern = self._pattern((16, 251))
        shapes = {"tall": (TALL, 3), "wide": (3, WIDTHS[-1])}
        repeats = [
            stretched(named(f"{SIZE}/{name}", shape), pattern, dict(enumerate(shape)))
            for name, shape in shapes.items()
        ]
        repeats += (filling(pattern, self.traits), large(pattern, self.traits)) if is_full else ()
        return (replace(repeat, padding=padding) for repeat in repeats)

    def _pattern(self, shape: Shape) -> Draft:
        groups = self.domain.groups
        rows = np.random.default_rng(0).integers(len(self.domain) // groups, size=shape)
        # The first group has a scalar of zero, which can hide a fault.
        return self.draft("pattern", rows, groups // 3)


@lru_cache(maxsize=8)
def elementwise(
    domain: Domain, out_size: int, traits: Traits, seed: int, *, views: bool = True, has_large: bool = True
) -> Plan:
    cases = Elementwise(domain, traits, np.random.default_rng(seed))
    drafts = [*cases.contiguous(), *cases.views(cases.places[:-1] if views else [])]
    return Plan(
        pack(drafts, {"out": out_size}), domain, partial(cases.repeats, has_large=has_large), elementwise=True
    )
