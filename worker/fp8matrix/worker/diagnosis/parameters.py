"""Checks a manifest's `args` against a kernel's real parameters, before anything is launched."""

from fp8matrix.core.dtypes import F32, F64
from fp8matrix.worker.build.ptx import Kernel, Parameter
from fp8matrix.worker.kernelset.signature import (
    Argument,
    Array,
    Constant,
    Pointer,
    Scalar,
    Signature,
    byte_size,
)


def _kind(argument: Argument) -> str:
    match argument:
        case Pointer() | Array():
            return "pointer"
        case Scalar(_, dtype) | Constant(_, dtype) if dtype in (F32, F64):
            return "float"
        case _:
            return "value"


def _describe(size: int, kind: str | None) -> str:
    return "a pointer" if kind == "pointer" else f"{'an' if size == 8 else 'a'} {size}-byte {kind or 'value'}"


def _fits(argument: Argument, parameter: Parameter) -> bool:
    return byte_size(argument) == parameter.size and parameter.kind in (None, _kind(argument))


def mismatch(signature: Signature, kernel: Kernel) -> str | None:
    """How they differ, if they do."""
    if len(signature.arguments) != len(kernel.parameters):
        real = ", ".join(_describe(parameter.size, parameter.kind) for parameter in kernel.parameters)
        return (
            f"`args` lists {len(signature.arguments)}, and the kernel takes {len(kernel.parameters)} ({real})"
        )
    for position, (argument, parameter) in enumerate(
        zip(signature.arguments, kernel.parameters, strict=True), 1
    ):
        if not _fits(argument, parameter):
            given, taken = (
                _describe(byte_size(argument), _kind(argument)),
                _describe(parameter.size, parameter.kind),
            )
            return f"argument {position} is {given}, and the kernel takes {taken}"
    return None
