"""PyTorch's side of DLPack."""

from typing import Any

import torch


def devices() -> set[str]:
    return {"cpu", "cuda"} if torch.cuda.is_available() else {"cpu"}


def upload(codes: list[int], device: str) -> Any:
    return torch.tensor(codes, dtype=torch.uint8, device=device)


def reinterpret(tensor: Any, dtype: str) -> Any:
    return tensor.view(getattr(torch, dtype))


def take(tensor: Any) -> Any:
    return torch.from_dlpack(tensor)


def describe(tensor: Any) -> tuple[Any, ...]:
    return str(tensor.dtype), tensor.shape, tensor.stride(), tensor.data_ptr()


def decode(tensor: Any) -> Any:
    return tensor.float().tolist()
