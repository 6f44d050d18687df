"""What a bundle needs of a worker. It is apart from `bundle/`, since reading it needs no manifest."""

from dataclasses import dataclass

from fp8matrix.core.manifest.stacks import CUDA

LAUNCHERS = "launchers"  # Listed among the stacks, since a worker must agree to run host code.


@dataclass(frozen=True)
class Contents:
    name: str
    manifest: str  # Its path inside the bundle.
    archs: tuple[str, ...]  # What runs when none is asked for.
    native: bool  # Whether a machine's own architectures join them.
    stacks: tuple[str, ...]  # `cuda`, `launchers` and keys of `STACKS`, as far as its text tells.
    packages: tuple[str, ...]

    @property
    def has_python(self) -> bool:
        return any(stack not in (CUDA.name, LAUNCHERS) for stack in self.stacks)
