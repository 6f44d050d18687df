"""matmul: `a` of (m, k) times the transpose of `b` of (n, k), each times its scales.

Outside the cases of `rounding`, scales are powers of two, and a sum has at most 16 terms that are not zero,
each at most 16 times the smallest. So every partial sum fits 8 bits: it is exact in any order, and in bf16.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from fp8matrix.core.formats.dialects import Dialect
from fp8matrix.core.formats.dtypes import BF16, F16, F32, I32, DType, Format, parse_dtype
from fp8matrix.core.results.cases import VALUES
from fp8matrix.core.results.result import Cause, Value
from fp8matrix.suites import oracle
from fp8matrix.suites.answers import Answer
from fp8matrix.suites.check import record
from fp8matrix.suites.inputs.domains import CODES
from fp8matrix.suites.inputs.extents import named
from fp8matrix.suites.inputs.shapes import Drafter, Operands
from fp8matrix.suites.op import Computed, Op, Part, Run, Seen
from fp8matrix.suites.ops.scaled import accumulator, matmul_sizes, rounding
from fp8matrix.suites.ops.scaled.blocks import GRANULARITIES, Blocks, along
from fp8matrix.suites.ops.scaled.common import (
    F32_SUBNORMALS,
    FORMATS,
    PLIABLE,
    SUITE,
    flushed,
    inverted_if,
    keys,
    lone,
    within,
)
from fp8matrix.suites.oracle import Bits, Mask, Numbers
from fp8matrix.suites.plan import Plan, Traits
from fp8matrix.suites.storage.packing import Draft, pack
from fp8matrix.suites.storage.repeats import Along, Repeat, cycle
from fp8matrix.suites.storage.sizes import extent
from fp8matrix.suites.storage.views import Shape, joined

SIZES = {"m": extent("a", 0), "n": extent("b", 0), "k": extent("a", 1)}
VALUES_SHAPE, VIEW_SHAPE = (256, 256, 512), (16, 256, 256)
SMALL_SHAPE, SMALL_PRODUCTS_SHAPE = (128, 128, 512), (256, 256, 128)
SHAPES = (
    (1, 128, 512),
    (16, 16, 16),
    (48, 80, 144),
    (132, 144, 400),
    (32, 32, 2176),
    (33, 17, 131),
    (5, 7, 3),
)
TERMS = 16
PATTERN_ROWS = (13, 11)  # Of `a` and of `b`, which the big cases repeat.
# In these, each sum is one product, whose factors are in one column.
PRODUCTS, SCALE_BYTES, COLUMN = f"{VALUES}/products", f"{VALUES}/scale-bytes", 37

# The blocks of `a` and of `b`.
PAIRS = {name: (blocks, blocks) for name, blocks in GRANULARITIES.items()}
PAIRS["block128x128"] = GRANULARITIES["block128"], Blocks(128, 128)


@dataclass(frozen=True)
class _Side:
    name: str
    format: Format
    blocks: Blocks
    traits: Traits = field(default_factory=Traits)

    def operands(self, values: Bits, scales: Numbers | None = None) -> Operands:
        scales = np.ones(self.blocks.shape(values.shape)) if scales is None else scales
        passed = inverted_if(self.traits, scales)
        return {self.name: values, f"scale_{self.name}": oracle.encode(self.blocks.dtype, passed)}

    def numbers(self, values: Numbers, scales: Numbers | float = 1.0) -> Operands:
        """The scales are repeated over the blocks."""
        grid = self.blocks.shape(values.shape)
        return self.operands(oracle.encode(self.format, values), np.resize(scales, grid))

    def integers(self, shape: Shape, rng: np.random.Generator, *, sparse: bool) -> Operands:
        rows, k = shape
        # With a period that divides no size, since a reproducer then holds it in a few lines.
        values = np.resize(rng.choice(oracle.encode(self.format, np.array([-2.0, -1, 1, 2])), 251), shape)
        if sparse:  # The rows share out the columns, and all have the last.
            kept = np.zeros(shape, bool)
            kept[np.arange(rows)[:, None], np.resize(rng.permutation(k), (rows, TERMS - 1))] = True
            kept[:, -1] = True
            values = values * kept
        grid = self.blocks.shape(shape)
        # Neighbouring rows of blocks never share a scale, and no scale is one.
        by_row = np.resize(rng.permutation([-6, -4, -2, 1, 3] if self.name == "a" else [-3, 1]), (grid[0], 1))
        return self.operands(values, np.exp2(by_row + rng.integers(2, size=grid)))

    def spread(self, shape: Shape, rng: np.random.Generator, *, sparse: bool) -> Operands:
        """A row has one sign, so that no term cancels another, and a sparse one has terms all along it."""
        (rows, k), operands = shape, self.integers(shape, rng, sparse=False)
        sign = np.uint8(self.format.sign_bit)
        values = operands[self.name] & ~sign | (np.arange(rows)[:, None] % 3 == 1) * sign
        if sparse:
            kept, steps = np.zeros(shape, bool), np.arange(rows * TERMS).reshape(TERMS, rows).T
            columns = (steps * k + rng.integers(k, size=steps.shape)) // steps.size
            columns[0, 0], columns[0, -1] = 0, k - 1
            np.put_along_axis(kept, columns, True, 1)
            values = values * kept
        return operands | {self.name: values}

    def grown(self, pattern: Draft, length: int) -> dict[str, tuple[Along, ...]]:
        rows, k = pattern.operands[self.name].shape
        (values, scales), across = (
            along(self.blocks.height, rows, rows, length),
            self.blocks.shape((rows, k))[1],
        )
        return {self.name: (values, cycle(k, k)), f"scale_{self.name}": (scales, cycle(across, across))}

    def codes(self, shape: Shape) -> Operands:
        """Every code, in one column."""
        values = np.zeros(shape, np.uint8)
        values[:, COLUMN] = np.resize(CODES, shape[0])
        return self.operands(values)

    def scale_bytes(self, shape: Shape) -> Operands:
        """Every MX scale below FE, over a 1. That under 00 is a 2, so that their product is normal."""
        codes = np.resize(CODES[:0xFE], shape[0])
        values, scales = np.zeros(shape, np.uint8), np.ones(self.blocks.shape(shape))
        values[:, COLUMN] = oracle.encode(self.format, np.where(codes == 0, 2.0, 1.0))
        scales[:, self.blocks.numbers(shape)[0, COLUMN]] = oracle.decode(self.blocks.dtype, codes)
        return self.operands(values, scales)

    def scale_at(self, bits: dict[str, Bits], row: int, column: int) -> dict[str, Value]:
        name, block = f"scale_{self.name}", self.blocks.numbers(bits[self.name].shape)[row, column]
        return {name: record.value(self.blocks.dtype, int(bits[name].take(block)))}

    def factor(self, bits: dict[str, Bits], row: int) -> dict[str, Value]:
        value = record.value(self.format, int(bits[self.name][row, COLUMN]))
        return {self.name: value} | self.scale_at(bits, row, COLUMN)

    def scaled(self, bits: dict[str, Bits]) -> Numbers:
        values = oracle.decode(self.format, bits[self.name])
        scales = inverted_if(self.traits, oracle.decode(self.blocks.dtype, bits[f"scale_{self.name}"]))
        return values * scales.take(self.blocks.numbers(values.shape))


def _drafts(a: _Side, b: _Side, drafter: Drafter, rng: np.random.Generator) -> Iterator[Draft]:
    def sums(shape: Shape, sparse: _Side = a) -> Operands:
        m, n, k = shape
        return a.integers((m, k), rng, sparse=sparse is a) | b.integers((n, k), rng, sparse=sparse is b)

    traits = drafter.traits
    shape = drafter.fitted(SMALL_SHAPE if traits.small else VALUES_SHAPE)
    yield drafter.draft(f"{VALUES}/sparse-a", shape, sums(shape))
    operands = sums(shape, b)
    if a.blocks.is_mx:
        operands["scale_a"][3, 1] = operands["scale_b"][5, 2] = a.blocks.dtype.nan_code
    yield drafter.draft(f"{VALUES}/sparse-b", shape, operands)
    m, n, k = drafter.fitted(SMALL_PRODUCTS_SHAPE) if traits.small else shape
    yield drafter.draft(PRODUCTS, (m, n, k), a.codes((m, k)) | b.codes((n, k)))
    if a.blocks.is_mx:
        yield drafter.draft(SCALE_BYTES, (m, n, k), a.scale_bytes((m, k)) | b.scale_bytes((n, k)))
    left, right = accumulator.operands(shape)
    yield drafter.draft(accumulator.CASE, shape, a.numbers(left) | b.numbers(right))
    left, right = rounding.operands(shape)
    for case_id, (of_a, of_b) in (rounding.MX_SCALES if a.blocks.is_mx else rounding.SCALES).items():
        yield drafter.draft(case_id, shape, a.numbers(left, of_a) | b.numbers(right, of_b))
    yield from drafter.layouts(SHAPES, VIEW_SHAPE, ["out"], sums)


def _repeats(a: _Side, b: _Side, drafter: Drafter, out: Format, seed: int, is_full: bool) -> Iterator[Repeat]:
    @cache
    def pattern(k: int) -> tuple[Draft, Bits]:
        rng, (m, n), height = np.random.default_rng([seed, k]), PATTERN_ROWS, b.blocks.height or 1
        n = 3 * height if height > 1 and k <= VALUES_SHAPE[2] else n
        operands = a.spread((m, k), rng, sparse=True) | b.spread((n, k), rng, sparse=False)
        return drafter.draft("pattern", (m, n, k), operands), oracle.encode(out, _product(a, b, operands))

    def case(kind: str, shape: Shape) -> Repeat:
        m, n, k = shape = drafter.fitted(shape)
        draft, right = pattern(k)
        axes = a.grown(draft, m) | b.grown(draft, n)
        axes["out"] = axes["a"][0], axes["b"][0]
        return Repeat(named(kind, shape), draft, axes, right={"out": right}, terms=k)

    return matmul_sizes.repeats(case, drafter, is_full)


def _plan(a: _Side, b: _Side, traits: Traits, seed: int) -> Plan:
    out = parse_dtype(traits.result) if traits.result else BF16
    a, b = (replace(side, traits=traits) for side in (a, b))
    assert isinstance(out, Format)
    drafter = Drafter(traits, tuple(SIZES), lambda shape: shape[:2])
    batch = pack(_drafts(a, b, drafter, np.random.default_rng(seed)), {"out": out.size})
    return Plan(batch, repeats=partial(_repeats, a, b, drafter, out, seed))


def _factors(a: _Side, b: _Side, seen: Seen, position: int) -> dict[str, Value]:
    row, column = divmod(position, seen.bits["out"].shape[1])
    if seen.case.id in rounding.SCALES:
        total = oracle.encode(F32, rounding.sums(seen.bits["out"].shape).take([position]))
        scales = a.scale_at(seen.bits, row, -1) | b.scale_at(seen.bits, column, -1)
        return {"sum": record.value(F32, int(total[0]))} | scales
    is_one_product = seen.case.id in (PRODUCTS, SCALE_BYTES)
    return a.factor(seen.bits, row) | b.factor(seen.bits, column) if is_one_product else {}


def _under_00(seen: Seen) -> Mask:
    if seen.case.id != SCALE_BYTES:
        return np.zeros(seen.bits["out"].shape, bool)
    rows, columns = ((seen.bits[name] == 0).any(axis=1) for name in ("scale_a", "scale_b"))
    return np.asarray(rows[:, None] | columns)


def _product(a: _Side, b: _Side, bits: dict[str, Bits]) -> Numbers:
    left, right = a.scaled(bits), b.scaled(bits)
    used = left.any(axis=0) | right.any(axis=0)  # Most cases fill only a few columns.
    return np.asarray(np.einsum("mk,nk->mn", left.compress(used, axis=1), right.compress(used, axis=1)))


def _judged(a: _Side, b: _Side, run: Run) -> list[Part]:
    out = run.op.out
    assert isinstance(out, Format)
    shapes = {each.case.id: each.bits["out"].shape for each in run.seen}
    a, b = (replace(side, traits=run.traits) for side in (a, b))
    exact = joined(_product(a, b, each.bits) for each in run.seen)
    got = oracle.decode(out, run.bits("out"))
    free = (exact == 0) & (got == 0)  # A sum of zeros has the sign that its order gives it.

    def of_cases(*ids: str) -> Mask:
        return joined(np.full(shape, case_id in ids) for case_id, shape in shapes.items())

    extreme, products = of_cases(SCALE_BYTES), of_cases(PRODUCTS)
    # Near the ends of f32's range, the product of two scales may leave it before the result does.
    free |= extreme & (exact > oracle.largest(F32))
    may_vanish = extreme & (exact < 2.0 ** (F32.min_exponent + 2))
    under_00 = joined(map(_under_00, run.seen))
    lost, measured = np.zeros(len(exact), bool), {}
    for axis in accumulator.SPACINGS if accumulator.CASE in shapes else ():
        needed = joined(
            accumulator.needed_bits(axis, shape) if case_id == accumulator.CASE else np.zeros(shape, np.int64)
            for case_id, shape in shapes.items()
        )
        kept, explained = accumulator.measure(needed, got - exact)
        lost |= explained
        free |= explained & (needed > int(run.declared.get(axis, 0)))
        if kept >= accumulator.FEWEST_BITS:
            measured[axis] = str(kept)
    if str(F16.mantissa_bits + 1) in measured.values():  # An f16 accumulator has f16's range too.
        beyond = (np.abs(exact) > oracle.largest(F16)) | (np.abs(exact) < 2.0**F16.min_exponent)
        free |= beyond & (exact != 0) & (products | extreme)
    width = min(int(measured.get(axis, accumulator.FEWEST_BITS)) for axis in accumulator.SPACINGS)
    too_long = joined(np.abs(rounding.sums(shape)) >= 2**width for shape in shapes.values())
    free |= too_long & of_cases(*rounding.SCALES)
    inexact = of_cases(rounding.SCALED_CASE)
    free[inexact] |= within(out, got[inexact], exact[inexact], rounding.slack(width))

    def answer(dialect: Dialect) -> Answer:
        want, vanishes = exact, may_vanish
        if dialect[F32_SUBNORMALS] == "flush":
            # Results flush too, which tells this from a scale of 00 that a shift made zero.
            want, vanishes = flushed(exact), may_vanish | under_00
        bits = oracle.encode(out, want)
        return Answer((bits, bits * ~vanishes), free, exact)

    shown: dict[str, tuple[DType, Bits]] = {
        name: (I32, joined(np.indices(shape, np.uint32)[axis] for shape in shapes.values()))
        for axis, name in enumerate(record.PLACE)
    }
    axes = (F32_SUBNORMALS,) if a.blocks.is_mx else ()
    causes = {Cause.ROUNDING: lost, Cause.SUBNORMAL: under_00}
    return [Part("out", shown, answer, axes, causes, measured, inputs=partial(_factors, a, b))]


def _op(granularity: str, a: _Side, b: _Side) -> Op:
    axes, scales = (F32_SUBNORMALS, *accumulator.AXES), lone(a.blocks, ["scale_a", "scale_b"])
    return Op(
        SUITE,
        "matmul",
        {"a": a.format, "b": b.format},
        {"a": a.format, "b": b.format, "scale_a": a.blocks.dtype, "scale_b": b.blocks.dtype},
        {"out": BF16},
        b.format,
        Computed(partial(_plan, a, b), partial(_judged, a, b), axes, tuple(accumulator.SPACINGS), PLIABLE),
        granularity,
        SIZES,
        keys=keys(a.blocks) | {"result"},
        may_be_scalars=scales,
        lone_scales=scales,
        is_product=True,
    )


OPS = [
    _op(granularity, _Side("a", a, of_a), _Side("b", b, of_b))
    for granularity, (of_a, of_b) in PAIRS.items()
    for a in FORMATS
    for b in FORMATS
]
