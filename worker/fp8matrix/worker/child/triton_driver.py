"""What Triton is told of a GPU that is not there."""

from importlib import import_module
from types import SimpleNamespace
from typing import Any

from fp8matrix.core.results.archs import number

# The most shared memory that a block can ask for, in KB, from CUDA's table of compute capabilities.
_SHARED_KB = {70: 96, 72: 96, 75: 64, 80: 163, 86: 99, 87: 163, 88: 99, 89: 99, 120: 99, 121: 99}
_USUAL_SHARED_KB = 227
_TENSOR_MEMORY_COLUMNS = 512
_MOST_THREADS = 1024


def _shared_bytes(arch: str) -> int:
    return _SHARED_KB.get(number(arch), _USUAL_SHARED_KB) * 1024


def limit_shared_memory(arch: str) -> None:
    """A kernel that would not fit the older GPU must not run on the newer one in its name."""
    driver = import_module("triton.backends").backends["nvidia"].driver
    start = driver.__init__

    def limited(self: Any) -> None:
        start(self)
        real, most = self.utils.get_device_properties, _shared_bytes(arch)

        def properties(device: int) -> dict[str, Any]:
            found: dict[str, Any] = real(device)
            return found | {"max_shared_mem": min(found["max_shared_mem"], most)}

        self.utils.get_device_properties = properties

    driver.__init__ = limited


def without_a_gpu(arch: str) -> None:
    """A driver that only names the architecture and its limits."""
    triton, torch = import_module("triton"), import_module("torch")
    target = import_module("triton.backends.compiler").GPUTarget("cuda", number(arch), 32)
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device=0: 0,
            get_current_target=lambda: target,
            get_active_torch_device=lambda: torch.device("cuda", 0),
            utils=SimpleNamespace(
                get_device_properties=lambda device: _Limits(max_shared_mem=_shared_bytes(arch))
            ),
        )
    )
    torch.cuda.get_device_capability = lambda device=None: divmod(number(arch), 10)


class _Limits(dict[str, int]):
    def __missing__(self, key: str) -> int:
        raise RuntimeError(f"only a real GPU has a `{key}`")


def check_resources(compiled: Any) -> None:
    """As Triton does when it loads a kernel."""
    metadata, too_big = compiled.metadata, import_module("triton.runtime.errors").OutOfResources
    for needed, most, name in (
        (metadata.shared, _shared_bytes(f"sm_{metadata.target.arch}"), "shared memory"),
        (getattr(metadata, "tmem_size", None) or 0, _TENSOR_MEMORY_COLUMNS, "tensor memory"),
        (metadata.num_warps * metadata.target.warp_size, _MOST_THREADS, "threads"),
    ):
        if needed > most:
            raise too_big(needed, most, name)
