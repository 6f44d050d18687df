"""The index suite: bytes read from, written to or added at positions along one axis.

The indexed operand has the shape (outer, axis_len, inner), and the other (outer, count, inner).
`select` and `add` take `count` indices; the rest take one for each element.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from fp8matrix.core.formats.dialects import Dialect, to_format
from fp8matrix.core.formats.dtypes import FP8, INDEX_TYPES, Format, Integer
from fp8matrix.core.results.cases import LARGE, SIZE
from fp8matrix.suites import oracle
from fp8matrix.suites.answers import Answer, moved
from fp8matrix.suites.inputs import domains
from fp8matrix.suites.inputs.extents import (
    PAST_2_31,
    ROUND,
    TALL,
    WIDTHS,
    filling,
    large,
    rounded_up,
    stretched,
)
from fp8matrix.suites.op import Op, Table
from fp8matrix.suites.oracle import Bits, Indices, Mask
from fp8matrix.suites.plan import Domain, Plan, Traits
from fp8matrix.suites.storage.packing import Case, Draft, pack
from fp8matrix.suites.storage.repeats import Marks, Repeat, cycle
from fp8matrix.suites.storage.views import Bytes, Shape, row_major


@dataclass(frozen=True)
class Spec:
    id: str
    shape: Shape  # Of the indexed operand.
    axis: int
    count: int
    order: str = "random"  # Or `unique`, `slices`, `same`, `last`, `end` or `sentinel`.
    shift: str | None = None  # The operand that starts one element late.
    stepped: str | None = None  # The operand that has a gap after each element.
    first_pair: int = 0  # Of those that a `unique` case adds.


SPECS = (
    Spec("vector", (200,), 0, 300),
    Spec("rows", (19, 16), 0, 23),
    Spec("rows-ragged", (11, 37), 0, 5),
    Spec("columns", (13, 29), 1, 17),
    Spec("middle", (3, 7, 5), 1, 9),
    Spec("rank-4", (2, 3, 40, 4), 2, 33),
    Spec("one", (1,), 0, 1),
    Spec("empty", (5, 4), 0, 0),
    Spec("duplicates", (4, 6, 8), 1, 64, "same"),
    *(Spec(f"inner/{inner}", (9, inner), 0, 4) for inner in (2, 3, 4, 8, 15, 17, 255, 256, 257)),
    *(Spec(f"count/{count}", (100,), 0, count) for count in (2, 3, 4, 15, 16, 17, 255, 256, 257)),
    *(Spec(f"offset/{name}+1", (2, 9, 16), 1, 7, shift=name) for name in ("x", "ids", "out")),
    *(Spec(f"view/stepped/{name}", (2, 9, 5), 1, 7, stepped=name) for name in ("x", "ids")),
)
PAIRS = 1 << 16
LONGEST_AXIS = 70000  # Past 2^16, for the index types that reach it.


@dataclass(frozen=True)
class Routes:
    """For each element of the unindexed operand, where it lies in the indexed one."""

    ids: Bits
    flat: Indices
    live: Mask  # False under a sentinel.


def _routes(
    spec: Spec, index: Integer, per_element: bool, traits: Traits, rng: np.random.Generator
) -> Routes:
    before, length, after = spec.shape[: spec.axis], spec.shape[spec.axis], spec.shape[spec.axis + 1 :]
    shape = (*before, spec.count, *after)
    along = (*(1 for _ in before), spec.count, *(1 for _ in after))
    ids = rng.integers(0, length, shape if per_element else along)
    if spec.order == "unique":
        ids = (ids.take([0], spec.axis) + rng.permutation(length)[: spec.count].reshape(along)) % length
    elif spec.order == "slices":  # Neighbours go to neighbours, which is several times as quick.
        ids[...] = rng.permutation(length)[: spec.count].reshape(along)
    elif spec.order == "end":
        ids[...] = np.arange(length - spec.count, length).reshape(along)
    elif spec.order == "same":
        ids[...] = length // 2
    elif spec.order == "last":
        ids.flat[::3] = length - 1 - ids.flat[::3] % 3
        ids.flat[0] = length - 1
    live = rng.random(ids.shape) < 0.7 if spec.order == "sentinel" else np.ones(ids.shape, bool)
    places = np.arange(math.prod(spec.shape)).reshape(spec.shape)
    flat = np.take_along_axis(places, np.broadcast_to(ids, shape), spec.axis)
    bits = ids.astype(oracle.storage(index))
    bits[~live] = (traits.sentinel or 0) % (1 << index.bits)
    return Routes(bits if per_element else bits.ravel(), flat, np.broadcast_to(live, shape))


def _bytes(shape: Shape, rng: np.random.Generator) -> Bytes:
    return (
        (rng.permutation(max(math.prod(shape), 256))[: math.prod(shape)] % 256)
        .astype(np.uint8)
        .reshape(shape)
    )


def _pair(first: Bits, second: Bits) -> Indices:
    return first.astype(np.intp) * 256 + second


def _read(spec: Spec, routes: Routes, traits: Traits, rng: np.random.Generator) -> Draft:
    x = _bytes(spec.shape, rng)
    old = _bytes(routes.flat.shape, rng)
    want = np.where(routes.live, x.take(routes.flat), old if traits.sentinel_skips else 0)
    kept = ~routes.live & traits.sentinel_skips
    return Draft(spec.id, {"x": x, "ids": routes.ids, "out": old}, _pair(want, want), kept=kept)


def _write(spec: Spec, routes: Routes, traits: Traits, rng: np.random.Generator) -> Draft:
    """The writers of one element carry one of two bytes between them, and either may win."""
    old, offers = _bytes(spec.shape, rng), _bytes((2, math.prod(spec.shape)), rng)
    choice = rng.integers(0, 2, routes.flat.shape)
    used = np.zeros(offers.shape, bool)
    used[choice[routes.live], routes.flat[routes.live]] = True
    first = np.where(used[0], offers[0], np.where(used[1], offers[1], old.ravel()))
    rows = _pair(first, np.where(used[1], offers[1], first)).reshape(spec.shape)
    operands = {"x": offers[choice, routes.flat], "ids": routes.ids, "out": old}
    return Draft(spec.id, operands, rows, scatters=True, kept=~np.any(used, axis=0))


def _accumulate(fmt: Format, spec: Spec, routes: Routes, traits: Traits, rng: np.random.Generator) -> Draft:
    if spec.order == "unique":  # One writer for each element, so every pair of codes can meet.
        pairs = spec.first_pair + rng.permutation(math.prod(spec.shape)).reshape(spec.shape)
        x, old = (pairs >> 8).astype(np.uint8), (pairs & 255).astype(np.uint8)
        return Draft(
            spec.id,
            {"x": x.take(routes.flat), "ids": routes.ids, "out": old},
            pairs,
            scatters=True,
            kept=True,
        )
    # At most three writers of an element bring a term, each from -2 to 2. No partial sum passes 8,
    # so each is exact in every format and in any order.
    flat = routes.flat.ravel()
    shuffled = rng.permutation(flat.size)
    order = shuffled[np.argsort(flat[shuffled], kind="stable")]
    terms = rng.choice([-2, -1, 1, 2], flat.size)
    terms[order[np.arange(flat.size) - np.searchsorted(flat[order], flat[order]) >= 3]] = 0
    totals = np.bincount(flat, terms * routes.live.ravel(), math.prod(spec.shape)).astype(np.intp)
    code = oracle.encode(fmt, np.arange(-8.0, 9.0))
    start = code[rng.integers(-2, 3, spec.shape) + 8]
    operands = {"x": code[terms + 8].reshape(routes.flat.shape), "ids": routes.ids, "out": start}
    return Draft(
        spec.id, operands, _pair(code[totals + 8].reshape(spec.shape), start), scatters=True, kept=True
    )


Maker = Callable[[Spec, Routes, Traits, np.random.Generator], Draft]


def _value_specs(traits: Traits) -> Iterator[Spec]:
    """As many elements as there are pairs of codes, in parts if the callee takes fewer."""
    size = 1 << min(max((traits.max_numel or PAIRS).bit_length() - 1, 8), 16)
    for number, first in enumerate(range(0, PAIRS, size)):
        name = "values" if size == PAIRS else f"values.{number}"
        yield Spec(name, (128, size // 128), 0, 128, "unique", first_pair=first)


def _specs(index: Integer, traits: Traits) -> Iterator[Spec]:
    longest = min(index.highest + 1, LONGEST_AXIS)
    if traits.sentinel is not None:
        longest = min(longest, traits.sentinel % (1 << index.bits))
    yield from _value_specs(traits)
    yield from SPECS
    yield Spec("high-indices", (longest,), 0, 150, "last")
    if traits.sentinel is not None:
        yield Spec("sentinel/vector", (40,), 0, 64, "sentinel")
        yield Spec("sentinel/middle", (3, 7, 5), 1, 16, "sentinel")


def _along_a_long_axis(pattern: Draft, index: Integer, shared: Sequence[str]) -> Repeat:
    """An index times the size of a slice passes 2^31. The pattern's indices take its last two slices."""
    _, slices, width = (pattern.rows if pattern.scatters else pattern.operands["x"]).shape
    length = min(index.highest - 1, TALL)
    inner = rounded_up(-(-PAST_2_31 // length), ROUND)
    wide = stretched(f"{LARGE}/axis", pattern, {2: inner}, shared)
    ids, columns = np.array([length // 2, length - 1]), np.arange(inner)
    marks = Marks(
        (ids[:, None] * inner + columns).ravel(),
        (np.arange(slices - 2, slices)[:, None] * width + columns % width).ravel(),
    )
    indexed, given = "out" if pattern.scatters else "x", pattern.operands["ids"]
    axes = {**wide.axes, indexed: (cycle(1, 1), cycle(slices - 2, length), cycle(width, inner))}
    replaced = {"ids": ids.take(given - (slices - 2)).astype(given.dtype)}
    return replace(wide, axes=axes, marks={indexed: marks}, replaced=replaced)


def _repeats(
    make: Maker, per_element: bool, index: Integer, traits: Traits, is_full: bool
) -> Iterator[Repeat]:
    rng, shared = np.random.default_rng(0), () if per_element else ("ids",)

    def pattern(shape: Shape, count: int, order: str = "") -> Draft:
        # Where writers race, the output does not repeat.
        spec = Spec(
            "pattern", shape, len(shape) // 2, count, order or ("unique" if make is _write else "random")
        )
        return replace(
            make(spec, _routes(spec, index, per_element, traits, rng), traits, rng), axis=spec.axis
        )

    small = pattern((3, 3, 7), 2)
    yield stretched(f"{SIZE}/tall/{TALL}", small, {0: TALL, 2: 1}, shared)
    yield stretched(f"{SIZE}/wide/{WIDTHS[-1]}", small, {0: 1, 2: WIDTHS[-1]}, shared)
    if make is _read:
        line = pattern((251,), 253)
        yield stretched(f"{SIZE}/count/{TALL}", line, {0: TALL}, ["x"])
    if not is_full:
        return
    yield filling(pattern((3, 251, 48), 251), traits, shared)
    yield large(pattern((3, 251, 48), 251, "slices"), traits, shared)
    if make is _read and shared:  # Otherwise the last case had as many indices, or they would all collide.
        yield stretched(f"{LARGE}/count", line, {0: PAST_2_31}, ["x"])
    if index.bits > 8:
        yield _along_a_long_axis(pattern((1, 9, 251), 2, "end"), index, shared)


@lru_cache(maxsize=2)
def _plan(make: Maker, per_element: bool, index: Integer, traits: Traits, seed: int) -> Plan:
    rng = np.random.default_rng(seed)

    def draft(spec: Spec) -> Draft:
        made = make(spec, _routes(spec, index, per_element, traits, rng), traits, rng)
        strides = {}
        if spec.stepped:
            strides[spec.stepped] = tuple(2 * step for step in row_major(made.operands[spec.stepped].shape))
        return replace(made, axis=spec.axis, strides=strides, shifts={spec.shift: 1} if spec.shift else {})

    batch = pack(map(draft, _specs(index, traits)), {"out": 1})
    return Plan(batch, domains.all_pairs(), partial(_repeats, make, per_element, index, traits))


@lru_cache(maxsize=16)
def _sum(fmt: Format, domain: Domain, dialect: Dialect) -> Answer:
    added, old = (oracle.decode(fmt, bits) for bits in domain.columns.values())
    with np.errstate(invalid="ignore"):
        # Terms that are first summed from +0 turn -0 + -0 into +0.
        sums = (old + added, old + (0.0 + added))
    return Answer(tuple(oracle.encode(fmt, each, dialect) for each in sums), exact=sums[0])


def _size(measure: Callable[[Shape, Shape, int], int]) -> Callable[[Case], int]:
    """`measure` takes the shapes of the indexed operand and of the other, and the axis."""

    def size(case: Case) -> int:
        indexed, other = ("out", "x") if case.scatters else ("x", "out")
        return measure(case.views[indexed].shape, case.views[other].shape, case.axis or 0)

    return size


SIZES = {
    "outer": _size(lambda indexed, other, axis: math.prod(indexed[:axis])),
    "axis_len": _size(lambda indexed, other, axis: indexed[axis]),
    "count": _size(lambda indexed, other, axis: other[axis]),
    "inner": _size(lambda indexed, other, axis: math.prod(indexed[axis + 1 :])),
    "axis": _size(lambda indexed, other, axis: axis),
}


def _op(name: str, index: Integer, fmt: Format, make: Maker, *, per_element: bool) -> Op:
    plan, writes = partial(_plan, make, per_element, index), make is not _read
    is_move = make in (_read, _write)
    return Op(
        "index",
        name,
        {"index": index, "dtype": fmt},
        {"x": fmt, "ids": index},
        {"out": fmt},
        fmt,
        Table(plan, moved, moves=True) if is_move else Table(plan, partial(_sum, fmt), to_format(fmt)),
        sizes=SIZES,
        # A kernel that writes may have a thread for each element of either operand.
        threads="max(x_numel, out_numel)" if writes else "numel",
        keys=frozenset({"sentinel"}),
        indices=frozenset({"ids"}),
        given_out=writes,
    )


_MOVES: tuple[tuple[str, Maker, bool], ...] = (
    ("select", _read, False),
    ("gather", _read, True),
    ("scatter", _write, True),
)

OPS = [
    *(
        _op(name, index, fmt, make, per_element=per_element)
        for name, make, per_element in _MOVES
        for index in INDEX_TYPES
        for fmt in FP8
    ),
    *(
        _op(name, index, fmt, partial(_accumulate, fmt), per_element=per_element)
        for name, per_element in (("add", False), ("scatter_add", True))
        for index in INDEX_TYPES
        for fmt in FP8
        if fmt.signed
    ),
]
