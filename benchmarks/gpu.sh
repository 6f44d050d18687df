#!/usr/bin/env bash
# The GPU tests, then the benchmarks. Run it from a checkout, on a machine with an NVIDIA GPU, in an
# environment that has fp8matrix[cuda13,dev] with PyTorch and JAX. `tests` or `benchmarks` runs one half.
set -euo pipefail
cd "$(dirname "$0")/.."
# Without a GPU every test would skip, and look green.
arch=$(python3 -c 'from fp8matrix.worker.machine import discover; print(discover(0).gpus[0].arch)')

if [ "${1:-tests}" = tests ]; then
    python3 -m pytest -m gpu --durations=5
fi
if [ "${1:-benchmarks}" = benchmarks ]; then
    python3 benchmarks/sweep.py --host
    python3 benchmarks/detection/run.py --arch "$arch"
    python3 benchmarks/command.py builtin --arch "$arch" --no-large
    python3 benchmarks/command.py builtin --arch "$arch"
    python3 benchmarks/command.py builtin numpy cupy torch torch-compile triton jax
    python3 benchmarks/frameworks.py
    python3 benchmarks/up.py
fi
