"""The sizes at which real kernels go wrong, and where to put an element so that no reduction can miss it."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from fp8matrix.core.results.cases import FULL, LARGE
from fp8matrix.suites.oracle import Indices
from fp8matrix.suites.plan import Traits
from fp8matrix.suites.storage.packing import Draft
from fp8matrix.suites.storage.repeats import Along, Repeat, cycle
from fp8matrix.suites.storage.views import Shape

TALL = 65539  # More rows than 16 bits count, or than a grid has along y.
WIDTHS = (7168, 18432, 32768)
FILLING = 1 << 24  # Elements that keep every multiprocessor of a GPU busy for several waves.
PAST_2_31 = (1 << 31) + (1 << 25)
RACES, RUNS = f"{FULL}/races", 3
ROUND = 128  # What a callee that takes only some sizes is likely to want a multiple of.

FEWEST_PEAKS = 2**5 + 2  # For a warp's 32 lanes, and both ends.


def named(kind: str, shape: Shape) -> str:
    return f"{kind}/{'x'.join(map(str, shape))}"


def rounded_up(size: int, multiple: int) -> int:
    return size + -size % multiple


@cache
def _de_bruijn(order: int) -> Indices:
    """Bits in a ring, in which every run of so many is different."""
    run, seen, bits = 0, {0}, [0]
    while len(bits) < 1 << order:
        run = run << 1 & (1 << order) - 1
        run |= run | 1 not in seen
        seen.add(run)
        bits.append(run & 1)
    return np.array(bits)


def peaks(size: int, count: int) -> Indices:
    """Places below `size`: the last, the first, and others in which any few adjacent bits take every value.

    A lane, a warp and a pass are each some adjacent bits of a place, however a kernel shares out its work.
    """
    ring = _de_bruijn(min(max(count - 2, FEWEST_PEAKS).bit_length() - 1, 10))
    digits = np.arange(size.bit_length() if size & (size - 1) else size.bit_length() - 1)
    places = ring.take(np.arange(len(ring))[:, None] + digits, mode="wrap") @ (1 << digits)
    return np.resize(np.concatenate([[size - 1, 0], places % size]), count)


def with_rounder(make: Callable[[Shape], Repeat], shape: Shape) -> Iterator[Repeat]:
    """A case, and stand-ins should it be refused: with round sizes after the first, and then all round."""
    first, *rest = (rounded_up(size, ROUND) for size in shape)
    refused = None
    for each in dict.fromkeys([shape, (shape[0], *rest), (first, *rest)]):
        if (repeat := make(each)).id != refused:
            yield replace(repeat, instead_of=refused)
            refused = repeat.id


def stretched(case_id: str, pattern: Draft, lengths: Mapping[int, int], kept: Collection[str] = ()) -> Repeat:
    """Every operand but those that are `kept` gets these lengths along these axes."""

    def axes(shape: Shape) -> tuple[Along, ...]:
        return tuple(cycle(size, lengths.get(axis, size)) for axis, size in enumerate(shape))

    shapes = {name: data.shape for name, data in pattern.operands.items()} | {"out": pattern.rows.shape}
    return Repeat(case_id, pattern, {name: axes(shape) for name, shape in shapes.items() if name not in kept})


def _lengthened(case_id: str, elements: int, pattern: Draft, traits: Traits, kept: Collection[str]) -> Repeat:
    """Along the first axis, until every operand that is not `kept` has so many elements."""
    grown = (pattern.rows, *(data for name, data in pattern.operands.items() if name not in kept))
    length = -(-elements // min(math.prod(data.shape[1:]) for data in grown))
    return replace(
        stretched(case_id, pattern, {0: rounded_up(length, traits.multiple)}, kept), essential=True
    )


def filling(pattern: Draft, traits: Traits, kept: Collection[str] = ()) -> Repeat:
    return replace(_lengthened(RACES, FILLING + 3, pattern, traits, kept), runs=RUNS)


def large(pattern: Draft, traits: Traits, kept: Collection[str] = ()) -> Repeat:
    return _lengthened(LARGE, PAST_2_31, pattern, traits, kept)
