"""A declared op at big sizes. Its reference shows along which sizes a small case may simply be repeated."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from fp8matrix.core.errors import UsageError
from fp8matrix.core.results.cases import EMPTY, LARGE, SIZE
from fp8matrix.suites.declared.form import Form, Operand
from fp8matrix.suites.inputs import extents
from fp8matrix.suites.inputs.extents import FILLING, RACES, TALL, WIDTHS
from fp8matrix.suites.inputs.shapes import Drafter
from fp8matrix.suites.oracle import Bits, Numbers
from fp8matrix.suites.storage.packing import Draft
from fp8matrix.suites.storage.repeats import Along, Repeat, cycle

Exact = Callable[[Mapping[str, Bits], Mapping[str, int]], dict[str, Numbers]]  # From inputs and their sizes.

_MORE = 5  # A period is so much longer than the pattern, so that it divides no power of two.
MOST_QUICK_ELEMENTS = 1 << 24


def _axes(operand: Operand, sizes: Mapping[str, int], name: str, length: int) -> tuple[Along, ...]:
    return tuple(
        Along(np.arange(size + _MORE) % size, length) if text == name else cycle(size, size)
        for text, size in zip(operand.texts, operand.shape(sizes), strict=True)
    )


def _repeats_along(
    form: Form, name: str, sizes: Mapping[str, int], given: Mapping[str, Bits], exact: Exact
) -> bool:
    """Whether repeating the inputs along a size only repeats the outputs."""
    dims = (dim for operand in form.operands.values() for dim in operand.dims or ())
    if any(name in dim.names and dim.text != name for dim in dims):
        return False
    if any(
        each.limits.below == name or (each.limits.distinct and name in each.texts)
        for each in form.inputs.values()
    ):
        return False
    if (longer := form.allowed({**sizes, name: 3 * sizes[name] + _MORE + 1})) is None:
        return False

    def grown(operand: Operand, data: Bits | Numbers) -> Bits | Numbers:
        for axis, (period, length) in enumerate(_axes(operand, sizes, name, longer[name])):
            data = data.take(np.resize(period, length), axis)
        return data

    small = exact(given, sizes)
    try:
        big = exact({key: np.asarray(grown(each, given[key])) for key, each in form.inputs.items()}, longer)
    except UsageError:
        return False
    return all(
        np.allclose(big[key], grown(each, small[key]), rtol=1e-13, atol=0, equal_nan=True)
        for key, each in form.outputs.items()
    )


def repeats(
    form: Form, drafter: Drafter, pattern: Draft, sizes: Mapping[str, int], exact: Exact, is_full: bool
) -> Iterator[Repeat]:
    given = {
        name: np.array(bits, f"u{form.inputs[name].dtype.size}") for name, bits in pattern.scalars.items()
    }
    free = [name for name in sizes if _repeats_along(form, name, sizes, pattern.operands | given, exact)]

    def widest(name: str) -> int:
        """The elements that the largest operand has for each step of a size."""
        shapes = (each.shape({**sizes, name: 1}) for each in form.operands.values() if name in each.texts)
        return max(map(math.prod, shapes))

    def case(
        kind: str, name: str, length: int, *, essential: bool = False, runs: int = 1
    ) -> Iterator[Repeat]:
        length = form.within(name, extents.rounded_up(length, dict(drafter.traits.multiples).get(name, 1)))
        if length > sizes[name] or (kind == EMPTY and not length):
            axes = {key: _axes(each, sizes, name, length) for key, each in form.operands.items()}
            yield Repeat(f"{kind}/{name}={length}", pattern, axes, runs=runs, essential=essential)

    # Only along a first axis can an operand be repeated without building it on the host.
    leading = [name for name in free if all(name not in each.texts[1:] for each in form.operands.values())]
    for name in free:
        yield from case(EMPTY, name, 0, essential=True)
        for kind, length in [("tall", TALL)] if name in leading else [("wide", width) for width in WIDTHS]:
            is_single = all(each.texts.count(name) < 2 for each in form.operands.values())
            if is_single and widest(name) * length <= MOST_QUICK_ELEMENTS:
                yield from case(f"{SIZE}/{kind}", name, length, essential=not is_full and name == free[0])
    for name in leading[:1] if is_full else ():
        yield from case(RACES, name, -(-FILLING // widest(name)), essential=True, runs=extents.RUNS)
        yield from case(LARGE, name, -(-extents.PAST_2_31 // widest(name)), essential=True)
