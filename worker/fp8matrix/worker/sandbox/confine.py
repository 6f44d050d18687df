"""Confines the calling process, and all that it starts, for good."""

import os
import socket
from pathlib import Path

from fp8matrix.worker.sandbox import access, syscalls
from fp8matrix.worker.sandbox.order import Order, Place
from fp8matrix.worker.system import landlock, linux

_READ = landlock.READ_FILE | landlock.READ_DIR
_DEVICE = _READ | landlock.WRITE_FILE | landlock.TRUNCATE | landlock.IOCTL_DEV
_OWN = ~(landlock.MAKE_CHAR | landlock.MAKE_BLOCK | landlock.IOCTL_DEV)


def confine(order: Order, place: Place, to_broker: socket.socket) -> None:
    """It must have one thread. Nothing that it opens afterwards is answered until the broker listens."""
    abi, filters = landlock.kernel_abi(), syscalls.filters()
    allowed = [
        (access.readable(order.hidden), _READ | landlock.EXECUTE),
        ([*access.import_folders(), Path("/dev")], landlock.READ_DIR),
        (access.devices(), _DEVICE),
        ([place.bundle], _READ),
        ([place.scratch, order.data or place.scratch], _OWN),
    ]
    linux.gain_no_privileges()
    landlock.restrict(allowed, min(abi, order.landlock_abi or abi))
    linux.drop_capabilities()
    listener = syscalls.load(*filters)
    try:
        socket.send_fds(to_broker, [b"."], [listener])
    finally:
        os.close(listener)  # With it, the job could answer its own calls.
