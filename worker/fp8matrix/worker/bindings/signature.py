"""The `args` of a kernel or a launcher: what each parameter is given."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from fp8matrix.core.errors import UsageError, unknown
from fp8matrix.core.formats.dtypes import F32, F64, FP8, I64, U8, U32, DType, Format, Integer, find_dtype
from fp8matrix.core.manifest.kernels import Arg, ArrayArg, StructArg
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
    """Or a tensor, where a launcher takes one."""

    operand: str | None  # None for a null pointer.
    as_bytes: bool = False  # A tensor of FP8 values whose dtype is `uint8`.


@dataclass(frozen=True)
class Stream:
    """The one on which the operands are made and read."""


@dataclass(frozen=True)
class String:
    text: str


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
    on_host: bool = False


@dataclass(frozen=True)
class Struct:
    fields: tuple["Argument", ...]

    @cached_property
    def offsets(self) -> list[int]:
        """Of each field, and then of its end."""
        offsets, end = [], 0
        for each in self.fields:
            offsets.append(end + -end % _alignment(each))
            end = offsets[-1] + byte_size(each)
        return [*offsets, end + -end % _alignment(self)]


Argument = Pointer | Stream | String | Scalar | Constant | Size | Array | Struct


def byte_size(argument: Argument) -> int:
    match argument:
        case Pointer() | Stream() | String() | Array():
            return POINTER_BYTES
        case Scalar(_, wide):
            return wide.size if wide else 1
        case Struct():
            return argument.offsets[-1]
        case _:
            return argument.dtype.size


def _alignment(argument: Argument) -> int:
    return max(map(byte_size, leaves([argument])))


def leaves(arguments: Iterable[Argument]) -> Iterator[Argument]:
    """With each struct's fields in its place."""
    for argument in arguments:
        yield from leaves(argument.fields) if isinstance(argument, Struct) else [argument]


@dataclass(frozen=True)
class Geometry:
    """How a kernel is launched."""

    threads: Expression
    grid: tuple[Expression, ...]  # When it is given, `threads` is not used.
    block: tuple[Expression, ...]  # Empty for the default.
    shared_bytes: Expression | None


@dataclass(frozen=True)
class Signature:
    arguments: tuple[Argument, ...]
    rank: int | None
    geometry: Geometry | None = None  # A launcher works out its own.

    @cached_property
    def by_value(self) -> frozenset[str]:
        return frozenset(each.operand for each in leaves(self.arguments) if isinstance(each, Scalar))

    @cached_property
    def sizes(self) -> list[Expression]:
        """Those that the callee is told."""
        given = list(leaves(self.arguments))
        sizes = [each.expression for each in given if isinstance(each, Size)]
        return sizes + [item for each in given if isinstance(each, Array) for item in each.items]

    @cached_property
    def strided(self) -> frozenset[str]:
        """The operands whose layout the callee is told."""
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


def parse_argument(arg: Arg, op: Op, rank: int | None) -> Argument:
    match arg:
        case StructArg():
            return Struct(tuple(parse_argument(field, op, rank) for field in arg.struct))
        case ArrayArg():
            items = tuple(op.size(item, rank, lists=True) for item in arg.array)
            return Array(items, _integer(arg.type, arg.array[0]), arg.null_if_contiguous, arg.host)
        case _ if quoted := re.fullmatch(r"'(.*)'", arg):
            return String(quoted[1])
        case _:
            return Stream() if arg == "stream" and arg not in op.dtypes else _parse_value(arg, op, rank)


def _parse_value(text: str, op: Op, rank: int | None) -> Argument:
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
        raise unknown(f"argument of `{op.id}`,", name, (*op.dtypes, "stream", *op.size_names))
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
    if op.dtypes.get(name) in FP8 and find_c_type(c_type) is U8:
        return Pointer(name, as_bytes=True)
    if name in op.dtypes:
        raise UsageError(f"`{name}` is a pointer and takes no type. Write `{name}` alone.")
    if isinstance(dtype := _c_type(c_type), Format) and re.fullmatch(r"[-+]?\d+(\.\d*)?(e[-+]?\d+)?", name):
        return Constant(float(name), dtype)
    return Size(op.size(name, rank), _integer(c_type, name))


def check_operands(arguments: Sequence[Argument], op: Op, in_place: bool) -> None:
    given = {argument.operand for argument in leaves(arguments) if isinstance(argument, Pointer | Scalar)}
    for name in op.dtypes.keys() - given - op.optional - ({"x"} if in_place else set()):
        raise UsageError(f"`{op.id}` has the operand `{name}`, which is not among them. Add it.")
    if in_place and "x" in given:
        raise UsageError("with `in_place`, `x` is in `out`. Pass `out` for both, or `null`.")
