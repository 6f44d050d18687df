"""JAX's side of DLPack."""

import math
from typing import Any

import jax
import jax.numpy as jnp


def devices() -> set[str]:
    return {"cpu", "cuda"} if jax.default_backend() == "gpu" else {"cpu"}


def upload(codes: list[int], device: str) -> Any:
    return jnp.array(codes, jnp.uint8, device=jax.devices(device)[0])


def reinterpret(array: Any, dtype: str) -> Any:
    # Some consumers ask for no ordering between streams.
    return array.view(getattr(jnp, dtype)).block_until_ready()


def take(tensor: Any) -> Any:
    return jnp.from_dlpack(tensor)


def describe(array: Any) -> tuple[Any, ...]:
    order = array.format.layout.major_to_minor  # An array is dense in this order of its axes.
    strides = [math.prod(array.shape[a] for a in order[order.index(axis) + 1 :]) for axis in sorted(order)]
    return array.dtype.name, array.shape, strides, array.unsafe_buffer_pointer()


def decode(array: Any) -> Any:
    return array.astype(jnp.float32).tolist()
