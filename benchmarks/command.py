"""Times `fp8matrix run` as a user waits for it, from a cold cache and from a warm one.

Its arguments are passed on: python benchmarks/command.py builtin --arch sm_90
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

REPEATS = 3


def seconds(arguments: list[str], data_dir: str) -> float:
    command = [sys.executable, "-m", "fp8matrix.cli", "run", *arguments]
    start = time.perf_counter()
    done = subprocess.run(
        command, env=os.environ | {"FP8MATRIX_DATA_DIR": data_dir}, capture_output=True, text=True
    )
    if done.returncode not in (0, 1):
        sys.exit(f"it did not reach a verdict:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as data_dir:
        cold, *warm = (seconds(sys.argv[1:], data_dir) for _ in range(1 + REPEATS))
    print(f"run {' '.join(sys.argv[1:])}: cold {cold:.1f} s, warm {statistics.median(warm):.2f} s")


if __name__ == "__main__":
    main()
