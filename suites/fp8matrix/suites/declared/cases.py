"""The inputs of a declared op: ordinary values, rounding boundaries, special values, shapes and layouts."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from fp8matrix.core.errors import UsageError
from fp8matrix.core.formats.dialects import Dialect
from fp8matrix.core.formats.dtypes import FP8, Format, Integer
from fp8matrix.core.manifest.ops import Input
from fp8matrix.core.results.cases import VALUES
from fp8matrix.suites import oracle
from fp8matrix.suites.declared import big
from fp8matrix.suites.declared.form import Form, Operand
from fp8matrix.suites.inputs import domains
from fp8matrix.suites.inputs.extents import FEWEST_PEAKS, WIDTHS, peaks
from fp8matrix.suites.inputs.shapes import Drafter, Operands
from fp8matrix.suites.oracle import Bits, Numbers
from fp8matrix.suites.plan import Plan, Traits
from fp8matrix.suites.storage.packing import Draft, pack
from fp8matrix.suites.storage.repeats import Repeat
from fp8matrix.suites.storage.views import Shape

ORDINARY, ZEROS, NEGATIVE = (f"{VALUES}/{name}" for name in ("0", "zeros", "negative"))
BOUNDARIES, SPECIALS = f"{VALUES}/boundaries-", f"{VALUES}/specials-"  # An input's name follows.
MOST_ELEMENTS = 1 << 22  # In an operand. A case with more is left out.

# The innermost size is long. The others differ, so that mixing two up shows.
_INNER, _OUTER, _ODD = 128, (8, 16, 4, 2), (5, 3, 7, 2)
_LENGTHS, _LONGEST = (1, 3, 31, 33, 127, 129, 257, 1031), 4224
_FACTORS = (1.0, 1.0, 2.0**-6, 2.0**6)  # Of the first input, to reach subnormal and too large outputs.
_PEAK, _PEAKS_WIDTH = 40.0, 2048
IN_RANGE = Dialect(overflow="saturate")


class _Cases:
    def __init__(self, form: Form, fmt: Format, traits: Traits, seed: int) -> None:
        self._form, self._format, self._rng = form, fmt, np.random.default_rng(seed)
        self._names, output = tuple(form.sizes), next(iter(form.outputs))
        by_value = frozenset(name for name, each in form.inputs.items() if each.dims is None)
        self._drafter = Drafter(
            replace(traits, by_value=by_value),
            self._names,
            lambda sizes: form.outputs[output].shape(self._named(sizes)),
            output,
        )
        self._leads = _leads(form)

    def _named(self, sizes: Shape) -> dict[str, int]:
        return dict(zip(self._names, sizes, strict=True))

    def _sizes(self, inner: int, outer: Shape, **exactly: int) -> Shape | None:
        first = next((each.texts for each in self._form.operands.values() if each.texts), ("",))
        innermost = first[-1] if first[-1] in self._names else self._names[-1] if self._names else ""
        others = iter(np.resize(outer, len(self._names)).tolist())
        wanted = {name: inner if name == innermost else next(others) for name in self._names} | exactly
        return self._allowed(wanted)

    def _allowed(self, wanted: Mapping[str, int]) -> Shape | None:
        sizes = self._form.allowed(wanted)
        operands = self._form.operands.values()
        fits = sizes is not None and all(math.prod(each.shape(sizes)) <= MOST_ELEMENTS for each in operands)
        return tuple(sizes.values()) if sizes is not None and fits else None

    def _numbers(self, operand: Operand, shape: Shape) -> Numbers:
        low, high = operand.limits.min, operand.limits.max
        if low is not None and high is not None:
            spread = self._rng.random(shape)
            return np.asarray(low * (high / low) ** spread if low > 0 else low + (high - low) * spread)
        magnitudes = np.exp2(self._rng.uniform(-4, 4, shape))
        if low is not None or high is not None:
            return np.asarray(low + magnitudes if low is not None else (high or 0) - magnitudes)
        return np.asarray(magnitudes * self._rng.choice([-1, 1], shape))

    def _ordinary(self, operand: Operand, sizes: Mapping[str, int], factor: float = 1) -> Bits:
        dtype, shape, limits = operand.dtype, operand.shape(sizes), operand.limits
        if isinstance(dtype, Format):
            numbers = self._numbers(operand, shape).reshape(-1) * factor
            return _within(dtype, oracle.encode(dtype, numbers, IN_RANGE), limits).reshape(shape)
        assert isinstance(dtype, Integer)
        if limits.below:
            reach = self._form.reach(operand, sizes)
            whole = self._rng.choice(reach, math.prod(shape), replace=not limits.distinct)
            if reach - 1 not in whole:
                whole[-1] = reach - 1
        else:
            low = math.ceil(
                max(dtype.lowest, min(-100, limits.max or 0) if limits.min is None else limits.min)
            )
            high = math.floor(min(dtype.highest, max(low, 0) + 100 if limits.max is None else limits.max))
            if low > high:
                raise UsageError(f"no {dtype} lies between `min` and `max`.")
            whole = self._rng.integers(low, high + 1, math.prod(shape))
        return whole.astype(oracle.storage(dtype)).reshape(shape)

    def _fill(self, sizes: Shape, factor: float = 1) -> Operands:
        form, named = self._form, self._named(sizes)
        filled = {
            name: self._ordinary(each, named, factor if name in self._leads[:1] else 1)
            for name, each in form.inputs.items()
        }
        later = list(form.outputs.items())[1:]
        return {
            name: np.zeros(each.shape(named), oracle.storage(each.dtype)) for name, each in later
        } | filled

    def _all(self, number: float, sizes: Shape) -> Operands:
        """Each input of floats that has no limits holds that one number."""
        operands = self._fill(sizes)
        for name, each in self._form.inputs.items():
            if isinstance(each.dtype, Format) and not _is_limited(each):
                operands[name] = np.full_like(
                    operands[name], oracle.encode(each.dtype, np.full(1, number, float))[0]
                )
        return operands

    def _boundaries(self, name: str, sizes: Shape) -> Iterator[Draft]:
        """Each value and tie of the op's format, and their neighbours, while the other inputs are 0, or 1."""
        dtype = self._form.inputs[name].dtype
        codes = np.unique(domains.around(dtype, domains.grid(self._format)))
        numbers = np.abs(oracle.decode(dtype, codes))
        codes = self._rng.permutation(codes[(numbers == 0) | ((numbers > 2.0**-100) & (numbers < 2.0**100))])
        for neutral in (0, 1):
            operands = self._all(neutral, sizes)
            shape = operands[name].shape
            for number, start in enumerate(range(0, len(codes), math.prod(shape))[:8]):
                part = np.resize(np.roll(codes, -start), shape)
                yield self._drafter.draft(
                    f"{BOUNDARIES}{name}-{neutral}.{number}", sizes, operands | {name: part}
                )

    def _specials(self, name: str, sizes: Shape) -> Draft:
        operands, dtype = self._fill(sizes), self._form.inputs[name].dtype
        assert isinstance(dtype, Format)
        specials = oracle.encode(dtype, np.array([np.nan, np.inf, -np.inf]))[: operands[name].size]
        # In the first half, so that a reduction over rows leaves some with none.
        operands[name].flat[np.arange(len(specials)) * max(operands[name].size // 6, 1)] = specials
        return self._drafter.draft(SPECIALS + name, sizes, operands)

    @cached_property
    def usual(self) -> Shape:
        if (usual := self._sizes(_INNER, _OUTER)) is None:
            raise UsageError(
                f"no allowed sizes give operands of 1 to {MOST_ELEMENTS:,} elements. Correct `sizes`."
            )
        return self._allowed(self._named(self._drafter.fitted(usual))) or usual

    def _peaks(self) -> Iterator[Draft]:
        """Long rows of the first input, each with one element that outweighs the rest."""
        if self._leads and (sizes := self._sizes(_PEAKS_WIDTH, (FEWEST_PEAKS, 1, 1, 1))):
            operands, dtype = self._fill(sizes), self._form.inputs[name := self._leads[0]].dtype
            assert isinstance(dtype, Format)
            rows = operands[name].reshape(-1, operands[name].shape[-1])
            rows[np.arange(len(rows)), peaks(rows.shape[1], len(rows))] = oracle.encode(
                dtype, np.array([_PEAK])
            )
            yield self._drafter.draft("peaks", sizes, operands)

    def repeats(self, pattern: Draft, exact: big.Exact, is_full: bool) -> Iterator[Repeat]:
        return big.repeats(self._form, self._drafter, pattern, self._named(self.usual), exact, is_full)

    def drafts(self) -> Iterator[Draft]:
        usual = self.usual
        for number, factor in enumerate(_FACTORS):
            yield self._drafter.draft(f"{VALUES}/{number}", usual, self._fill(usual, factor))
        yield self._drafter.draft(ZEROS, usual, self._all(0, usual))
        for name in self._leads[:1]:
            operands, dtype = self._fill(usual), self._form.inputs[name].dtype
            negative = -np.abs(oracle.decode(dtype, operands[name].reshape(-1)))
            if isinstance(dtype, Format) and dtype.signed:
                operands[name] = oracle.encode(dtype, negative).reshape(operands[name].shape)
                yield self._drafter.draft(NEGATIVE, usual, operands)
        for name in self._leads:
            yield from self._boundaries(name, usual)
            yield self._specials(name, usual)
        shapes = [self._sizes(1, (1,)), self._sizes(_LONGEST, (2,)), self._sizes(WIDTHS[-1], (1,))]
        shapes += (self._sizes(33, _ODD, **{name: length}) for name in self._names for length in _LENGTHS)
        distinct = [shape for shape in dict.fromkeys(shapes) if shape]
        plain = replace(self._drafter, traits=replace(self._drafter.traits, multiples=(), fit=()))
        yield from plain.layouts(distinct, usual, list(self._form.outputs), self._fill)
        yield from self._peaks()


def _is_limited(operand: Operand) -> bool:
    return operand.limits.min is not None or operand.limits.max is not None


def _within(dtype: Format, bits: Bits, limits: Input) -> Bits:
    """Without those that rounding has carried past a limit."""
    numbers = oracle.decode(dtype, bits)
    low, high = -np.inf if limits.min is None else limits.min, np.inf if limits.max is None else limits.max
    if not (is_out := (numbers < low) | (numbers > high)).any():
        return bits
    codes = np.unique(domains.around(dtype, numbers))
    near = oracle.decode(dtype, codes)
    if not (allowed := codes[(near >= low) & (near <= high)]).size:
        raise UsageError(f"no {dtype} lies between `min` and `max`.")
    return np.where(is_out, np.resize(allowed, bits.size), bits)


def _leads(form: Form) -> list[str]:
    """The inputs that get boundaries and special values: the first array of floats, and each of FP8."""
    free = (name for name, each in form.inputs.items() if each.dims and not _is_limited(each))
    floats = [name for name in free if isinstance(form.inputs[name].dtype, Format)]
    return [
        *floats[:1],
        *(name for name in floats[1:] if form.inputs[name].dtype in FP8 and name not in form.outputs),
    ]


def plan(form: Form, fmt: Format, exact: big.Exact, traits: Traits, seed: int) -> Plan:
    sizes = {name: each.dtype.size for name, each in form.outputs.items()}
    indices = [name for name, each in form.inputs.items() if each.limits.below]
    drafts = list((cases := _Cases(form, fmt, traits, seed)).drafts())
    batch = pack(drafts, sizes, indices=indices, updated=form.inputs)
    return Plan(batch, repeats=partial(cases.repeats, drafts[0], exact))
