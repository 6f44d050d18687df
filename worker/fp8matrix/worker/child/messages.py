"""What a worker and its child say to each other. The worker pickles; the child answers in JSON."""

from dataclasses import dataclass
from pathlib import Path

from fp8matrix.core.results import Result
from fp8matrix.suites.check import Options
from fp8matrix.worker.kernelset.target import FunctionBinding, KernelBinding

LONG_CASES = ("sweep", "large")  # They get a longer time limit.


@dataclass(frozen=True)
class Device:
    index: int
    harness: Path  # The checker's own kernels, built for this GPU.


@dataclass(frozen=True)
class Setup:
    root: Path
    options: Options
    device: Device | None  # None for the host.
    room: int  # The bytes that this child may use.


@dataclass(frozen=True)
class Item:
    """One cell to check. With an image and no binding, the name is only looked up."""

    cell: Result
    binding: KernelBinding | FunctionBinding | None
    image: Path | None = None
    symbol: str = ""
    careful: bool = False  # Announce each case and wait for it, to learn which one fails.


@dataclass(frozen=True)
class Reply:
    """One of the fields is set, or none to say that the item has been taken up."""

    calling: str | None = None  # A case's id.
    result: Result | None = None
    died: int | None = None  # An exit status, or minus a signal.
