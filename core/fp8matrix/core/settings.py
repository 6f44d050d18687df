"""Settings that come from the environment."""

import os
from pathlib import Path

from platformdirs import user_data_path


def data_dir() -> Path:
    """The folder for the database and the caches."""
    chosen = os.environ.get("FP8MATRIX_DATA_DIR")
    return Path(chosen).expanduser().resolve() if chosen else user_data_path("fp8matrix")
