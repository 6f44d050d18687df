"""Which worker may take which job, and with what evidence."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from fp8matrix.core.fleet.protocol import Offer, OfferedTarget
from fp8matrix.core.manifest.bundled import BUNDLED
from fp8matrix.core.results.archs import in_order
from fp8matrix.core.results.result import Evidence, strongest


@dataclass(frozen=True)
class Need:
    """What a worker must have: an installed target at a version, or the stacks of a bundle."""

    target: str
    version: str | None = None
    stacks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Abilities:
    """A worker's offer within its token's limits. Workers of one kind have equal ones."""

    targets: dict[str, OfferedTarget]
    stacks: dict[str, dict[str, Evidence]]
    gpu_archs: list[str]
    toolchain: str
    projects: list[str] | None

    @classmethod
    def of(cls, offer: Offer, targets: Iterable[OfferedTarget], projects: list[str] | None) -> Self:
        archs = in_order(gpu.arch for gpu in offer.gpus)
        return cls({each.name: each for each in targets}, offer.stacks, archs, offer.toolchain, projects)

    @property
    def takes_bundles(self) -> bool:
        """Not if its token names only installed targets."""
        return self.projects is None or not {*self.targets, *BUNDLED}.issuperset(self.projects)

    def evidence(self, need: Need, arch: str) -> Evidence | None:
        if need.version:
            target = self.targets.get(need.target)
            return target.evidence.get(arch) if target and target.version == need.version else None
        is_allowed = self.projects is None or need.target in self.projects
        if not is_allowed or not self.stacks.keys() >= set(need.stacks):
            return None
        return strongest(self.stacks[stack].get(arch) for stack in need.stacks)


def best(fleet: Iterable[Abilities], need: Need, arch: str) -> Evidence | None:
    return strongest(abilities.evidence(need, arch) for abilities in fleet)


def meets(evidence: Evidence | None, *minimums: Evidence | None) -> bool:
    return evidence is not None and all(evidence.strength >= least.strength for least in minimums if least)
