"""Reads a number that a person typed as the bits of a dtype, rounding it once."""

import math
import re
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

import numpy as np

from fp8matrix.core.errors import UsageError
from fp8matrix.core.formats.dtypes import BOOL, F64, DType, Format, Integer
from fp8matrix.suites import oracle


class Typed(NamedTuple):
    bits: int
    is_exact: bool


def parse_number(dtype: DType, text: str) -> Typed:
    """A decimal, `inf`, `nan`, or bits as `0x3F80`."""
    typed = text.strip().lower().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"0x[0-9a-f]+", typed):
        if (bits := int(typed, 16)) >= (2 if dtype is BOOL else 1 << dtype.bits):
            raise UsageError(f"`{text}` has more bits than {dtype}.")
        return Typed(bits, True)
    try:
        number = Decimal(typed)
        nearest = float(number)
    except (InvalidOperation, ValueError):
        raise UsageError(
            f"`{text}` is not a number. Type one such as `-1.5e3`, `inf` or `nan`, or bits as `0x3F80`."
        ) from None
    if isinstance(dtype, Integer):
        if not (number.is_finite() and dtype.lowest <= number <= dtype.highest and number == int(number)):
            raise UsageError(
                f"{dtype} holds whole numbers from {dtype.lowest} to {dtype.highest}, not `{text}`."
            )
        return Typed(int(number) % (1 << dtype.bits), True)
    assert isinstance(dtype, Format)
    bits = _rounded(dtype, number, nearest)
    held = float(oracle.decode(dtype, np.array([bits], oracle.storage(dtype)))[0])
    is_lost = math.isnan(held) != number.is_nan() or math.isinf(held) != number.is_infinite()
    if is_lost or (not dtype.signed and nearest <= 0):
        raise UsageError(f"{dtype} cannot hold `{text}`. Its largest number is {oracle.largest(dtype):g}.")
    return Typed(bits, number.is_nan() or Decimal(held) == number)


def _rounded(fmt: Format, number: Decimal, nearest: float) -> int:
    wide = np.array([nearest])
    if number.is_nan():  # The quiet NaN with no payload, as NumPy and ml_dtypes make it.
        quiet = fmt.max_code + 1 + (1 << fmt.mantissa_bits - 1) if fmt.has_inf else fmt.nan_code
        return quiet | fmt.sign_bit * number.is_signed()
    if fmt is F64:
        return int(wide.view(np.uint64)[0])
    # Rounded to odd, an inexact float64 is never a tie of a narrower format.
    if math.isfinite(nearest) and Decimal(nearest) != number and not wide.view(np.uint64)[0] & 1:
        wide = np.nextafter(wide, math.inf if number > Decimal(nearest) else -math.inf)
    return int(oracle.encode(fmt, wide)[0])
