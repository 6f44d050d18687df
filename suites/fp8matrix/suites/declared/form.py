"""Reads an op's definition: each operand's type and shape, and the sizes that those name."""

import keyword
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from fp8matrix.core.errors import UsageError, unknown
from fp8matrix.core.formats.dtypes import DType, Format, Integer, parse_dtype
from fp8matrix.core.manifest.ops import Input, OpDefinition, SizeLimits
from fp8matrix.suites.storage.sizes import Expression, NamedSizes, NoSuchSizeError, extent, parse_expression
from fp8matrix.suites.storage.views import Shape

_TYPE = re.compile(r"\s*([\w.]+)\s*(?:\[([^\[\]]*)\])?\s*")
_RESERVED = ("null", "numel", "rank", "shape", "min", "max")


@dataclass(frozen=True)
class Operand:
    dtype: DType
    dims: tuple[Expression, ...] | None  # None for a number that is passed by value.
    limits: Input

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(dim.text for dim in self.dims or ())

    def shape(self, sizes: Mapping[str, int]) -> Shape:
        try:
            return tuple(int(dim.count(sizes)) for dim in self.dims or ())
        except NoSuchSizeError:
            return (0,)


def _check_name(name: str, what: str) -> None:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or keyword.iskeyword(name) or name in _RESERVED:
        raise UsageError(f"`{name}` cannot name {what}. Choose another word that Python allows as a name.")


def _operand(op: str, name: str, given: str | Input) -> Operand:
    _check_name(name, "an operand")
    limits = Input(type=given) if isinstance(given, str) else given
    if not (found := _TYPE.fullmatch(limits.type)):
        raise UsageError(f"`{name}`: `{limits.type}` is not a type and a shape, such as `bf16[rows, cols]`.")
    dtype, texts = parse_dtype(found[1]), re.split(r",(?![^(]*\))", found[2]) if found[2] else []
    named = set(re.findall(r"[A-Za-z_]\w*", found[2] or "")) - {"min", "max"}
    dims = None if found[2] is None else tuple(parse_expression(text, op, named) for text in texts)
    if dims is None and not isinstance(dtype, Format):
        raise UsageError(f"`{name}` is passed by value, which only a float can be. Write `{dtype}[1]`.")
    if (limits.below or limits.distinct) and not (isinstance(dtype, Integer) and limits.below):
        raise UsageError(f"`{name}`: an index is of an integer type, and says which size it is `below`.")
    if limits.min is not None and limits.max is not None and limits.min > limits.max:
        raise UsageError(f"`{name}`: `min` is above `max`.")
    return Operand(dtype, dims, limits)


class Form:
    """It refuses a definition that is not whole, with a message for the manifest's author."""

    def __init__(self, definition: OpDefinition) -> None:
        self.definition, op = definition, definition.id
        self.inputs = {name: _operand(op, name, each) for name, each in definition.inputs.items()}
        self.outputs = {name: _operand(op, name, each) for name, each in definition.outputs.items()}
        self.operands = self.inputs | self.outputs
        for name, output in self.outputs.items():
            if output.dims is None:
                raise UsageError(
                    f"the output `{name}` needs a shape. For one number, write `{output.dtype}[1]`."
                )
            if (
                held := self.inputs.get(name, output)
            ).dtype is not output.dtype or held.texts != output.texts:
                raise UsageError(
                    f"`{name}` is updated in place, so it needs the same type and shape as an input."
                )
        dims = [dim for operand in self.operands.values() for dim in operand.dims or ()]
        below = [each.limits.below for each in self.inputs.values() if each.limits.below]
        for size in self.sizes:
            _check_name(size, "a size")
            if size in self.operands:
                raise UsageError(f"`{size}` names both a size and an operand. Rename one.")
        for size in {*below, *definition.sizes, *(name for dim in dims for name in dim.names)} - {
            *self.sizes
        }:
            raise (
                unknown("size", size, self.sizes)
                if size in (*below, *definition.sizes)
                else UsageError(f"the size `{size}` must stand alone as the length of some operand's axis.")
            )

    @cached_property
    def sizes(self) -> NamedSizes:
        """Each is measured on the first axis that is nothing else."""
        found = {}
        for name, operand in self.operands.items():
            for axis, text in enumerate(operand.texts):
                if text.isidentifier() and text not in found:
                    found[text] = extent(name, axis)
        return found

    def allowed(self, wanted: Mapping[str, int]) -> dict[str, int] | None:
        """The nearest sizes within the op's limits. None if its operands cannot be made of those."""
        sizes = {name: self.within(name, size) for name, size in wanted.items()}
        for operand in (each for each in self.inputs.values() if each.limits.distinct):
            below, count = str(operand.limits.below), math.prod(operand.shape(sizes))
            sizes[below] = self.within(below, max(sizes[below], count))
        for operand in self.operands.values():
            shape, limits = operand.shape(sizes), operand.limits
            if min(shape, default=1) < 1 or (
                limits.distinct and math.prod(shape) > self.reach(operand, sizes)
            ):
                return None
        return sizes

    def within(self, name: str, size: int) -> int:
        limits = self.definition.sizes.get(name, SizeLimits())
        size = max(size, limits.min)
        size += -size % limits.multiple_of
        return min(size, limits.max - limits.max % limits.multiple_of) if limits.max else size

    @staticmethod
    def reach(index: Operand, sizes: Mapping[str, int]) -> int:
        """How many values an index may take."""
        assert isinstance(index.dtype, Integer)
        return min(sizes[str(index.limits.below)], index.dtype.highest + 1)
