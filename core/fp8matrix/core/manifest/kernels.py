"""A manifest's `[[kernel]]`."""

from typing import Annotated

from pydantic import Discriminator, Field, PositiveInt, Tag

from fp8matrix.core.manifest.entries import Entry, Table, Text, text_or_table


class ArrayArg(Table):
    """A device array of sizes, such as a shape followed by strides."""

    array: Annotated[list[str], Field(min_length=1)]
    type: str
    null_if_contiguous: bool = False


Arg = Annotated[
    Annotated[str, Tag("<text>")] | Annotated[ArrayArg, Tag("<table>")], Discriminator(text_or_table)
]


Threads = Annotated[int, Field(ge=1, le=1024)]
Block = Annotated[
    Annotated[Threads, Tag("<number>")]
    | Annotated[list[Threads], Field(min_length=1, max_length=3), Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list) else "<number>"),
]


class Kernel(Entry):
    module: str | None = None
    """The stem of the kernel's file. It may be left out when there is one source."""
    symbol: Text | None = None
    """The name that the host asks for, with fields such as `{name}`, `{dtype}`, `{src}` and `{dst}`."""
    args: list[Arg] | None = None
    """The kernel's parameters, in order."""
    threads: str | None = None
    """How many threads to launch. The default is one for each element."""
    grid: Annotated[list[str], Field(min_length=1, max_length=3)] | None = None
    """How many blocks to launch along x, y and z, in place of `threads`."""
    block: Block | None = None
    """Threads in a block, or along its x, y and z. The default is 256, or the kernel's launch bound."""
    shared_bytes: str | None = None
    """Dynamic shared memory."""
    rank: PositiveInt | None = None
    """For a kernel of one rank: lower ranks get leading ones, and higher ranks are skipped."""
