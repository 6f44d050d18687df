"""A right NumPy library for the scaled ops, and mutants that each replace one of its steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
F32, F16, BF16, E8 = np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e8m0fnu
WIDTHS = {"block128": 128, "block128x128": 128, "mx": 32}


def same(x: Array) -> Array:
    return x


def via(kind: Any) -> Callable[[Array], Array]:
    return lambda x: x.astype(kind).astype(F32)


def via_11_bits(x: Array) -> Array:
    """As through f16, but with f32's range."""
    fraction, exponent = np.frexp(x)
    return np.asarray(np.ldexp(via(F16)(fraction), exponent))


def cut(bits: int, add: float = 0, least_exponent: int = -126) -> Callable[[Array], Array]:
    """To so many bits of precision. `add` is in steps: 0 truncates, 0.5 rounds."""

    def narrowed(x: Array) -> Array:
        step = np.ldexp(1.0, np.maximum(np.frexp(x)[1], least_exponent + 1) - bits)
        return np.asarray(np.copysign(np.floor(np.abs(x) / step + add) * step, x), F32)

    return narrowed


def cast_by(add: float) -> Callable[[Array, Any], Array]:
    def cast(x: Array, kind: Any) -> Array:
        info = ml_dtypes.finfo(kind)
        return cut(info.nmant + 1, add, info.minexp)(x).astype(kind)

    return cast


def last_repeats(axis: int) -> Callable[[Array], Array]:
    """As an index that is clamped one too early."""
    return lambda x: x.take(np.minimum(np.arange(x.shape[axis]), max(x.shape[axis] - 2, 0)), axis)


def only(kept: Callable[[Array, int], Array], axis: int = 1) -> Callable[[Array], Array]:
    """Zero but for the columns, or the rows, that are kept."""
    return lambda x: np.where(kept(np.indices(x.shape)[axis], x.shape[axis]), x, F32(0))


@dataclass(frozen=True)
class Library:
    granularity: str = ""
    inverse: bool = False
    scale: Callable[[Array], Array] = same  # As it is read, or as it is computed.
    scale_b: Callable[[Array], Array] = same
    pair: Callable[[Array, Array], tuple[Array, Array]] = lambda of_a, of_b: (of_a, of_b)
    folded: Callable[[Array], Array] = same
    written: Callable[[Array], Array] = same
    used: Callable[[Array], Array] = same
    block: Callable[[Array, int, int], Array] = lambda column, width, cols: column // width
    read: Callable[[Array], Array] = same
    magnitude: Callable[[Array], Array] = np.abs
    amax: Callable[[Array], Array] = same
    epsilon: float = 1e-12
    sums: Callable[[Array], Array] = same
    unrounded: Callable[[Array], Array] = same
    cast: Callable[[Array, Any], Array] = lambda x, kind: x.astype(kind)

    def _blocks(self, cols: int) -> Array:
        return self.block(np.arange(cols), WIDTHS.get(self.granularity, cols), cols)

    def _spread(self, scale: Array, x: Array) -> Array:
        return scale.take(self._blocks(x.shape[1]), axis=1, mode="clip")

    def _quantized(self, x: Array, scale: Array, dtype: Any) -> Array:
        x, scale, largest = self.read(x.astype(F32)), self._spread(scale, x), F32(ml_dtypes.finfo(dtype).max)
        quotient = x * scale if self.inverse else x / scale
        return self.cast(self.unrounded(np.clip(quotient, -largest, largest)), dtype)

    def quantize(self, x: Array, scale: Array, dtype: Any) -> Array:
        return self._quantized(x, self.scale(scale.astype(F32)), dtype)

    def dynamic(self, x: Array, dtype: Any) -> tuple[Array, Array]:
        info, starts = ml_dtypes.finfo(dtype), range(0, x.shape[1], WIDTHS.get(self.granularity, x.shape[1]))
        amax = np.maximum.reduceat(self.magnitude(x.astype(F32)), starts, axis=1)
        amax = self.amax(amax.max(keepdims=True) if self.granularity == "tensor" else amax)
        if self.granularity == "mx":
            scale = np.maximum(
                self.scale(cut(1, 0, -149)(amax) / F32(2.0 ** (info.maxexp - 1))), F32(2.0**-127)
            )
            return self._quantized(x, self.used(scale), dtype), self.written(scale).astype(E8)
        amax, largest = np.maximum(amax, F32(self.epsilon)), F32(info.max)
        scale = self.scale(largest / amax if self.inverse else amax / largest)
        return self._quantized(x, self.used(scale), dtype), self.written(scale)

    def dequantize(self, x: Array, scale: Array, dtype: Any) -> Array:
        x, scale = self.read(x.astype(F32)), self._spread(self.scale(scale.astype(F32)), x)
        return self.cast(self.unrounded(x / scale if self.inverse else x * scale), dtype)

    def matmul(self, a: Array, b: Array, scale_a: Array, scale_b: Array, dtype: Any = BF16) -> Array:
        a, b, blocks = self.read(a.astype(F32)), b.astype(F32), self._blocks(a.shape[1])
        of_a, of_b = self.pair(self.scale(scale_a.astype(F32)), self.scale_b(scale_b.astype(F32)))
        if self.granularity == "block128x128":
            of_b = np.repeat(of_b, 128, axis=0)[: len(b)]
        total = np.zeros((len(a), len(b)), F32)
        for block in np.unique(blocks):
            left, right = (each.take([block], axis=1, mode="clip") for each in (of_a, of_b))
            sums = self.sums(np.einsum("mk,nk->mn", a[:, blocks == block], b[:, blocks == block]))
            scale = self.folded(left * right.T)
            total += sums / scale if self.inverse else sums * scale
        return self.cast(self.unrounded(total), dtype)


