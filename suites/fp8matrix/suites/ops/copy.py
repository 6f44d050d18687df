"""The copy suite: bytes move, and every bit is kept."""

from functools import lru_cache, partial

import numpy as np

from fp8matrix.core.formats.dtypes import FP8, DType, Format
from fp8matrix.suites.answers import moved
from fp8matrix.suites.inputs import domains
from fp8matrix.suites.inputs.extents import filling, large
from fp8matrix.suites.inputs.layouts import Elementwise, elementwise
from fp8matrix.suites.op import Op, Table
from fp8matrix.suites.oracle import Indices
from fp8matrix.suites.plan import Domain, Plan, Planner, Traits
from fp8matrix.suites.storage.packing import Draft, pack
from fp8matrix.suites.storage.views import Shape

# Rows, columns, and the pitches of `x` and `out`.
PITCHED = (
    (0, 8, 16, 16),
    (1, 1, 1, 1),
    (1, 257, 300, 290),
    (300, 1, 2, 3),
    (16, 16, 16, 16),
    (16, 16, 32, 48),
    (17, 15, 16, 15),
    (17, 15, 15, 16),
    (9, 33, 48, 64),
    (12, 32, 35, 41),
    (65, 64, 128, 80),
    (3, 1025, 1040, 1031),
)

# Rows, and the columns of `x` and of `y`.
JOINED = ((0, 4, 4), (3, 0, 5), (3, 5, 0), (1, 1, 1), (1, 256, 256), (17, 15, 1), (16, 16, 16), (33, 7, 26))


def _cases(domain: Domain, traits: Traits, seed: int) -> Elementwise:
    return Elementwise(domain, traits, np.random.default_rng(seed))


def _contiguous(traits: Traits, seed: int) -> Plan:
    return elementwise(domains.all_codes(), 1, traits, seed, views=False)


def _strided(traits: Traits, seed: int) -> Plan:
    cases = _cases(domains.all_codes(), traits, seed)
    repeats = partial(cases.padded_repeats, {"x": 5})
    return Plan(pack((*cases.views(["x"]), *cases.shifted_views("x")), {"out": 1}), cases.domain, repeats)


def _rows(traits: Traits, seed: int) -> Plan:
    cases = _cases(domains.all_codes(), traits, seed)
    drafts = (
        cases.draft(
            f"rows/{rows}x{cols}/pitch-{x_pitch},{out_pitch}/x+{x_shift},out+{out_shift}",
            cases.draw((rows, cols)),
            strides={"x": (x_pitch, 1), "out": (out_pitch, 1)},
            shifts={"x": x_shift, "out": out_shift},
        )
        for rows, cols, x_pitch, out_pitch in PITCHED
        for x_shift, out_shift in ((0, 0), (1, 0), (0, 1), (4, 8))
    )
    return Plan(pack(drafts, {"out": 1}), cases.domain, partial(cases.padded_repeats, {"x": 5, "out": 2}))


def _fill_values() -> Domain:
    only = np.zeros(1, np.intp)
    return Domain({"value": domains.CODES}, only, only, ("value",), groups=256)


def _fill(traits: Traits, seed: int) -> Plan:
    cases = _cases(_fill_values(), traits, seed)
    drafts = (*cases.values(), *cases.lengths(), *cases.offsets())
    return Plan(pack(drafts, {"out": 1}), cases.domain, cases.repeats)


def _fill_strided(traits: Traits, seed: int) -> Plan:
    cases = _cases(_fill_values(), traits, seed)
    every_value = (
        cases.draft(f"values/{code}", cases.draw((3,)), code, {"out": (2,)}) for code in range(256)
    )
    drafts = (*every_value, *cases.views(["out"]), *cases.shifted_views("out"))
    return Plan(pack(drafts, {"out": 1}), cases.domain, partial(cases.padded_repeats, {"out": 2}))


def _concat(traits: Traits, seed: int) -> Plan:
    """Two matrices, side by side."""
    cases = _cases(domains.all_codes(), traits, seed)

    def joined(case_id: str, out: Indices, split: int, shifts: dict[str, int]) -> Draft:
        data = out.astype(np.uint8)
        return Draft(case_id, {"x": data[:, :split], "y": data[:, split:]}, out, shifts=shifts)

    drafts = (
        joined(
            f"concat/{rows}x{left}+{right}/{name}+{shift}",
            cases.draw((rows, left + right)),
            left,
            {name: shift},
        )
        for rows, left, right in JOINED
        for name, shift in (("out", 0), ("x", 1), ("y", 1), ("out", 1))
    )
    batch, pattern = pack(drafts, {"out": 1}), joined("pattern", cases.draw((16, 251)), 120, {})
    return Plan(
        batch,
        cases.domain,
        lambda is_full: (filling(pattern, traits), large(pattern, traits)) if is_full else (),
    )


def _line(name: str, operand: str, count: int) -> Shape:
    """`rows` and `concat` take matrices."""
    width = 2 * count if (name, operand) == ("concat", "out") else count
    return (1, width) if name in ("rows", "concat") else (width,)


def _copies(name: str, operands: tuple[str, ...], plan: Planner) -> list[Op]:
    rule = Table(lru_cache(maxsize=2)(plan), moved, moves=True, line=partial(_line, name))
    scalars, given_out = frozenset(operands) & {"value"}, name in ("rows", "fill", "fill_strided")

    def op(fmt: Format) -> Op:
        taken: dict[str, DType] = dict.fromkeys(operands, fmt)
        return Op(
            "copy", name, {"dtype": fmt}, taken, {"out": fmt}, fmt, rule, scalars=scalars, given_out=given_out
        )

    return [op(fmt) for fmt in FP8]


OPS = [
    *_copies("contiguous", ("x",), _contiguous),
    *_copies("strided", ("x",), _strided),
    *_copies("rows", ("x",), _rows),
    *_copies("fill", ("value",), _fill),
    *_copies("fill_strided", ("value",), _fill_strided),
    *_copies("concat", ("x", "y"), _concat),
]
