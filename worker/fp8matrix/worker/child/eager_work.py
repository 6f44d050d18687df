"""Notes the work of a call that Triton does not do, and that so cannot be retargeted.

torch may allocate, view and move, and compute on wider types, which every GPU does alike. It may not convert
or compute FP8, or multiply matrices.
"""

import mmap
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

_MULTIPLIES = re.compile(r"(^|_)(b?mm|(b?ad|ad)db?mm|mv|dot|matmul|linear|einsum|gemm)(_|$)")
_MOVES = re.compile(
    r"(new_)?(empty|zeros|ones|full)(_like|_strided)?|(clone|contiguous|to|_to_copy|copy|fill|zero)_?"
    r"|cat|stack|constant_pad_nd|pad|repeat|_unsafe_view|reshape|set_|resize_|record_stream|device"
)
_TORCHS_OWN = ("aten", "prim", "prims", "profiler")
_OURS = ("torch", "triton", "cupy", "cupy_backends", "cuda", "numpy")  # The checker calls these too.
_IN_PYTHON = re.compile(r"registered at (\S+\.py|/dev/null):")


@cache
def _python_key(name: str, device: str) -> Any:
    """The dispatch key under which an op's code for that device is found, if that code is Python."""
    dispatcher = import_module("torch")._C
    kernels = dict(line.partition(": ")[::2] for line in dispatcher._dispatch_dump(name).splitlines())
    keys = (device, "CompositeExplicitAutograd[alias]", "CompositeImplicitAutograd[alias]")
    if _IN_PYTHON.match(next((kernels[key] for key in keys if key in kernels), "")):
        return dispatcher.DispatchKeySet(getattr(dispatcher.DispatchKey, device))
    return None


@cache
def _has_gpu_code(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    if module.partition(".")[0] in _OURS or not file.endswith(".so"):
        return False
    with Path(file).open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(
            data.find(mark) >= 0 for mark in (b"libcuda", b"libcublas", b"libtorch_cuda", b".nv_fatbin")
        )


class EagerWork:
    def __init__(self) -> None:
        self.found: set[str] = set()
        self._torch, self._leaves = import_module("torch"), import_module("torch.utils._pytree").tree_leaves
        base = import_module("torch.utils._python_dispatch").TorchDispatchMode
        methods = {
            "__torch_dispatch__": lambda mode, op, types, args=(), kwargs=None: self._op(
                op, args, kwargs or {}
            ),
            "_should_skip_dynamo": classmethod(lambda _: False),  # Or it would import the compiler.
            "supports_higher_order_operators": True,
        }
        self._mode = type("Watcher", (base,), methods)()

    def _tensors(self, *values: object) -> list[Any]:
        return [each for each in self._leaves(values) if isinstance(each, self._torch.Tensor)]

    def _custom(self, op: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        """One written in Python is entered, also with tensors that have no data, which would bypass it."""
        on_gpu = any(each.is_cuda for each in self._tensors(arguments, keywords))
        if key := _python_key(op.name(), "CUDA" if on_gpu else "CPU"):
            with self._mode:
                return op.redispatch(key, *arguments, **keywords)
        self.found.add(f"`torch.ops.{op.overloadpacket}`")
        return op(*arguments, **keywords)

    def _op(self, op: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        if not isinstance(op, self._torch._ops.OpOverload):
            self.found.add(f"torch's {op.name()}")
            return op(*arguments, **keywords)
        if op.namespace not in _TORCHS_OWN:
            return self._custom(op, arguments, keywords)
        result, name = op(*arguments, **keywords), op.overloadpacket.__name__
        dtypes = {each.dtype for each in self._tensors(arguments, keywords, result)}
        has_fp8 = any(each.is_floating_point and each.itemsize == 1 for each in dtypes)
        converts = "copy" in name or name == "to" or name in ("cat", "stack")
        only_moves = (op.is_view or _MOVES.fullmatch(name)) and not (converts and len(dtypes) > 1)
        if _MULTIPLIES.search(name) or (has_fp8 and not only_moves):
            self.found.add(f"torch's {name}")
        return result

    def _called(self, frame: object, event: str, function: Any) -> None:
        module = getattr(function, "__module__", None) if event == "c_call" else None
        if isinstance(module, str) and _has_gpu_code(module):
            self.found.add(f"`{module}.{function.__name__}`")

    @contextmanager
    def watching(self, *, extensions: bool) -> Iterator[None]:
        """An extension's own functions are no ops of torch's. Only a profiler sees them called."""
        with self._mode, profiled(self._called if extensions else None):
            yield


@contextmanager
def profiled(function: Any) -> Iterator[None]:
    before = sys.getprofile()
    sys.setprofile(function)
    try:
        yield
    finally:
        sys.setprofile(before)
