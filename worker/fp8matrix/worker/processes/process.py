"""One child process, seen from the worker: it is given a cell, and its crash or hang becomes a result."""

import re
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import wait

from pydantic import TypeAdapter, ValidationError

from fp8matrix.core.results.cases import may_be_slow
from fp8matrix.core.results.result import Cause, Result, Verdict
from fp8matrix.worker.child.messages import OWN_FAILURE, Item, Reply, Setup
from fp8matrix.worker.processes.spawner import Log, Spawner

START_TIMEOUT_S = 300
LONG_CASE_FACTOR = 10
STOP_TIMEOUT_S = 10

_REPLY = TypeAdapter(Reply)
_SIGNALS = {each.value: each.name for each in signal.Signals}
_COMPLAINT = re.compile(
    r"(?:LLVM ERROR|\berror):\s.*|Assertion .* failed|^Unsupported .*|CUDA [Ee]rror.*", re.MULTILINE
)

Outcome = Result | str  # Or why the cell is untested.
Lend = Callable[[int], None]  # It returns once the child may hold that many bytes of GPU memory.


class Child:
    def __init__(self, setup: Setup, spawner: Spawner, timeout_s: float, lend: Lend) -> None:
        self._spawner, self._timeout_s, self._lend, self._held = spawner, timeout_s, lend, 0
        self._log = Log()  # The child empties it before each cell.
        self._connection, their_connection = Pipe()
        self._lifeline, their_lifeline = socket.socketpair()  # Each side sees the other end.
        self._connection.send(setup)
        with their_connection, their_lifeline:
            spawner.spawn([their_connection.fileno(), their_lifeline.fileno(), self._log.file.fileno()])
        self.usable, self._has_started = True, False

    def stop(self) -> None:
        """Tells it to end. Any thread may call this."""
        self.usable = False
        with suppress(OSError):  # It may just have been closed.
            self._lifeline.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.stop()
        wait([self._lifeline], STOP_TIMEOUT_S)
        for each in (self._lifeline, self._connection, self._log.file):
            each.close()

    def _error(self, cell: Result, what: str) -> Result:
        self.usable = False
        printed = self._log.text() or ("" if self._has_started else self._spawner.log.text())
        return replace(cell, verdict=Verdict.ERROR, message=what, error=printed or None)

    def _with_output(self, result: Result) -> Result:
        """Compilers and assertions say what went wrong on standard error, not in what they raise."""
        output = self._log.text()
        complaint = _COMPLAINT.search(output)
        message = (
            f"{result.message.rstrip('.')}. It printed: {complaint[0][:300]}" if complaint else result.message
        )
        return replace(result, message=message, error="\n".join(filter(None, (result.error, output))))

    def _crash(self, cell: Result, cause: Cause, what: str, case: str | None, error: str | None) -> Result:
        message = what.format(f" in case `{case}`" if case else "")
        crashed = replace(
            cell, verdict=Verdict.CRASHED, causes=(cause,), message=message, error=error, case=case
        )
        return self._with_output(crashed) if cause is Cause.FAULT else crashed

    def _outcome(self, cell: Result, reply: Reply, case: str | None) -> Outcome | None:
        if reply.gpu_fault:
            what = f"It took the GPU context down with {reply.gpu_fault.partition(':')[0]}{{}}."
            return self._crash(cell, Cause.FAULT, what, case, reply.gpu_fault)
        if reply.died == -signal.SIGKILL:
            return self._error(cell, "The process was killed from outside, most likely for want of memory.")
        if reply.died == OWN_FAILURE:
            return self._error(cell, "fp8matrix itself failed. Please report this.")
        if reply.died is not None:
            how = (
                _SIGNALS.get(-reply.died, f"signal {-reply.died}")
                if reply.died < 0
                else f"exit status {reply.died}"
            )
            return self._crash(cell, Cause.FAULT, f"It took its process down with {how}{{}}.", case, how)
        if reply.result and {Cause.COMPILE_ERROR, Cause.FAULT} & set(reply.result.causes):
            return self._with_output(reply.result)
        return reply.result or reply.untested

    def hold(self, size: int) -> None:
        """Has it free what it has borrowed, and waits until it may hold so many bytes."""
        if self._held:
            with suppress(EOFError, OSError):  # The next cell finds out that it has ended.
                self._connection.send(None)
                if self._connection.poll(STOP_TIMEOUT_S):
                    self._connection.recv_bytes()
                else:
                    self.stop()
        self._lend(size)
        self._held = size

    def check(self, item: Item) -> Outcome:
        """To the end, or from where it stopped. It keeps what it borrows."""
        while isinstance(outcome := self.begin(item), int):
            if outcome > self._held:
                self.hold(outcome)
        return outcome

    def begin(self, item: Item) -> Outcome | int:
        """Checks a cell until it asks for memory, and then gives how many bytes."""
        cell, limit, started, case = item.cell, float(START_TIMEOUT_S), False, None
        try:
            self._connection.send(item)
            while self._connection.poll(limit):
                reply = _REPLY.validate_json(self._connection.recv_bytes())
                self._has_started = True
                if reply.died is not None and not started:
                    return self._error(cell, "The checking process could not start.")
                if outcome := self._outcome(cell, reply, case):
                    return outcome
                if reply.needs:
                    return reply.needs
                started, limit = (
                    True,
                    self._timeout_s * (LONG_CASE_FACTOR if may_be_slow(reply.calling or "") else 1),
                )
                case = reply.calling if item.careful else None
        except (EOFError, OSError, ValidationError):
            return self._error(cell, "The checking process ended without an answer.")
        if not self._has_started:
            self._spawner.end()  # It is stuck in an import.
        if not started:
            return self._error(cell, f"The checking process did not start within {START_TIMEOUT_S} s.")
        self.usable = False
        what = f"It did not finish within {limit:g} s{{}}, also when it ran alone. --timeout sets the limit."
        return self._crash(cell, Cause.TIMEOUT, what, case, None)
