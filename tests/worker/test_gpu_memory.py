import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

from fp8matrix.worker.run.runner import harness_image

pytestmark = pytest.mark.gpu


def test_borrowed_memory_is_really_given_back_though_garbage_holds_an_operand(machine):
    import cupy

    from fp8matrix.worker.child.gpu_memory import GpuMemory

    gpu = machine.gpus[0]
    with ThreadPoolExecutor() as threads:
        memory = GpuMemory(harness_image(machine.toolchain, gpu, threads), gpu.memory, gpu.index)
    memory.reserve(1 << 29)
    cycle = [memory.buffer[:16]]
    cycle.append(cycle)
    gc.collect()  # It is now too old for the next quick collection.
    del cycle
    memory.free()
    assert cupy.get_default_memory_pool().total_bytes() < 1 << 29
