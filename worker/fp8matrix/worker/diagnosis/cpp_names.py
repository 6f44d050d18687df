"""Says what stands behind a name that is no kernel's, and how it can be bound."""

from collections.abc import Sequence

from fp8matrix.core.formats.symbols import is_instance, is_scoped
from fp8matrix.core.results.cells import listed
from fp8matrix.worker.build.lines import Definition


def kind_of(symbol: str, definition: Definition | None) -> str | None:
    """What a mangled kernel is, unless it lacks only `extern "C"`."""
    if is_instance(symbol):
        return "a kernel template"
    if definition and "static" in definition.words:
        return "a `static` kernel"
    return "a kernel in a namespace" if is_scoped(symbol) else None


def built(kind: str, names: Sequence[str]) -> tuple[str, str]:
    """What it is and what to do, for a kernel that the build has under these C++ names."""
    which = "that" if len(names) == 1 else "the one that serves this op"
    advice = f"Give {which} as `symbol`: a name alone is taken for an exported one."
    return f"{kind}, built as {listed(f'`{name}`' for name in names)}", advice


def unbuilt(name: str, definition: Definition) -> tuple[str, str] | None:
    """The same for a function that the build has no kernel of."""
    words = definition.words
    template = " template" * ("template" in words)
    if "__device__" in words:
        return f"a `__device__` function{template}", "Only a kernel can be launched: call it from one."
    if "__global__" not in words:
        return f"a host function{template}", "Bind it as a [[launcher]]."
    return ("a kernel template", f"Give its arguments, as in `{name}<{{dtype}}>`.") if template else None
