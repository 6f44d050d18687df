"""The job's own process, from its fork to its answer."""

import os
import resource
import signal
import site
import socket
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from fp8matrix.core.errors import MachineError, UsageError, unknown
from fp8matrix.worker.sandbox.abilities import abilities
from fp8matrix.worker.sandbox.confine import confine
from fp8matrix.worker.sandbox.limits import disk_use
from fp8matrix.worker.sandbox.order import ANSWER, Order, Place, Response
from fp8matrix.worker.system import read_only
from fp8matrix.worker.system.linux import die_with_parent

SCANNED_BYTES_PER_S = 8 << 20  # At the least. Loading also reads every header.
SLOW_MANIFEST = (
    "takes too long to evaluate. Simplify its patterns: a repeat inside a repeat, or many `{a,b}` groups, "
    "can take for ever."
)


@contextmanager
def _patience(seconds: float) -> Iterator[None]:
    """Bounds the processor time of loading a manifest.

    The first timer raises an error that names the place in it. The second kills code that never heeds that.
    """

    def give_up(*_: object) -> None:
        raise UsageError(f"it {SLOW_MANIFEST}")

    signal.signal(signal.SIGVTALRM, give_up)
    timers = {signal.ITIMER_VIRTUAL: seconds, signal.ITIMER_PROF: 2 * seconds + 1}
    for timer, after in timers.items():
        signal.setitimer(timer, after)
    try:
        yield
    finally:
        for timer in timers:
            signal.setitimer(timer, 0)


def _move_in(data: Path, place: Place) -> None:
    """Gives a bundle a home and caches of its own."""
    os.environ |= {
        "PYTHONUSERBASE": site.getuserbase(),
        "HOME": str(place.scratch),
        "USER": "fp8matrix",  # PyTorch would otherwise look for it in /etc/passwd.
        "FP8MATRIX_DATA_DIR": str(data),
    }
    os.chdir(place.scratch)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # When memory runs out, the job goes before the worker.
        Path("/proc/self/oom_score_adj").write_text("1000")


def _work(order: Order, place: Place) -> Response:
    # Imported after the fork, so that the warden stays small and has no threads when it forks.
    from fp8matrix.worker.bindings.kernels import LauncherBinding
    from fp8matrix.worker.machine import discover
    from fp8matrix.worker.run.runner import run_all
    from fp8matrix.worker.targets.load import bundled, load_target

    if order.request is None:
        return Response(abilities=tuple(abilities(place, discover())))
    if order.data is None and order.request.target not in bundled():
        raise unknown("bundled target", order.request.target, bundled())
    if order.limits:
        with _patience(order.limits.load_s + disk_use(place.bundle) / SCANNED_BYTES_PER_S):
            kernels = load_target(order.request.target).kernels.values()
        # Only a job with no Python has a cache that outlives it.
        if (
            order.confined
            and order.data != place.scratch
            and any(isinstance(k, LauncherBinding) for k in kernels)
        ):
            os.environ[read_only.VARIABLE] = "1"
    try:
        machine = discover(order.device)
    except UsageError as error:  # The worker chose the GPU, so the bundle must not be rejected for it.
        raise MachineError(f"A GPU has gone: {error}") from None
    return Response(run_all([order.request], machine, may_be_empty=True)[0])


def _answer(order: Order, place: Place, to_broker: socket.socket) -> Response:
    try:
        with to_broker:
            if order.data:
                _move_in(order.data, place)
            if order.limits:
                order.limits.cap_tasks()
            if order.confined:
                try:
                    confine(order, place, to_broker)
                except OSError as error:
                    raise MachineError(f"The kernel refused Landlock or seccomp: {error}.") from None
        return _work(order, place)
    except UsageError as error:
        return Response(usage_error=str(error))
    except MachineError as error:
        return Response(machine_error=str(error))


def run_job(order: Order, place: Place, to_broker: socket.socket) -> NoReturn:
    status = 1
    try:
        os.setsid()
        die_with_parent()
        os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
        with place.answer.open("wb") as file:
            file.write(ANSWER.dump_json(_answer(order, place, to_broker)))
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)
