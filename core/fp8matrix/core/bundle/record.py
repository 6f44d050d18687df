"""A bundle, what it needs of a worker, and how large it may be."""

from dataclasses import dataclass, field

from fp8matrix.core.stacks import CUDA

MOST_PACKED_BYTES = 128 << 20
MOST_UNPACKED_BYTES = 512 << 20
MOST_FILES = 20_000


@dataclass(frozen=True)
class Contents:
    name: str
    manifest: str  # Its path inside the bundle.
    archs: tuple[str, ...]  # What runs when none is asked for.
    native: bool  # Whether a machine's own architectures join them.
    stacks: tuple[str, ...]  # `cuda` and keys of `STACKS`, as far as the manifest and the imports tell.
    packages: tuple[str, ...]

    @property
    def has_python(self) -> bool:
        """Whether running it runs its own code on the host."""
        return any(stack != CUDA.name for stack in self.stacks)


@dataclass(frozen=True)
class Bundle:
    digest: str  # SHA-256 of its paths and bytes.
    data: bytes = field(repr=False)  # A .tar.gz.
    contents: Contents
    manifest_text: str = field(repr=False)

    @property
    def version(self) -> str:
        return self.digest[:12]
