"""Every op, and how people pick some of them."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from fp8matrix.core.dtypes import find_dtype, parse_dtype
from fp8matrix.core.errors import NothingSelectedError, UsageError, suggestion, unknown
from fp8matrix.suites import arith, cast, compare, copy, index
from fp8matrix.suites.op import Op

OPS: dict[str, Op] = {op.id: op for suite in (cast, copy, compare, index, arith) for op in suite.OPS}
SUITES = tuple(dict.fromkeys(op.suite for op in OPS.values()))

_NAMES = {op.name for op in OPS.values()} | set(SUITES)
# A library's prefix holds a dot, and must go before an id is split at its dots.
_LIBRARY = re.compile(r"\b(torch|jnp|jax\.numpy|np|numpy|tl|cutlass|ml_dtypes)\.(?!float8_e4m3\b)")


def normalise(pattern: str) -> str:
    """An op id or pattern, with each dtype as we spell it."""
    typed = _LIBRARY.sub("", pattern.strip().lower())
    if library_e4m3 := re.search(r"(ml_dtypes|jnp|jax\.numpy)\.float8_e4m3\b", typed):
        parse_dtype(library_e4m3[0])  # Refused, with the reason.
    parts = _LIBRARY.sub("", typed.replace("torch.", "")).split(".")
    return ".".join(part if part in _NAMES else str(find_dtype(part) or part) for part in parts)


def matching(pattern: str) -> list[Op]:
    wanted = normalise(pattern)
    if wanted in OPS:
        return [OPS[wanted]]
    if found := [op for op_id, op in OPS.items() if fnmatchcase(op_id, wanted)]:
        return found
    if any(op_id.startswith(f"{wanted}.") for op_id in OPS):
        raise UsageError(f"unknown op `{pattern}`. Did you mean `{wanted}.*`?")
    if re.search(r"[*?\[]", wanted):
        raise UsageError(f"the op pattern `{pattern}` matches no op. {suggestion(wanted, OPS)}")
    raise UsageError(f"unknown op `{pattern}`. {suggestion(wanted, OPS)}")


def select(patterns: Sequence[str] = (), suites: Sequence[str] = ()) -> list[Op]:
    """The ops that match any of the patterns and lie in any of the suites. An empty filter takes all."""
    chosen = {suite.strip().lower() for suite in suites}
    for suite in sorted(chosen - set(SUITES)):
        raise unknown("suite", suite, SUITES)
    named = {op.id for pattern in patterns for op in matching(pattern)} if patterns else OPS
    ops = [op for op_id, op in OPS.items() if op_id in named and (not chosen or op.suite in chosen)]
    if not ops:
        raise NothingSelectedError(f"no op of {', '.join(suites)} matches {', '.join(patterns)}.")
    return ops
