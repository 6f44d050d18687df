"""The few calls to Linux that Python lacks."""

import ctypes
import os
import signal

_LIBC = ctypes.CDLL(None, use_errno=True)
_SET_PDEATHSIG, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 36, 38
_CAPABILITY_VERSION_3 = 0x20080522


def _checked(status: int) -> int:
    if status < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return status


def syscall(number: int, *arguments: int | bytes) -> int:
    """Bytes are passed by their address, as a structure is."""
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments))
    return _checked(_LIBC.syscall(*words))


def _prctl(option: int, value: int) -> None:
    _checked(_LIBC.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def adopt_orphans() -> None:
    _prctl(_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _prctl(_SET_PDEATHSIG, signal.SIGKILL)


def gain_no_privileges() -> None:
    """Running a program grants none from now on, not even to root. Landlock and seccomp require this."""
    _prctl(_SET_NO_NEW_PRIVS, 1)


def drop_capabilities() -> None:
    _checked(_LIBC.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()))
