"""Limits the files that a process can use, with Landlock's three system calls (see <linux/landlock.h>)."""

import os
import stat
import struct
from collections.abc import Iterable
from pathlib import Path

from fp8matrix.core.errors import MachineError
from fp8matrix.worker.system.linux import syscall

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # On x86-64 and AArch64 alike.
_ASK_FOR_ABI = _PATH_BENEATH = 1

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1 << 0, 1 << 1, 1 << 2, 1 << 3
MAKE_CHAR, MAKE_BLOCK, TRUNCATE, IOCTL_DEV = 1 << 6, 1 << 11, 1 << 14, 1 << 15
_OF_A_FILE = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV  # The rest apply only to folders.

# Each ABI adds rights in the next free bits. These say how many there are, from the ABI in the key onwards.
_FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}
_NETWORK_RIGHTS = {1: 0, 4: 2, 10: 4}  # TCP, then UDP.
_SCOPES = {1: 0, 6: 2}  # Abstract sockets and signals.


def kernel_abi() -> int:
    try:
        return syscall(_CREATE_RULESET, 0, 0, _ASK_FOR_ABI)
    except OSError:
        raise MachineError(
            "This kernel has no Landlock. It needs Linux 5.13, with `landlock` in its `lsm=` list."
        ) from None


def _all_of(counts: dict[int, int], abi: int) -> int:
    return (1 << max(count for since, count in counts.items() if since <= abi)) - 1


def _allow(ruleset: int, path: Path, rights: int) -> None:
    try:
        opened = os.open(path, os.O_PATH)
    except (FileNotFoundError, PermissionError):
        return
    try:
        if rights := rights if stat.S_ISDIR(os.fstat(opened).st_mode) else rights & _OF_A_FILE:
            syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, opened), 0)
    finally:
        os.close(opened)


def restrict(allowed: Iterable[tuple[Iterable[Path], int]], abi: int) -> None:
    """Denies all that this ABI can, except these rights on these paths and what lies under them."""
    files, network, scopes = (_all_of(counts, abi) for counts in (_FILE_RIGHTS, _NETWORK_RIGHTS, _SCOPES))
    denied = struct.pack("=3Q", files, network, scopes)  # An older kernel accepts fields it lacks, if zero.
    ruleset = syscall(_CREATE_RULESET, denied, len(denied), 0)
    try:
        for paths, rights in allowed:
            for path in paths:
                _allow(ruleset, path, rights & files)
        syscall(_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)
