"""The compare suite: predicates, minimum and maximum, and `where`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fp8matrix.core.formats.dialects import Axis, Dialect, to_format
from fp8matrix.core.formats.dtypes import BOOL, FP8, INDEX_TYPES, DType, Format, Integer
from fp8matrix.suites import oracle
from fp8matrix.suites.answers import Answer
from fp8matrix.suites.inputs import domains
from fp8matrix.suites.inputs.layouts import elementwise
from fp8matrix.suites.op import Op, Table
from fp8matrix.suites.oracle import Mask, Numbers
from fp8matrix.suites.plan import Domain, Plan, Traits

MINMAX_NAN = Axis("minmax_nan", ("propagate", "drop"))
MINMAX_ZERO = Axis("minmax_zero", ("ordered", "first", "second", "either"))

PREDICATES: dict[str, Callable[..., Mask]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _predicate(test: Callable[..., Mask], fmt: Format, domain: Domain, dialect: Dialect) -> Answer:
    return Answer((test(*(oracle.decode(fmt, bits) for bits in domain.columns.values())).view(np.uint8),))


def _extreme(
    wins: Callable[[Numbers, Numbers], Mask], fmt: Format, domain: Domain, dialect: Dialect
) -> Answer:
    x_bits, y_bits = domain.columns.values()
    x, y = oracle.decode(fmt, x_bits), oracle.decode(fmt, y_bits)
    take_x = wins(x, y) | np.isnan(x if dialect[MINMAX_NAN] == "propagate" else y)
    # Only -0 and +0 are equal with different bits.
    on_a_tie = {
        "ordered": (wins(np.copysign(1, x), np.copysign(1, y)),),
        "first": (True,),
        "second": (False,),
        "either": (True, False),
    }[dialect[MINMAX_ZERO]]
    # A kernel may widen, compare and convert back, and so the `inf` axis applies.
    converted = oracle.encode(fmt, oracle.decode(fmt, domains.CODES), dialect)
    return Answer(tuple(converted[np.where(take_x | ((x == y) & tie), x_bits, y_bits)] for tie in on_a_tie))


def _where(domain: Domain, dialect: Dialect) -> Answer:
    ids, x, y = domain.columns.values()
    return Answer((np.where(ids != 0, x, y),))


def _pairs(traits: Traits, seed: int) -> Plan:
    return elementwise(domains.all_pairs(), 1, traits, seed)


def _codes(traits: Traits, seed: int) -> Plan:
    return elementwise(domains.all_codes(), 1, traits, seed)


def _conditions(condition: Integer, traits: Traits, seed: int) -> Plan:
    return elementwise(
        domains.conditions_and_pairs(condition), 1, traits, seed, has_large=condition.size == 1
    )


def _binary(
    name: str, fmt: Format, out: DType, answer: Callable[[Domain, Dialect], Answer], *axes: Axis
) -> Op:
    operands: dict[str, DType] = {"x": fmt, "y": fmt}
    rule, keys = Table(_pairs, answer, axes, may_keep_inf=True), frozenset(["in_place"] * (out is fmt))
    return Op("compare", name, {"dtype": fmt}, operands, {"out": out}, fmt, rule, keys=keys)


def _extreme_axes(fmt: Format) -> tuple[Axis, ...]:
    return to_format(fmt)[1], MINMAX_NAN, *[MINMAX_ZERO] * fmt.signed


def _isnan(fmt: Format) -> Op:
    answer = partial(_predicate, np.isnan, fmt)
    return Op("compare", "isnan", {"dtype": fmt}, {"x": fmt}, {"out": BOOL}, fmt, Table(_codes, answer))


def _select(condition: Integer, fmt: Format) -> Op:
    parts: dict[str, DType] = {"index": condition, "dtype": fmt}
    operands: dict[str, DType] = {"ids": condition, "x": fmt, "y": fmt}
    rule = Table(partial(_conditions, condition), _where, moves=True)
    return Op("compare", "where", parts, operands, {"out": fmt}, fmt, rule, keys=frozenset({"in_place"}))


OPS = [
    *(
        _binary(name, fmt, BOOL, partial(_predicate, test, fmt))
        for name, test in PREDICATES.items()
        for fmt in FP8
    ),
    *(
        _binary(name, fmt, fmt, partial(_extreme, wins, fmt), *_extreme_axes(fmt))
        for name, wins in (("maximum", np.greater), ("minimum", np.less))
        for fmt in FP8
    ),
    *(_isnan(fmt) for fmt in FP8),
    *(_select(condition, fmt) for condition in (*INDEX_TYPES, BOOL) for fmt in FP8),
]
