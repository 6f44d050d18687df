"""The process between the worker and a job. It is not confined: it watches the job, and ends all of it."""

import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue

from fp8matrix.worker.sandbox import family
from fp8matrix.worker.sandbox.broker import Broker
from fp8matrix.worker.sandbox.inside import SLOW_MANIFEST, run_job
from fp8matrix.worker.sandbox.limits import Limits
from fp8matrix.worker.sandbox.order import ANSWER, ORDER, Order, Place, Response
from fp8matrix.worker.system.linux import adopt_orphans

POLL_S = 0.1


def _death(status: int) -> Response | None:
    if status == -signal.SIGPROF:
        return Response(usage_error=f"the manifest {SLOW_MANIFEST}")
    if status == -signal.SIGKILL:
        return Response(machine_error="The job's process was killed, most likely for want of memory.")
    how = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
    return Response(machine_error=f"The job's process ended with {how}.") if status else None


class Warden:
    def __init__(self, order: Order, place: Place) -> None:
        self._order, self._place = order, place
        self._endings: SimpleQueue[Response | None] = SimpleQueue()  # None: the job's own answer stands.

    def _end(self, why: str) -> None:
        self._endings.put(Response(machine_error=f"The job was ended. {why}"))

    def _start(self, watch: Callable[..., None], *arguments: object) -> threading.Thread:
        def guarded() -> None:
            try:
                watch(*arguments)
            except Exception:  # A job that is not watched must not go on.
                traceback.print_exc()
                self._end("Its warden failed.")

        (thread := threading.Thread(target=guarded, daemon=True)).start()
        return thread

    def _reap(self, job: int) -> None:
        while True:
            try:
                pid, status = os.wait()
            except ChildProcessError:
                return
            if pid == job:
                self._endings.put(_death(os.waitstatus_to_exitcode(status)))

    def _follow_worker(self) -> None:
        os.read(sys.stdin.fileno(), 1)
        self._end("Its worker has gone.")

    def _too_much_output(self, limits: Limits) -> str | None:
        if max(file.stat().st_size for file in (self._place.log, self._place.answer)) > limits.output_bytes:
            return f"It passed the limit of {limits.output_bytes:,} bytes of output."
        return None

    def _measure(self, passed: Callable[[], str | None]) -> None:
        """Ends the job once a limit is passed. Each has a thread, so that a slow measure delays no other."""
        while True:
            started = time.thread_time()
            if why := passed():
                return self._end(why)
            time.sleep(max(POLL_S, 10 * (time.thread_time() - started)))

    def _enforce(self, limits: Limits) -> None:
        folders = set(filter(None, (self._place.scratch, self._order.data)))
        self._start(self._measure, lambda: limits.passed_by_processes(family.members()))
        self._start(self._measure, lambda: limits.passed_on_disk(family.members(), folders))
        self._start(self._measure, lambda: self._too_much_output(limits))
        self._start(self._keep_time, limits)

    def _keep_time(self, limits: Limits) -> None:
        time.sleep(limits.time_s)
        self._end(f"It passed the limit of {limits.time_s:g} s. Ask for fewer ops, or for quick depth.")

    def run(self) -> None:
        adopt_orphans()
        ours, theirs = socket.socketpair()
        if not (job := os.fork()):
            ours.close()
            run_job(self._order, self._place, theirs)
        theirs.close()
        limits, broker, reaper = self._order.limits, None, self._start(self._reap, job)
        self._start(self._follow_worker)
        for descriptor in socket.recv_fds(ours, 1, 1)[1]:
            self._start((broker := Broker(descriptor)).serve)
        if limits:
            self._enforce(limits)

        ending = self._endings.get()
        if broker:
            broker.closed.set()
        while reaper.is_alive():
            family.kill()
            reaper.join(0.01)
        if not ending and limits and (why := self._too_much_output(limits)):
            ending = Response(machine_error=f"The job's report was dropped. {why}")
        if ending:
            self._place.answer.write_bytes(ANSWER.dump_json(ending))


def main() -> None:
    place = Place(Path.cwd())
    Warden(ORDER.validate_json(place.order.read_bytes()), place).run()
    os._exit(0)  # Its threads never end.


if __name__ == "__main__":
    main()
