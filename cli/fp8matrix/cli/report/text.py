"""The reports' name for `fp8matrix.core.text`."""

from fp8matrix.core.text import clipped, one_line, printable

__all__ = ["clipped", "one_line", "printable"]
