"""A manifest's `[[op]]`: an op defined by its operands and a reference."""

from typing import Annotated

from pydantic import Discriminator, Field, NonNegativeInt, PositiveInt, Tag

from fp8matrix.core.manifest.entries import Table, text_or_table

Number = Annotated[float, Field(allow_inf_nan=False)]


class Input(Table):
    """An input with limits on its values."""

    type: str
    """Its dtype and its shape, such as `f32[rows, 1]`."""
    min: Number | None = None
    max: Number | None = None
    below: str | None = None
    """It is an index along an axis of this size."""
    distinct: bool = False
    """No index comes twice."""


class SizeLimits(Table):
    """The values of a size for which an op is defined."""

    multiple_of: PositiveInt = 1
    min: NonNegativeInt = 1
    max: PositiveInt | None = None


InputType = Annotated[
    Annotated[str, Tag("<text>")] | Annotated[Input, Tag("<table>")], Discriminator(text_or_table)
]


class OpDefinition(Table):
    id: str
    inputs: Annotated[dict[str, InputType], Field(min_length=1, max_length=16)]
    """Each one's dtype and shape, such as `bf16[rows, cols]`, in the order that functions take them."""
    outputs: Annotated[dict[str, str], Field(min_length=1, max_length=8)]
    """In the order that functions return them. One with an input's name is that input, updated in place."""
    sizes: dict[str, SizeLimits] = {}
    relative_error: Annotated[Number, Field(ge=0, lt=1)] = 0
    """Allowed before the one rounding."""
    absolute_error: Annotated[Number, Field(ge=0)] = 0
    """Allowed as well, for sums whose terms cancel."""


class OwnOp(OpDefinition):
    """An op of the kernel set's own."""

    id: Annotated[str, Field(pattern=r"^custom(\.[a-z0-9_]+)+$", max_length=100)]
    reference: Annotated[str, Field(pattern=r"^.+\.py:\w+$")]
    """`file.py:function`. It takes the inputs' exact values, and returns the outputs' before rounding."""

    @property
    def place(self) -> tuple[str, str]:
        file, _, name = self.reference.rpartition(":")
        return file, name
