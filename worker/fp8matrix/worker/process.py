"""One child process, seen from the worker: it is given a cell, and its crash or hang becomes a result."""

import fcntl
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from multiprocessing import Pipe

from pydantic import TypeAdapter, ValidationError

from fp8matrix.core.results import LONG_CASES, Cause, Result, Verdict
from fp8matrix.core.stacks import Stack
from fp8matrix.worker.build.cache import cache_dir
from fp8matrix.worker.child.messages import Item, Reply, Setup
from fp8matrix.worker.child.raised import stable
from fp8matrix.worker.environ import clean_environment

START_TIMEOUT_S = 300
LONG_CASE_FACTOR = 10
STOP_TIMEOUT_S = 10
LOG_BYTES = 32768

# Each hardware queue lengthens the start of a context, which every crash repeats.
CONTEXT_SETTINGS = {"CUDA_DEVICE_MAX_CONNECTIONS": "2", "CUDA_DEVICE_MAX_COPY_CONNECTIONS": "1"}

_REPLY = TypeAdapter(Reply)
_SIGNALS = {each.value: each.name for each in signal.Signals}
_CACHES = ("CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
_COMPLAINT = re.compile(r"(?:LLVM ERROR|\berror):\s.*|Assertion .* failed|^Unsupported .*", re.MULTILINE)

Outcome = Result | str  # Or why the cell is untested.


def _environment(setup: Setup, gpu_arch: str | None) -> dict[str, str]:
    """Compilers keep state for one architecture on one GPU, so each pair has its own caches."""
    home = cache_dir() / f"{setup.arch}-on-{gpu_arch or 'cpu'}"
    return {
        **clean_environment(),
        **{name: str(home / name.lower()) for name in _CACHES},
        **({} if setup.device else {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}),
        **CONTEXT_SETTINGS,
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "PYTHONWARNINGS": "ignore",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "XLA_PYTHON_CLIENT_ALLOCATOR": "platform",  # The default never gives memory back.
    }


class Child:
    def __init__(self, setup: Setup, stack: Stack, gpu_arch: str | None, timeout_s: float) -> None:
        self._timeout_s = timeout_s * stack.patience
        self._connection, theirs = Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - `close` closes it.
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)  # The child empties it before each cell.
        preload = (*(["fp8matrix.worker.child.kernel_callee"] if setup.device else []), *stack.preload)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fp8matrix.worker.child", str(theirs.fileno()), *preload],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            env=_environment(setup, gpu_arch),
            cwd=setup.root,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
        theirs.close()
        self._connection.send(setup)
        self.usable = True

    def stop(self) -> None:
        """Tells it to end. Any thread may call this."""
        self.usable = False
        assert self._process.stdin
        self._process.stdin.close()

    def close(self) -> None:
        self.stop()
        try:
            self._process.wait(STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._connection.close()
        self._log.close()

    def _output(self) -> str:
        """What it printed for this cell, such as a failed assertion."""
        return stable(os.pread(self._log.fileno(), LOG_BYTES, 0).decode(errors="replace"))

    def _error(self, cell: Result, what: str) -> Result:
        self.usable = False
        return replace(cell, verdict=Verdict.ERROR, message=what, error=self._output() or None)

    def _with_output(self, result: Result) -> Result:
        """Compilers and assertions say what went wrong on standard error, not in what they raise."""
        output = self._output()
        complaint = _COMPLAINT.search(output)
        printed = f" It printed: {complaint[0][:300]}" if complaint else ""
        return replace(
            result, message=result.message + printed, error="\n".join(filter(None, (result.error, output)))
        )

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

    def check(self, item: Item, lend: Callable[[int], None]) -> Outcome:
        """`lend` returns once the child may take that many bytes of GPU memory."""
        cell, limit, started, case = item.cell, float(START_TIMEOUT_S), False, None
        try:
            self._connection.send(item)
            while self._connection.poll(limit):
                reply = _REPLY.validate_json(self._connection.recv_bytes())
                if reply.died is not None and not started:
                    return self._error(cell, "The checking process could not start.")
                if outcome := self._outcome(cell, reply, case):
                    return outcome
                if reply.needs:
                    lend(reply.needs)
                    self._connection.send(None)
                started, limit = (
                    True,
                    self._timeout_s * (LONG_CASE_FACTOR if reply.calling in LONG_CASES else 1),
                )
                case = reply.calling if item.careful else None
        except (EOFError, OSError, ValidationError):
            return self._error(cell, "The checking process ended without an answer.")
        if not started:
            return self._error(cell, f"The checking process did not start within {START_TIMEOUT_S} s.")
        self.usable = False
        what = f"It did not finish within {limit:g} s{{}}, also when it ran alone. --timeout sets the limit."
        return self._crash(cell, Cause.TIMEOUT, what, case, None)
