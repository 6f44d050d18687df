"""The child process. It imports once, then forks an executor, and a new one after each crash."""

import contextlib
import gc
import json
import os
import select
import signal
import sys
import traceback
from dataclasses import is_dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from fp8matrix.worker.child.executor import Executor
from fp8matrix.worker.child.messages import Reply, Setup

RESTART = 97  # The exit status of an executor that has answered, and wants to be replaced.
POLL_S = 0.005


def _send(connection: Connection, reply: Reply) -> None:
    def fields(record: object) -> dict[str, Any]:
        assert is_dataclass(record)
        return vars(record)

    connection.send_bytes(json.dumps(reply, default=fields).encode())


def _execute(connection: Connection, setup: Setup) -> NoReturn:
    def borrow(size: int) -> None:
        _send(connection, Reply(needs=size))
        connection.recv()

    try:
        executor = Executor(setup, lambda reply: _send(connection, reply), borrow)
        while not executor.spoilt:
            item = connection.recv()
            os.ftruncate(sys.stdout.fileno(), 0)  # The log is for one cell.
            _send(connection, Reply())
            reply = executor.run(item)
            sys.stdout.flush()
            _send(connection, reply)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(RESTART)


def _wait(executor: int) -> int:
    """Its exit status. When the worker closes our input, or dies, everything here ends."""
    while not (ended := os.waitpid(executor, os.WNOHANG))[0]:
        if select.select([sys.stdin], [], [], POLL_S)[0]:
            os.kill(executor, signal.SIGKILL)
            os.waitpid(executor, 0)  # Its GPU memory is free once this returns.
            os.killpg(0, signal.SIGKILL)
    return os.waitstatus_to_exitcode(ended[1])


def main() -> None:
    connection = Connection(int(sys.argv[1]))
    for name in sys.argv[2:]:
        with contextlib.suppress(Exception):  # The executor meets it again, and reports it.
            import_module(name)
    setup: Setup = connection.recv()
    gc.freeze()  # What was imported stays, and need not be scanned again and again.
    while True:
        if not (executor := os.fork()):
            _execute(connection, setup)
        if (status := _wait(executor)) != RESTART:
            _send(connection, Reply(died=status))


main()
