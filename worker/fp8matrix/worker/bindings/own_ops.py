"""The ops that a manifest defines. Their references are its code, so only a child calls them."""

from collections.abc import Callable, Sequence
from typing import Any

from fp8matrix.core.errors import UsageError, at
from fp8matrix.core.manifest.ops import OwnOp
from fp8matrix.core.results.runs import OpDescription
from fp8matrix.suites.catalog import OPS, Catalog
from fp8matrix.suites.declared.op import declare


def _never_here(file: str, name: str) -> Any:
    raise AssertionError("a reference runs only in a child process")


def catalog_with(own: Sequence[OwnOp], load: Callable[[str, str], Any] = _never_here) -> Catalog:
    """`load` finds a function by its file and its name."""
    catalog = OPS
    for number, each in enumerate(own, 1):

        def reference(*inputs: object, place: tuple[str, str] = each.place) -> Any:
            return load(*place)(*inputs)

        with at(f"`op[{number}]`"):
            if each.id in catalog:
                raise UsageError(f"`{each.id}` is defined twice. Rename one.")
            catalog = catalog.plus([declare(each, reference)])
    return catalog


def described(own: OwnOp) -> OpDescription:
    inputs = {name: each if isinstance(each, str) else each.type for name, each in own.inputs.items()}
    return OpDescription(own.reference, inputs, own.outputs, own.relative_error, own.absolute_error)
