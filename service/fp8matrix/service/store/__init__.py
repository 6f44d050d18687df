"""Tables, and every query."""

from fp8matrix.service.store import ci_tables  # noqa: F401 - So that `Base.metadata` has every table.
