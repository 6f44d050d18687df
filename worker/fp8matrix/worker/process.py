"""One child process, seen from the worker: it is given a cell, and its crash or hang becomes a result."""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing import Pipe

from pydantic import TypeAdapter, ValidationError

from fp8matrix.core.results import Cause, Result, Verdict
from fp8matrix.worker.build.cache import cache_dir
from fp8matrix.worker.child.messages import LONG_CASES, Item, Reply, Setup
from fp8matrix.worker.environ import clean_environment

START_TIMEOUT_S = 300
LONG_CASE_FACTOR = 10
STOP_TIMEOUT_S = 10
LOG_BYTES = 8192

_REPLY = TypeAdapter(Reply)


def _environment(arch: str, on_gpu: bool) -> dict[str, str]:
    """Compilers keep state for one architecture, so each has its own caches."""
    caches = {
        name: str(cache_dir() / arch / name.lower())
        for name in ("CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
    }
    return {
        **clean_environment(),
        **caches,
        **({} if on_gpu else {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}),
        "OPENBLAS_NUM_THREADS": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }


class Child:
    def __init__(self, setup: Setup, arch: str, preload: Sequence[str], timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._connection, theirs = Pipe()
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - `close` closes it.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fp8matrix.worker.child", str(theirs.fileno()), *preload],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            env=_environment(arch, setup.device is not None),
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
        self._log.seek(0)
        return self._log.read(LOG_BYTES).decode(errors="replace").strip()

    def _error(self, cell: Result, what: str) -> Result:
        self.usable = False
        return replace(cell, verdict=Verdict.ERROR, message=what, error=self._output() or None)

    def _death(self, cell: Result, status: int, where: str) -> Result:
        if status == -signal.SIGKILL:
            return self._error(cell, "The process was killed from outside, most likely for want of memory.")
        how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
        message = f"It took its process down with {how}{where}."
        return replace(
            cell, verdict=Verdict.CRASHED, causes=(Cause.FAULT,), message=message, error=self._output() or how
        )

    def check(self, item: Item) -> Result:
        cell, limit, started, where = item.cell, float(START_TIMEOUT_S), False, ""
        self._log.truncate(0)
        try:
            self._connection.send(item)
            while self._connection.poll(limit):
                reply = _REPLY.validate_json(self._connection.recv_bytes())
                if (
                    (result := reply.result)
                    and result.verdict is Verdict.CRASHED
                    and not result.message.endswith(".")
                ):
                    error = "\n".join(filter(None, (result.error, self._output())))
                    return replace(result, message=f"{result.message}{where}.", error=error)
                if result:
                    return result
                if reply.died is not None:
                    return (
                        self._death(cell, reply.died, where)
                        if started
                        else self._error(cell, "The checking process could not start.")
                    )
                started, limit = (
                    True,
                    self._timeout_s * (LONG_CASE_FACTOR if reply.calling in LONG_CASES else 1),
                )
                where = f" in case `{reply.calling}`" if reply.calling and item.careful else ""
        except (EOFError, OSError, ValidationError):
            return self._error(cell, "The checking process ended without an answer.")
        if not started:
            return self._error(cell, f"The checking process did not start within {START_TIMEOUT_S} s.")
        self.usable = False
        message = (
            f"It did not finish within {limit:g} s{where}, also when it ran alone. --timeout sets the limit."
        )
        return replace(cell, verdict=Verdict.CRASHED, causes=(Cause.TIMEOUT,), message=message)
