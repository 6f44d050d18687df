"""The system calls of a confined job. They close what Landlock leaves open, whatever its ABI."""

import errno
import fcntl
import os
import socket
from collections.abc import Iterator

from fp8matrix.worker.sandbox import seccomp
from fp8matrix.worker.sandbox.seccomp import ALLOW, ERRNO, NOTIFY, Rule, bits, is_not

# Each is harmless, or acts only on the caller, on what it has open, or on paths that Landlock checks.
_ALLOWED = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile splice tee
    copy_file_range close close_range dup dup2 dup3 pipe pipe2 flock fsync fdatasync ftruncate fadvise64
    readahead fcntl ioctl open openat creat stat lstat fstat newfstatat statx statfs fstatfs access faccessat
    faccessat2 readlink readlinkat getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat
    rename renameat renameat2 link linkat symlink symlinkat mknod mknodat umask memfd_create
    brk mmap munmap mremap mprotect madvise mincore msync mlock mlock2 munlock mlockall munlockall membarrier
    mbind get_mempolicy set_mempolicy move_pages pkey_alloc pkey_free pkey_mprotect map_shadow_stack
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    eventfd eventfd2 signalfd signalfd4 futex futex_waitv set_robust_list set_tid_address rseq
    execve execveat exit exit_group wait4 waitid arch_prctl prctl fork vfork restart_syscall
    getpid getppid gettid getpgid getpgrp getsid getuid geteuid getgid getegid getresuid getresgid getgroups
    setuid setgid setreuid setregid setresuid setresgid sync_file_range
    capget getrlimit setrlimit getrusage getpriority getcpu getrandom uname sysinfo times
    sched_yield sched_getaffinity sched_getparam sched_getscheduler sched_getattr sched_get_priority_max
    sched_get_priority_min rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigpending
    rt_sigtimedwait sigaltstack pause alarm getitimer setitimer nanosleep clock_nanosleep clock_gettime
    clock_getres gettimeofday time timer_create timer_settime timer_gettime timer_getoverrun timer_delete
    timerfd_create timerfd_settime timerfd_gettime
    bind listen shutdown getsockname getpeername getsockopt setsockopt sendto sendmsg recvfrom recvmsg
    landlock_create_ruleset landlock_add_rule landlock_restrict_self
""".split()  # noqa: SIM905 - A list would take a line for each.

# Landlock does not check these, so they could change any of the user's files. Tools expect them to work.
_IGNORED = (
    *("chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "fchown", "lchown", "fchownat"),
    *("utime", "utimes", "utimensat", "futimesat", "setpriority"),
)
_UNSUPPORTED = (
    "fallocate",
    *(f"{on}{verb}xattr" for on in ("", "l", "f") for verb in ("get", "set", "list")),
)

# The broker decides these.
AT_A_PROCESS = (
    *("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "prlimit64"),
    *("sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr"),
)
NEW_GROUP = ("setsid", "setpgid")

_NEW_SOCKET = ("socket", "socketpair")
_DENIED, _NOT_PERMITTED = ERRNO | errno.EACCES, ERRNO | errno.EPERM
_INT = 0xFFFFFFFF  # The kernel ignores the upper half of an `int`, so a rule must too.
_CLONE_NEW_NAMESPACES = 0x7E020000
_F_SETOWN_EX, _SET_DUMPABLE, _SOCKET_TYPE = 15, 4, 0xF
_REFUSED_IOCTLS = {
    "FIOSETOWN": 0x8901,
    "SIOCSPGRP": 0x8902,
    "FS_IOC_SETFLAGS": 0x40086602,
    "FS_IOC_FSSETXATTR": 0x401C5820,
    "FS_IOC_ENABLE_VERITY": 0x40806685,
}


def _for_the_broker() -> Iterator[Rule]:
    # gcc opens each header with O_NOCTTY, and need not wait for the broker.
    yield ["openat"], NOTIFY, bits(2, os.O_NOCTTY | os.O_PATH, 0)
    yield AT_A_PROCESS, NOTIFY, is_not(0, 0)  # 0 is the caller, or its group.
    yield NEW_GROUP, NOTIFY


def _refused_arguments() -> Iterator[Rule]:
    # The CUDA driver makes and binds a socket as it starts, and looks for its daemons. Datagrams could
    # reach a socket of the host with no `connect`.
    yield _NEW_SOCKET, _DENIED, is_not(0, socket.AF_UNIX)
    for kind in range(_SOCKET_TYPE + 1):
        if kind not in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
            yield _NEW_SOCKET, _DENIED, bits(1, _SOCKET_TYPE, kind)

    for name, mode in (("open", 1), ("openat", 2)):
        # Before ABI 3, Landlock lets a file be emptied by opening it to read. It never checks mode 3.
        yield [name], _DENIED, bits(mode, os.O_ACCMODE | os.O_TRUNC, os.O_TRUNC)
        yield [name], _DENIED, bits(mode, os.O_ACCMODE, os.O_ACCMODE)

    for command in (fcntl.F_SETOWN, _F_SETOWN_EX, fcntl.F_SETLEASE):  # They signal or stall other processes.
        yield ["fcntl"], _NOT_PERMITTED, bits(1, _INT, command)
    for command in _REFUSED_IOCTLS.values():
        yield ["ioctl"], _NOT_PERMITTED, bits(1, _INT, command)
    yield ["prctl"], _NOT_PERMITTED, bits(0, _INT, _SET_DUMPABLE)  # It would hide its open files.


def _known_calls() -> Iterator[Rule]:
    yield (*_ALLOWED, *_NEW_SOCKET, *AT_A_PROCESS, *NEW_GROUP), ALLOW
    # Not for the broker: a signal can interrupt the wait for it, and a shell does not try a fork again.
    yield ["clone"], ALLOW, bits(0, _CLONE_NEW_NAMESPACES, 0)
    yield ("accept", "accept4", "truncate"), _DENIED
    yield ["connect"], ERRNO | errno.ENOENT
    yield _IGNORED, ERRNO | 0
    yield _UNSUPPORTED, ERRNO | errno.EOPNOTSUPP


def filters() -> tuple[bytes, bytes, bytes]:
    """The kernel runs all three on each call: an error wins over the broker, and the broker over ALLOW."""
    return (
        seccomp.compiled(ALLOW, _for_the_broker()),
        seccomp.compiled(ALLOW, _refused_arguments()),
        seccomp.compiled(ERRNO | errno.ENOSYS, _known_calls()),  # Any other seems not to exist.
    )


def load(for_the_broker: bytes, refused_arguments: bytes, known_calls: bytes) -> int:
    """Returns the descriptor on which the broker listens."""
    try:
        listener = seccomp.load(for_the_broker, seccomp.NEW_LISTENER | seccomp.WAIT_KILLABLE_RECV)
    except OSError:  # The second flag came with Linux 5.19.
        listener = seccomp.load(for_the_broker, seccomp.NEW_LISTENER)
    seccomp.load(refused_arguments)
    seccomp.load(known_calls)  # Last, since `seccomp` is not among them.
    return listener
