"""A kernel's `args`: what each parameter is given."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fp8matrix.core.errors import UsageError, unknown
from fp8matrix.core.formats.dtypes import F32, F64, FP8, I64, U8, U32, DType, Format, Integer, find_dtype
from fp8matrix.suites.op import Op
from fp8matrix.suites.storage.sizes import DESCRIBE_A_VIEW, Expression

POINTER_BYTES = 8

U16 = Integer("u16", 16, "uint16", ("uint16_t",), 0, 2**16 - 1)
U64 = Integer("u64", 64, "uint64", ("uint64_t", "size_t", "usize"), 0, 2**64 - 1)
_SIZE_TYPES = {
    name: dtype for dtype in (U16, U64) for name in (dtype.name, dtype.array_name, *dtype.spellings)
} | {
    "unsigned char": U8,
    "unsigned short": U16,
    "unsigned": U32,
    "unsigned int": U32,
    "unsigned long": U64,
    "unsigned long long": U64,
    "long long": I64,
    "ptrdiff_t": I64,
}


@dataclass(frozen=True)
class Pointer:
    operand: str | None  # None for a null pointer.


@dataclass(frozen=True)
class Scalar:
    """An operand passed by value."""

    operand: str
    wide: Format | None  # None when it is passed as its FP8 byte.


@dataclass(frozen=True)
class Constant:
    number: float
    dtype: Format


@dataclass(frozen=True)
class Size:
    expression: Expression
    dtype: Integer


@dataclass(frozen=True)
class Array:
    items: tuple[Expression, ...]
    dtype: Integer
    null_if_contiguous: bool


Argument = Pointer | Scalar | Constant | Size | Array


def byte_size(argument: Argument) -> int:
    match argument:
        case Pointer() | Array():
            return POINTER_BYTES
        case Scalar(_, wide):
            return wide.size if wide else 1
        case _:
            return argument.dtype.size


@dataclass(frozen=True)
class Signature:
    arguments: tuple[Argument, ...]
    threads: Expression
    block: tuple[int, ...] | None
    rank: int | None
    grid: tuple[Expression, ...] = ()  # When it is given, `threads` is not used.
    shared_bytes: Expression | None = None

    @cached_property
    def by_value(self) -> frozenset[str]:
        return frozenset(argument.operand for argument in self.arguments if isinstance(argument, Scalar))

    @cached_property
    def sizes(self) -> list[Expression]:
        """Those that the kernel is told."""
        sizes = [argument.expression for argument in self.arguments if isinstance(argument, Size)]
        return sizes + [item for each in self.arguments if isinstance(each, Array) for item in each.items]

    @cached_property
    def strided(self) -> frozenset[str]:
        """The operands whose layout the kernel is told."""
        parts = (name.rpartition("_") for expression in self.sizes for name in expression.names)
        return frozenset(operand for operand, _, size in parts if size in DESCRIBE_A_VIEW)


def find_c_type(text: str) -> DType | None:
    return _SIZE_TYPES.get(text.strip().lower()) or find_dtype(text)


def _c_type(text: str) -> DType:
    if (dtype := find_c_type(text)) is None:
        raise unknown("C type", text, ("u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f32", "f64"))
    return dtype


def _integer(text: str, what: str) -> Integer:
    if not isinstance(dtype := _c_type(text), Integer):
        raise UsageError(f"`{what}` is a size, so its type must be an integer such as `u64`, not `{text}`.")
    return dtype


def parse_array(
    items: Sequence[str], c_type: str, null_if_contiguous: bool, op: Op, rank: int | None
) -> Array:
    expressions = tuple(op.size(item, rank, lists=True) for item in items)
    return Array(expressions, _integer(c_type, items[0]), null_if_contiguous)


def parse_argument(text: str, op: Op, rank: int | None) -> Argument:
    name, _, c_type = (part.strip() for part in text.partition(":"))
    if not c_type:
        if name in op.scalars:
            own, wider = ("fp8", "f32") if op.operands[name] in FP8 else (op.operands[name], "f64")
            raise UsageError(
                f"`{name}` is passed by value, so it needs a type: `{name}:{own}` or `{name}:{wider}`."
            )
        if name in op.dtypes or name == "null":
            return Pointer(None if name == "null" else name)
        if name in op.size_names:
            raise UsageError(f"`{name}` needs its C type, as in `{name}:u64`.")
        raise unknown(f"argument of `{op.id}`,", name, (*op.dtypes, *op.size_names))
    is_value = name in op.scalars | op.may_be_scalars
    if is_value and op.operands[name] in FP8:
        dtype = None if c_type.lower() in ("fp8", "u8") else _c_type(c_type)
        if isinstance(dtype, Integer):
            raise UsageError(f"`{name}` is a number of the op's format. Pass it as `fp8`, `f32` or `f64`.")
        return Scalar(name, dtype if isinstance(dtype, Format) and dtype not in FP8 else None)
    if is_value:
        if not isinstance(wide := _c_type(c_type), Format) or wide not in (op.operands[name], F32, F64):
            raise UsageError(
                f"`{name}` is an {op.operands[name]}. Pass it as `{name}:f32` or as `{name}:f64`."
            )
        return Scalar(name, wide)
    if name in op.dtypes:
        raise UsageError(f"`{name}` is a pointer and takes no type. Write `{name}` alone.")
    if isinstance(dtype := _c_type(c_type), Format) and re.fullmatch(r"[-+]?\d+(\.\d*)?(e[-+]?\d+)?", name):
        return Constant(float(name), dtype)
    return Size(op.size(name, rank), _integer(c_type, name))


def check_operands(arguments: Sequence[Argument], op: Op, in_place: bool) -> None:
    given = {argument.operand for argument in arguments if isinstance(argument, Pointer | Scalar)}
    for name in op.dtypes.keys() - given - op.optional - ({"x"} if in_place else set()):
        raise UsageError(f"`{op.id}` has the operand `{name}`, which is not among them. Add it.")
    if in_place and "x" in given:
        raise UsageError("with `in_place`, `x` is in `out`. Pass `out` for both, or `null`.")
