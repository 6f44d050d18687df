"""A manifest's `[[function]]`."""

from typing import Any, Literal

from fp8matrix.core.manifest.entries import Entry


class Function(Entry):
    call: str | None = None
    """`file.py:function`. The function's name may hold the same fields as a symbol."""
    arrays: Literal["numpy", "torch", "jax", "cupy", "any"] = "numpy"
    """`any` is for interop ops, whose tensors come from the producer."""
    compiler: Literal["triton", "inductor"] | None = None
    """What generates its GPU code, so that it can be retargeted. Triton is recognised by its import."""
    native_only: str | None = None
    """The vendor library that does its work. It is then untested on other architectures than the GPU's."""
    wrap: str | None = None
    """A function of the same file, applied to this one as a decorator would be."""
    out: bool = False
    """Pass the output as `out=`, so that poison and guard bytes apply."""
    kwargs: dict[str, Any] = {}
    """Extra arguments. `"{dst}"`, `"{src}"`, `"{dtype}"` and `"{index}"` become the library's dtype.

    `"{dst.name}"` and so on become its name, such as `float8_e5m2`.
    """
