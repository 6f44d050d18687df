"""Keeps a bundle's host code from writing to the build cache that its project's later jobs will trust."""

import os
import tempfile
from pathlib import Path

from fp8matrix.worker.system import landlock

VARIABLE = "JOB_CHILDREN_READ_ONLY"  # A confined job sets it for the children that will run such code.


def give_up_writing() -> None:
    """From now on, this process writes only to devices and to its own temporary folder."""
    own = tempfile.gettempdir()
    os.environ |= dict.fromkeys(("HOME", "CUDA_CACHE_PATH", "CUPY_CACHE_DIR"), own)
    reading = landlock.READ_FILE | landlock.READ_DIR | landlock.EXECUTE
    # It only narrows what the job's own rules allow.
    landlock.restrict([([Path("/")], reading), ([Path(own), Path("/dev")], ~0)], landlock.kernel_abi())
