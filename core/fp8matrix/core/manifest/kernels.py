"""A manifest's `[[kernel]]` and `[[launcher]]`."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, PositiveInt, Tag

from fp8matrix.core.manifest.entries import Entry, Table, Text


class ArrayArg(Table):
    """An array of sizes, such as a shape followed by strides."""

    array: Annotated[list[str], Field(min_length=1)]
    type: str
    null_if_contiguous: bool = False
    host: bool = False
    """It is in the host's memory, for a launcher that reads it there."""


class StructArg(Table):
    """A struct, laid out as C does."""

    struct: Annotated[list["Arg"], Field(min_length=1)]
    """Its fields, in order."""


def _form(value: object) -> str:
    if isinstance(value, StructArg) or (isinstance(value, dict) and "struct" in value):
        return "<struct>"
    return "<table>" if isinstance(value, dict | Table) else "<text>"


Arg = Annotated[
    Annotated[str, Tag("<text>")]
    | Annotated[ArrayArg, Tag("<table>")]
    | Annotated[StructArg, Tag("<struct>")],
    Discriminator(_form),
]
StructArg.model_rebuild()


def _shape(value: object) -> str:
    return "<list>" if isinstance(value, list) else "<text>" if isinstance(value, str) else "<number>"


_Number = Annotated[int, Field(ge=1, le=1024), Tag("<number>")]
_Size = Annotated[str, Tag("<text>")]
_Axes = Annotated[list[Annotated[_Number | _Size, Discriminator(_shape)]], Field(min_length=1, max_length=3)]
Block = Annotated[_Number | _Size | Annotated[_Axes, Tag("<list>")], Discriminator(_shape)]


class CudaEntry(Entry):
    module: str | None = None
    """The stem of its file. It may be left out when there is one source."""
    symbol: Text | None = None
    """The name that the host asks for, with fields such as `{name}`, `{dtype}`, `{src}` and `{dst}`."""
    args: list[Arg] | None = None
    """Its parameters, in order."""
    rank: PositiveInt | None = None
    """For code of one rank: lower ranks get leading ones, and higher ranks are skipped."""


class Kernel(CudaEntry):
    threads: str | None = None
    """How many threads to launch. The default is one for each element."""
    grid: Annotated[list[str], Field(min_length=1, max_length=3)] | None = None
    """How many blocks to launch along x, y and z, in place of `threads`."""
    block: Block | None = None
    """Threads in a block, or along its x, y and z. The default is 256, or the kernel's launch bound."""
    shared_bytes: str | None = None
    """Dynamic shared memory."""


class Launcher(CudaEntry):
    """A host function that launches the kernels itself."""

    success: int | Literal["any"] | None = None
    """What it returns when it has done its work. The default is 0, or true for a `bool`."""
