"""The ways to divide by a scale in f32."""

from collections.abc import Callable

import numpy as np

from fp8matrix.core.formats.dtypes import F32, Format
from fp8matrix.suites import oracle
from fp8matrix.suites.inputs.domains import CODES
from fp8matrix.suites.ops.scaled.common import SLACK, through
from fp8matrix.suites.oracle import Indices, Mask, Numbers

_HAIR = 2.0**-13


def _by_reciprocal(x: Numbers, scale: Numbers) -> Numbers:
    """A reciprocal that overflows excuses nothing, such as NaN for a zero."""
    reciprocal = through(F32, 1 / scale)
    return np.where(np.isinf(reciprocal), x / scale, x * reciprocal)


# From x, the scale, and how far an approximate quotient may be off, to the accepted quotients.
QUOTIENTS: dict[str, Callable[[Numbers, Numbers, Numbers], list[Numbers]]] = {
    "divide": lambda x, scale, slack: [through(F32, x / scale)],
    "reciprocal": lambda x, scale, slack: [through(F32, _by_reciprocal(x, scale))],
    "approximate": lambda x, scale, slack: around(x / scale, slack),
}


def around(exact: Numbers, slack: Numbers) -> list[Numbers]:
    return [exact * (1 + side * slack) for side in (0, -1, 1)]


def slack_under(scale: Numbers) -> Numbers:
    """Any way of dividing by a power of two is exact, so it has one right answer."""
    return np.where(np.frexp(scale)[0] == 0.5, 0.0, SLACK)


def fits_another_scale(
    fmt: Format, block_of: Indices, x: Numbers, got: Numbers, scale: Numbers, wrong: Mask
) -> bool:
    """Whether each block with a wrong element is right under some scale, and one clearly not its own."""
    if not (np.isfinite(x[wrong]) & (x[wrong] != 0)).all():  # No scale changes those.
        return False
    grid = oracle.decode(fmt, CODES[: fmt.max_code + 1])
    ties = np.concatenate([[0], (grid[:-1] + grid[1:]) / 2, [np.inf]])
    among = np.isin(block_of, block_of[wrong]) & np.isfinite(x) & (x != 0)
    x, got, scale, block_of = x[among], got[among], scale[among], block_of[among]
    if not x.size or not np.isfinite(got).all() or (got * x < 0).any():
        return False
    code, count = np.searchsorted(grid, np.abs(got)), block_of.max() + 1
    least, most = np.zeros(count), np.full(count, np.inf)
    np.maximum.at(least, block_of, np.abs(x) / ties[code + 1] * (1 - SLACK))
    np.minimum.at(most, block_of, np.abs(x) / ties[code] * (1 + SLACK))
    # A fault of rounding moves only ties, as a scale would that is off by a hair.
    is_far = (scale < least[block_of] * (1 - _HAIR)) | (scale > most[block_of] * (1 + _HAIR))
    return bool((least <= most).all() and (is_far & np.isfinite(most[block_of])).any())
