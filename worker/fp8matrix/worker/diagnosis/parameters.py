"""Checks a manifest's `args` against the real parameters of a kernel or a launcher, before any call."""

import re
from collections.abc import Mapping, Sequence

from fp8matrix.core.formats.dtypes import BF16, F16, F32, F64, DType
from fp8matrix.worker.bindings.signature import (
    Argument,
    Array,
    Constant,
    Pointer,
    Scalar,
    Signature,
    Size,
    Stream,
    String,
    Struct,
    byte_size,
)
from fp8matrix.worker.build.objects import HostParameter
from fp8matrix.worker.build.ptx import Kernel, Parameter


def _kind(argument: Argument) -> str:
    match argument:
        case Pointer() | Array():
            return "pointer"
        case Stream() | String() | Struct():
            return type(argument).__name__.lower()
        case Scalar(_, dtype) | Constant(_, dtype) if dtype in (F32, F64):
            return "float"
        case _:
            return "value"


def _describe(size: int, kind: str | None) -> str:
    if kind in ("pointer", "stream", "string"):
        return f"a {kind}"
    return f"{'an' if size == 8 else 'a'} {size}-byte {kind or 'value'}"


def _real(parameter: Parameter) -> str:
    if parameter.declared:
        has_size = parameter.size and parameter.kind != "pointer"
        return f"`{parameter.declared}`" + (f" of size {parameter.size}" if has_size else "")
    return _describe(parameter.size, None if parameter.kind == "integer" else parameter.kind)


def _fits_kernel(argument: Argument, parameter: Parameter) -> bool:
    # An address may be passed as an integer.
    kinds = ("value", "pointer") if parameter.kind == "integer" else (parameter.kind or _kind(argument),)
    return byte_size(argument) == parameter.size and _kind(argument) in kinds


def _is_stream(parameter: Parameter) -> bool:
    return "CUstream_st" in parameter.declared


def _is_signed(parameter: Parameter) -> bool:
    words = set(re.findall(r"\w+", parameter.declared))
    return "unsigned" not in words and bool(words & {"int", "short", "long", "signed"})


def _fits_launcher(argument: Argument, parameter: HostParameter) -> bool:
    match argument, parameter.kind:
        case Pointer(None), kind:
            return parameter.optional or kind == "pointer"
        case _, "pointer" if _is_stream(parameter):
            return isinstance(argument, Stream)
        case Stream(), "pointer":
            return parameter.declared == "void *"
        case Pointer(), "tensor":
            return True
        case Array(), "list" | "pointer":
            return parameter.inner_size in (0, argument.dtype.size)
        case String(), "list" | "pointer":
            return parameter.inner_size == 1
        case Struct(), "pointer":
            return parameter.inner_size in (0, byte_size(argument))
        case Scalar() | Constant(), "struct":  # Such as `__half`.
            return parameter.size == byte_size(argument)
        case Size(expression, dtype), "integer" if expression.names and not dtype.lowest and dtype.size < 8:
            return parameter.size == dtype.size and not _is_signed(
                parameter
            )  # A big size would turn negative.
    return _fits_kernel(argument, parameter)


def _fits(argument: Argument, parameter: Parameter) -> bool:
    if isinstance(parameter, HostParameter):
        return _fits_launcher(argument, parameter)
    return _fits_kernel(argument, parameter)


def _fix(argument: Argument, parameter: Parameter) -> str:
    """What to write instead, where a launcher's type tells."""
    if not isinstance(parameter, HostParameter):
        return ""
    if _is_stream(parameter):
        return " (write `stream`)"
    if isinstance(argument, Size) and parameter.kind == "integer":
        return f" (write `{argument.expression.text}:{'ui'[_is_signed(parameter)]}{8 * parameter.size}`)"
    if parameter.kind == "struct":
        return " (list its fields in `{ struct = [...] }`, with any padding at its end)"
    return " (no argument can stand for that type)" * (parameter.kind == "other")


def _swapped(pairs: list[tuple[Argument, Parameter]]) -> str | None:
    """Whether `out` goes to a pointer to const while an input goes to one that can be written."""
    operands = {given.operand: real for given, real in pairs if isinstance(given, Pointer) and given.operand}
    if (out := operands.pop("out", None)) and out.is_read_only:
        for name, real in operands.items():
            if "*" in real.declared and not real.is_read_only:
                return f"`out` would be `{out.declared}`, and `{name}` would be `{real.declared}`"
    return None


def _mistyped(pairs: list[tuple[Argument, Parameter]], dtypes: Mapping[str, DType]) -> str | None:
    for given, real in pairs:
        held = dtypes.get(given.operand or "") if isinstance(given, Pointer) else None
        if held and real.pointee in (F16, BF16, F32, F64) and real.pointee is not held:
            hint = " (`result` gives a matmul's type)" if given == Pointer("out") and "b" in dtypes else ""
            return f"`{real.declared}` would be given an array of {held}{hint}"
    return None


def misfit(
    signature: Signature, parameters: Sequence[Parameter], dtypes: Mapping[str, DType], callee: str
) -> str | None:
    """How they differ, if they do. `dtypes` are of the operands whose pointers' types must agree."""
    if len(signature.arguments) != len(parameters):
        real = ", ".join(map(_real, parameters))
        return f"`args` lists {len(signature.arguments)}, and the {callee} takes {len(parameters)} ({real})"
    pairs = list(zip(signature.arguments, parameters, strict=True))
    for position, (argument, parameter) in enumerate(pairs, 1):
        if not _fits(argument, parameter):
            given, real = _describe(byte_size(argument), _kind(argument)), _real(parameter)
            return f"argument {position} is {given}, and the {callee} takes {real}{_fix(argument, parameter)}"
    return _swapped(pairs) or _mistyped(pairs, dtypes)


def mismatch(signature: Signature, kernel: Kernel, dtypes: Mapping[str, DType]) -> str | None:
    return misfit(signature, kernel.parameters, dtypes, "kernel")
