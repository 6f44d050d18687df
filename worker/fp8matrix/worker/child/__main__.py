"""The spawner imports one stack and forks children. Each forks an executor, and another after a crash."""

import contextlib
import ctypes
import gc
import json
import os
import signal
import socket
import sys
import traceback
from dataclasses import is_dataclass
from importlib import import_module
from multiprocessing.connection import Connection, wait
from typing import Any, NoReturn

from fp8matrix.core.manifest.stacks import CUDA, STACKS, Stack
from fp8matrix.worker.child.compilers import COMPILERS, Compiler
from fp8matrix.worker.child.executor import Executor
from fp8matrix.worker.child.left_out import LeftOut
from fp8matrix.worker.child.messages import OWN_FAILURE, Reply, Setup
from fp8matrix.worker.system import read_only

RESTART = 97  # The exit status of an executor that has answered, and wants to be replaced.
POLL_S = 0.01
YOUNG_OBJECTS = 20_000  # At the default, collecting takes a tenth of the time of a compiler in Python.


def _send(connection: Connection, reply: Reply) -> None:
    def fields(record: object) -> dict[str, Any]:
        assert is_dataclass(record)
        return vars(record)

    connection.send_bytes(json.dumps(reply, default=fields).encode())


def _execute(connection: Connection, setup: Setup) -> NoReturn:
    def stop(why: str) -> NoReturn:
        _send(connection, Reply(result=item.cell.as_error(why)))
        os._exit(RESTART)

    try:
        left_out = LeftOut(setup.root, stop)
        executor = Executor(setup, lambda reply: _send(connection, reply))
        while not executor.spoilt:
            if (item := connection.recv()) is None:
                executor.free()
                _send(connection, Reply(needs=0))
                continue
            os.ftruncate(sys.stdout.fileno(), 0)  # The log is for one cell.
            _send(connection, Reply())
            reply = executor.run(item)
            left_out.check()
            sys.stdout.flush()
            _send(connection, reply)
    except BaseException:
        traceback.print_exc()
        os._exit(OWN_FAILURE)
    os._exit(RESTART)


def _wait(executor: int, lifeline: int) -> int:
    """Its exit status. When the worker closes the lifeline, or dies, everything here ends."""
    while not (ended := os.waitpid(executor, os.WNOHANG))[0]:
        if wait([lifeline], POLL_S):
            os.kill(executor, signal.SIGKILL)
            os.waitpid(executor, 0)  # Its GPU memory is free once this returns.
            os.killpg(0, signal.SIGKILL)
    return os.waitstatus_to_exitcode(ended[1])


def _supervise(descriptor: int, lifeline: int, log: int) -> NoReturn:
    # Not a session: should the group be stopped, the kernel then hangs it up as the spawner ends.
    os.setpgid(0, 0)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log, stream.fileno())
    setup: Setup = (connection := Connection(descriptor)).recv()
    os.environ.update(setup.environment)
    os.chdir(setup.root)
    if read_only.VARIABLE in os.environ:
        read_only.give_up_writing()
    while True:
        if not (executor := os.fork()):
            os.close(lifeline)
            _execute(connection, setup)
        if (status := _wait(executor, lifeline)) != RESTART:
            _send(connection, Reply(died=status))


def _cuda_has_started() -> bool:
    return not ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int()))


def _import(stack: Stack, on_gpu: bool, warm_up: bool) -> None:
    for name in (*["fp8matrix.worker.child.kernel_callee"] * on_gpu, *stack.preload):
        with contextlib.suppress(Exception):  # The executor meets it again, and reports it.
            import_module(name)
    if warm_up:
        with contextlib.suppress(Exception):
            COMPILERS.get(stack.name, Compiler).warm_up(on_gpu=on_gpu)
        if on_gpu and _cuda_has_started():  # No fork could then use it.
            os.execv(sys.executable, [*sys.orig_argv, "--no-warm-up"])


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    _import(STACKS.get(sys.argv[1], CUDA), "--gpu" in sys.argv, "--no-warm-up" not in sys.argv)
    gc.freeze()  # What was imported stays, and need not be scanned again and again.
    sys.stdout.flush()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=sys.stdin.fileno())
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        if not os.fork():
            _supervise(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


main()
