"""Settings that come from the environment."""

import math
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from fp8matrix.core.errors import UsageError


def data_dir() -> Path:
    """The folder for the database and the caches."""
    chosen = os.environ.get("FP8MATRIX_DATA_DIR")
    return Path(chosen).expanduser().resolve() if chosen else user_data_path("fp8matrix")


def number(variable: str, default: float) -> float:
    if not (text := os.environ.get(variable)):
        return default
    with suppress(ValueError):
        if 0 < (value := float(text)) < math.inf:
            return value
    raise UsageError(f"{variable} must be a number above 0, not `{text}`.")
