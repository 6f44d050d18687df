"""Compiles rules about system calls into a seccomp filter with the system's libseccomp, and loads it."""

import ctypes
import os
import struct
from collections.abc import Iterable
from functools import cache

from fp8matrix.core.errors import MachineError
from fp8matrix.worker.system.linux import syscall

ALLOW, NOTIFY, ERRNO, _KILL_PROCESS = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
NEW_LISTENER, WAIT_KILLABLE_RECV = 1 << 3, 1 << 5

_X86_64, _AARCH64 = 0xC000003E, 0xC00000B7
_NOT_EQUAL, _MASKED_EQUAL, _ON_BAD_ARCH, _SET_MODE_FILTER = 1, 7, 2, 1
_CONDITION = struct.Struct("IIQQ")  # struct scmp_arg_cmp
# Some releases of libseccomp 2.5 lack these names. Calls this new have one number on every architecture.
_RECENT = {
    "landlock_create_ruleset": 444,
    "landlock_add_rule": 445,
    "landlock_restrict_self": 446,
    "close_range": 436,
    "epoll_pwait2": 441,
    "futex_waitv": 449,
    "fchmodat2": 452,
    "map_shadow_stack": 453,
}

Rule = tuple[Iterable[str], int, *tuple[bytes, ...]]  # Calls, their action, and conditions that all hold.


@cache
def library() -> ctypes.CDLL:
    try:
        found = ctypes.CDLL("libseccomp.so.2")
        _ = found.seccomp_notify_fd  # It came with 2.5, as NOTIFY did.
    except (OSError, AttributeError):
        raise MachineError(
            "libseccomp 2.5 or newer was not found. Install the system's `libseccomp2` or `libseccomp`."
        ) from None
    found.seccomp_init.restype, found.seccomp_arch_native.restype = ctypes.c_void_p, ctypes.c_uint32
    if found.seccomp_arch_native() not in (_X86_64, _AARCH64):
        raise MachineError("Confinement needs x86-64 or AArch64.")
    return found


def number(name: str) -> int:
    """It is negative if this architecture has no such call."""
    return _RECENT.get(name) or int(library().seccomp_syscall_resolve_name(name.encode()))


def bits(argument: int, mask: int, value: int) -> bytes:
    return _CONDITION.pack(argument, _MASKED_EQUAL, mask, value)


def is_not(argument: int, value: int) -> bytes:
    return _CONDITION.pack(argument, _NOT_EQUAL, value, 0)


def _checked(status: int) -> None:
    if status < 0:
        raise OSError(-status, f"libseccomp: {os.strerror(-status)}")


def compiled(default: int, rules: Iterable[Rule]) -> bytes:
    """The filter's BPF. libseccomp's rules have no order, so two that can fit one call need one action."""
    seccomp = library()
    context = ctypes.c_void_p(seccomp.seccomp_init(default))  # If it is null, the next call fails.
    try:
        _checked(seccomp.seccomp_attr_set(context, _ON_BAD_ARCH, ctypes.c_uint32(_KILL_PROCESS)))
        for names, action, *conditions in rules:
            array = b"".join(conditions)
            for call in (call for call in map(number, names) if call >= 0):
                _checked(seccomp.seccomp_rule_add_exact_array(context, action, call, len(conditions), array))
        with os.fdopen(os.memfd_create("filter"), "rb") as file:
            _checked(seccomp.seccomp_export_bpf(context, file.fileno()))
            file.seek(0)
            return file.read()
    finally:
        seccomp.seccomp_release(context)


def load(program: bytes, flags: int = 0) -> int:
    """Adds a filter to the calling thread. Before 2.6, libseccomp's own loader lacks WAIT_KILLABLE_RECV."""
    instructions = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))  # struct sock_fprog
    return syscall(number("seccomp"), _SET_MODE_FILTER, flags, header)