@dataclass(frozen=True)
class Mutant:
    library: Library
    functions: tuple[str, ...]
    granularities: tuple[str, ...]

    def bound(self, function: str, granularity: str, *, inverse: bool = False) -> Any:
        return getattr(replace(self.library, granularity=granularity, inverse=inverse), function)


GIVEN, DYNAMIC, MATMUL = ("quantize", "dequantize", "matmul"), ("dynamic",), ("matmul",)
EVERY = (*GIVEN, *DYNAMIC)
BLOCKED, IN_F32 = ("block128", "block128x128", "mx"), ("tensor", "row", "block128", "block128x128")
ANY = (*IN_F32, "mx")


def mutant(functions: tuple[str, ...], granularities: tuple[str, ...] = ANY, **steps: Any) -> Mutant:
    return Mutant(Library(**steps), functions, granularities)


RIGHT = mutant(EVERY)
MUTANTS = {
    "scale to the nearest power of two": mutant(EVERY, IN_F32, scale=cut(1, 0.5)),
    "scale without its mantissa": mutant(GIVEN, IN_F32, scale=cut(1)),
    "scale rounded to bf16": mutant(EVERY, IN_F32, scale=via(BF16)),
    "scale truncated to bf16": mutant(EVERY, IN_F32, scale=cut(8)),
    "scale rounded to f16": mutant(EVERY, IN_F32, scale=via(F16)),
    "scale rounded to tf32": mutant(EVERY, IN_F32, scale=cut(11, 0.5)),
    "scale truncated to tf32": mutant(EVERY, IN_F32, scale=cut(11)),
    "scale doubled": mutant(EVERY, scale=lambda scale: scale * 2),
    "scale halved": mutant(EVERY, scale=lambda scale: scale / 2),
    "scale dropped": mutant(EVERY, scale=np.ones_like),
    "scale inverted": mutant(EVERY, scale=np.reciprocal),
    "scale with an epsilon": mutant(GIVEN, scale=lambda scale: scale + F32(1e-6)),
    "scale bounded below": mutant(GIVEN, scale=lambda scale: np.maximum(scale, F32(1e-6))),
    "last row's scale": mutant(EVERY, ("row", *BLOCKED), scale=last_repeats(0)),
    "last block's scale": mutant(EVERY, BLOCKED, scale=last_repeats(1)),
    "first row's scale": mutant(EVERY, ("row", *BLOCKED), scale=lambda s: np.repeat(s[:1], len(s), axis=0)),
    "scales of the first 32 rows": mutant(EVERY, ("row",), scale=lambda s: s[np.arange(len(s)) % 32]),
    "scales read by column": mutant(GIVEN, BLOCKED, scale=lambda s: s.reshape(s.shape[::-1]).T),
    "block edge one late": mutant(EVERY, BLOCKED, block=lambda at, width, cols: (at - 1).clip(0) // width),
    "block edge one early": mutant(EVERY, BLOCKED, block=lambda at, width, cols: (at + 1) // width),
    "short block under its neighbour's scale": mutant(
        EVERY, BLOCKED, block=lambda at, width, cols: np.minimum(at // width, max(cols // width - 1, 0))
    ),
    "blocks shared out evenly": mutant(
        EVERY, BLOCKED, block=lambda at, width, cols: at * -(-cols // width) // cols
    ),
    "short block ignored": mutant(EVERY, read=only(lambda at, cols: at < max(cols // 32 * 32, 32))),
    "result truncated": mutant(EVERY, cast=cast_by(0)),
    "result's ties away": mutant(EVERY, cast=cast_by(0.5)),
    "result through 11 bits": mutant(("quantize", "dynamic", "matmul"), unrounded=via_11_bits),
    "product through 11 bits": mutant(("dequantize",), IN_F32, unrounded=via_11_bits),
    "quotient through bf16": mutant(("quantize", "dynamic"), unrounded=via(BF16)),
    "scale_b rounded to bf16": mutant(MATMUL, IN_F32, scale_b=via(BF16)),
    "scale_b rounded to f16": mutant(MATMUL, IN_F32, scale_b=via(F16)),
    "scale_b dropped": mutant(MATMUL, scale_b=np.ones_like),
    "scale_b's last row": mutant(MATMUL, ("row", *BLOCKED), scale_b=last_repeats(0)),
    "scale_b's last block": mutant(MATMUL, BLOCKED, scale_b=last_repeats(1)),
    "scale_a twice": mutant(MATMUL, pair=lambda a, b: (a, np.resize(a, b.shape))),
    "scales swapped": mutant(
        MATMUL, ("row", *BLOCKED), pair=lambda a, b: (np.resize(b, a.shape), np.resize(a, b.shape))
    ),
    "scales folded in bf16": mutant(MATMUL, IN_F32, folded=via(BF16)),
    "scales folded in f16": mutant(MATMUL, IN_F32, folded=via(F16)),
    "sums rounded to bf16 before scaling": mutant(MATMUL, IN_F32, sums=via(BF16)),
    "amax without abs": mutant(DYNAMIC, magnitude=lambda x: x.clip(0)),
    "abs of the max": mutant(DYNAMIC, magnitude=same, amax=np.abs),
    "amax of the negatives": mutant(DYNAMIC, magnitude=lambda x: (-x).clip(0)),
    "amax rounded to bf16": mutant(DYNAMIC, amax=via(BF16)),
    "amax truncated to bf16": mutant(DYNAMIC, IN_F32, amax=cut(8)),
    "amax truncated to tf32": mutant(DYNAMIC, IN_F32, amax=cut(11)),
    "amax bounded above": mutant(DYNAMIC, amax=lambda amax: np.minimum(amax, F32(65504))),
    "scale written in bf16": mutant(DYNAMIC, IN_F32, written=via(BF16)),
    "scale used in bf16": mutant(DYNAMIC, IN_F32, used=via(BF16)),
    "scale used in tf32": mutant(DYNAMIC, IN_F32, used=cut(11, 0.5)),
    "scale written inverted": mutant(DYNAMIC, written=np.reciprocal),
    "scale written doubled": mutant(DYNAMIC, written=lambda scale: scale * 2),
    "scale in tf32 behind a large epsilon": mutant(DYNAMIC, IN_F32, scale=cut(11, 1), epsilon=0.2),
}
PARTS: dict[str, Callable[[Array, int], Array]] = {
    "half of each block": lambda at, size: at % 32 < 16,
    "even columns": lambda at, size: at % 2 == 0,
    "all but the first column": lambda at, size: (at > 0) | (size == 1),
    "all but the last column": lambda at, size: (at < size - 1) | (size == 1),
    "all but lane 31": lambda at, size: at % 32 != 31,
    "all but lane 13": lambda at, size: at % 32 != 13,
    "all but the third warp": lambda at, size: at // 32 % 8 != 2,
    "the first 1024 columns": lambda at, size: at < 1024,
    "whole vectors": lambda at, size: at < max(size // 8 * 8, 8),
}
for name, kept in PARTS.items():
    MUTANTS[f"amax of {name}"] = mutant(DYNAMIC, magnitude=lambda x, kept=kept: np.abs(only(kept)(x)))
for name, kept in {"the first row": lambda at, size: at == 0, "32 rows": lambda at, size: at < 32}.items():
    MUTANTS[f"amax of {name}"] = mutant(DYNAMIC, magnitude=lambda x, kept=kept: np.abs(only(kept, 0)(x)))
