"""What this machine announces to a service."""

import socket

from fp8matrix.core.protocol import ARCHS, Offer, OfferedGpu, OfferedTarget
from fp8matrix.worker.machine import Machine
from fp8matrix.worker.targets import BUNDLED, load_target


def describe(machine: Machine, name: str | None = None) -> Offer:
    return Offer(
        name=name or socket.gethostname(),
        gpus=[OfferedGpu(name=gpu.name, arch=gpu.arch, uuid=gpu.uuid) for gpu in machine.gpus],
        # A newer compiler can list architectures that have no name here yet.
        archs={arch: evidence for arch, evidence in machine.archs().items() if arch in ARCHS},
        targets=[
            OfferedTarget(name=target.name, version=target.version, archs=list(target.archs))
            for target in map(load_target, BUNDLED)
        ],
    )
