"""The exact inputs on which whole casts differ."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from fp8matrix.core.formats.dtypes import DType, Format, Specials, parse_dtype
from fp8matrix.core.results.result import Steps
from fp8matrix.core.results.variants import op_of


@dataclass(frozen=True)
class Difference:
    """Inputs `first` to `last` of a cast, in bit order, give one output on each side."""

    op: str
    first: int
    last: int
    outputs: dict[str, int]

    @property
    def count(self) -> int:
        return self.last - self.first + 1


def cast_dtypes(op: str) -> tuple[DType, DType]:
    _, source, destination = op_of(op).split(".")
    return parse_dtype(source), parse_dtype(destination)


def _meaning(dtype: DType, bits: int) -> int:
    """The same for every NaN, whose sign and payload a cast may choose."""
    if not isinstance(dtype, Format) or dtype.specials is Specials.FNUZ:
        return bits
    return dtype.nan_code if bits & ~dtype.sign_bit > dtype.max_code + dtype.has_inf else bits


def differences(op: str, functions: Mapping[str, Steps], cuts: Iterable[int] = ()) -> list[Difference]:
    """Where the named functions do not all agree. A new range starts at each of `cuts`."""
    if len(set(functions.values())) < 2:
        return []
    source, destination = cast_dtypes(op)
    end = 1 << source.bits
    cut = set(cuts) - {end}
    starts = sorted(cut.union(*(steps.starts for steps in functions.values())))
    found: list[Difference] = []
    for start, stop in zip(starts, [*starts[1:], end], strict=True):
        outputs = {name: steps.at(start) for name, steps in functions.items()}
        meanings = [_meaning(destination, bits) for bits in outputs.values()]
        if len(set(meanings)) < 2:
            continue
        adjoins = bool(found) and found[-1].last + 1 == start and start not in cut
        if adjoins and meanings == [_meaning(destination, bits) for bits in found[-1].outputs.values()]:
            found[-1] = replace(found[-1], last=stop - 1)
        else:
            found.append(Difference(op, start, stop - 1, outputs))
    return found
