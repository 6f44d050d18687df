"""The cast suite: every pair of dtypes with an FP8 side."""

from functools import partial

import numpy as np

from fp8matrix.core.formats.dialects import TO_INTEGER, Dialect, to_format
from fp8matrix.core.formats.dtypes import BF16, BOOL, DTYPES, F16, F32, FP8, DType, Format, Integer
from fp8matrix.suites import oracle
from fp8matrix.suites.answers import Answer, rounded
from fp8matrix.suites.inputs import domains
from fp8matrix.suites.inputs.layouts import elementwise
from fp8matrix.suites.op import Op, Table
from fp8matrix.suites.oracle import Numbers
from fp8matrix.suites.plan import Domain, Plan, Traits


def _to_fp8(dst: Format, x: Numbers, dialect: Dialect) -> Answer:
    if dst.signed:
        return rounded(dst, x, dialect)
    # -0 is both a zero and a negative, and may follow the rule of either.
    as_negative = np.where((x == 0) & np.signbit(x), -(2.0**dst.min_exponent), x)
    second = as_negative if dialect.negative == "nan" else x
    free = np.signbit(x) & ~np.isnan(x) if dialect.negative == "other" else None  # As ONNX leaves them.
    return Answer((oracle.encode(dst, x, dialect), oracle.encode(dst, second, dialect)), free, exact=x)


def _to_integer(dst: Integer, x: Numbers, dialect: Dialect) -> Answer:
    free = np.isnan(x) & (dialect.integer_nan == "other")
    free |= oracle.out_of_range(dst, x) & (dialect.integer_range == "other")
    free |= np.isinf(x) & (dialect.integer_range == "wrap")
    return Answer((oracle.truncate(dst, x, dialect),), free, exact=x)


def _answer(src: DType, dst: DType, domain: Domain, dialect: Dialect) -> Answer:
    x = oracle.decode(src, domain.columns["x"])
    if dst is BOOL:
        return Answer(((x != 0).view(np.uint8),))
    if isinstance(dst, Integer):
        return _to_integer(dst, x, dialect)
    assert isinstance(dst, Format)
    return _to_fp8(dst, x, dialect) if dst in FP8 else rounded(dst, x, oracle.IEEE)


def _plan(src: DType, dst: DType, traits: Traits, seed: int) -> Plan:
    if src.size == 1:
        domain = domains.booleans() if src is BOOL else domains.all_codes()
    else:
        assert isinstance(dst, Format)
        domain = domains.cast_inputs(src, dst, seed)
    # Tensors of other wide types are seldom past 2^31 elements, and would take most of a run's time.
    has_large = all(dtype.size == 1 or dtype in (F32, BF16, F16) for dtype in (src, dst))
    return elementwise(domain, dst.size, traits, seed, has_large=has_large)


def _cast(src: DType, dst: DType) -> Op:
    fmt = dst if dst in FP8 else src
    assert isinstance(fmt, Format)
    to_integer = isinstance(dst, Integer) and dst is not BOOL
    axes = to_format(fmt) if dst in FP8 else TO_INTEGER if to_integer else ()
    plan, answer = partial(_plan, src, dst), partial(_answer, src, dst)
    rule = Table(plan, answer, axes, may_keep_inf=src is dst, is_conversion=True)
    return Op("cast", "cast", {"src": src, "dst": dst}, {"x": src}, {"out": dst}, fmt, rule)


OPS = [_cast(src, dst) for src in DTYPES for dst in DTYPES if src in FP8 or dst in FP8]
