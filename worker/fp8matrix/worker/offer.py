"""What this machine announces to a service."""

import logging
import socket

from pydantic import ValidationError

from fp8matrix.core.errors import UsageError
from fp8matrix.core.protocol import ARCHS, Offer, OfferedGpu, OfferedTarget
from fp8matrix.worker.machine import Machine
from fp8matrix.worker.selection import default_archs, evidence_for
from fp8matrix.worker.targets import bundled, load_target

# They take seconds, where a framework can take minutes.
_FIRST = ("builtin", "numpy")

log = logging.getLogger(__name__)


def _offered(name: str, machine: Machine) -> OfferedTarget | None:
    target = load_target(name)
    if target.name != name:
        raise UsageError(f"its manifest calls it `{target.name}`. Give the entry point the same name.")
    # A newer GPU can have an architecture that has no name here yet.
    archs = [arch for arch in default_archs(target, machine) if arch in ARCHS]
    if target.missing or not archs:
        return None
    evidence = {arch: best for arch in ARCHS if (best := evidence_for(target, machine, arch))}
    return OfferedTarget(name=name, version=target.version, archs=archs, evidence=evidence)


def describe(machine: Machine, name: str | None = None) -> Offer:
    """Its targets come in the order in which `up` queues them."""
    targets: list[OfferedTarget] = []
    for target in dict.fromkeys((*_FIRST, *bundled())):
        try:
            targets += filter(None, [_offered(target, machine)])
        except (UsageError, ValidationError) as error:  # A third party's package must not stop the worker.
            log.warning("The target `%s` is not offered: %s", target, error)
    return Offer(
        name=name or socket.gethostname(),
        gpus=[OfferedGpu(name=gpu.name, arch=gpu.arch, uuid=gpu.uuid) for gpu in machine.gpus],
        targets=targets,
    )
