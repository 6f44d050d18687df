"""What a framework's message says once the op, the dtypes and the numbers are taken out of it."""

import re
from functools import lru_cache

from fp8matrix.core.formats.dtypes import find_dtype
from fp8matrix.core.results.result import Result
from fp8matrix.core.results.variants import op_of

_QUOTED_NAME = re.compile(r"""`[^`]*`|(["'])[\w.:<>,/ -]{1,60}\1""")
_WORD = re.compile(r"[A-Za-z_][\w.]*\w|\d+")
_RUN = re.compile(r"_(?:[\s,()\[\]]+_)+")
_TORCH_DTYPES = frozenset({"byte", "char"})


def is_function(result: Result) -> bool:
    """Whether a Python function stands behind it, and not a named kernel."""
    return (result.module or "").endswith(".py") or result.reproducer is not None


@lru_cache(maxsize=4096)
def _is_particular(word: str) -> bool:
    is_name = re.search(r"[\d_.]", word) is not None
    return is_name or word.lower() in _TORCH_DTYPES or find_dtype(word) is not None


def template(message: str, op: str = "") -> str:
    """Equal for messages that one check raised about different ops, dtypes and architectures."""
    parts = op_of(op).split(".")[1:]
    unquoted = _QUOTED_NAME.sub("_", message)
    plain = _WORD.sub(lambda word: "_" if word[0] in parts or _is_particular(word[0]) else word[0], unquoted)
    return _RUN.sub("_", plain)
