"""Serves a service with every GPU of this machine, each as a worker of its own."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fp8matrix.core.bundle.record import Bundle
from fp8matrix.core.errors import MachineError
from fp8matrix.core.results.runs import Report, Request
from fp8matrix.worker.fleet.agent import Agent
from fp8matrix.worker.fleet.connection import Connection
from fp8matrix.worker.fleet.offer import describe, stacks_offered, with_releases
from fp8matrix.worker.fleet.outbox import Outbox
from fp8matrix.worker.fleet.releases import OfferedReleases
from fp8matrix.worker.fleet.self_check import Trouble, self_check
from fp8matrix.worker.machine import Machine
from fp8matrix.worker.sandbox.isolated import run_isolated
from fp8matrix.worker.sandbox.probe import confinement_problem

_PAUSE_S = 0.25

Pause = Callable[[float], None]  # It raises when the worker is to stop.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Terms:
    """What the operator allows."""

    allow_python: bool = False
    disposable: bool = False
    hidden: tuple[Path, ...] = ()  # What no bundle may read, such as the token's file.


def each_gpu(machine: Machine) -> list[Machine]:
    return [replace(machine, gpus=(gpu,)) for gpu in machine.gpus] or [machine]


def agents(connection: Connection, releases: OfferedReleases, name: str | None, terms: Terms) -> list[Agent]:
    """One for each of the machines of `releases`."""
    with ThreadPoolExecutor(1) as thread:
        probe = thread.submit(confinement_problem)
        name = name or socket.gethostname()
        offers = [
            describe(own, f"{name[:190]}/{own.gpus[0].index}" if releases.machines[1:] else name)
            for own in releases.machines
        ]
    if problem := probe.result():
        consequence = (
            "Bundles run unconfined." if terms.disposable else "It takes no bundles without --disposable."
        )
        log.warning("This machine cannot confine a job: %s %s", problem, consequence)

    def agent(place: int, own: Machine) -> Agent:
        device, has_passed = own.gpus[0].index if own.gpus else None, False

        def run(
            request: Request, stop: threading.Event, bundle: Bundle | None = None, version: str | None = None
        ) -> Report:
            inside = None if bundle else releases.environment_of(request.target, version)
            return run_isolated(
                request, device, stop, bundle, problem is None, hidden=terms.hidden, environment=inside
            )

        def check(stop: threading.Event, done: Report | None) -> Trouble | None:
            nonlocal has_passed
            trouble = self_check(own, lambda request: run(request, stop), done, has_passed=has_passed)
            has_passed = trouble is None
            return trouble

        offer = offers[place]
        offer.stacks = stacks_offered(own, terms.allow_python) if not problem or terms.disposable else {}
        return Agent(connection, lambda: with_releases(offer, releases.on(place)), run, check)

    return [agent(place, own) for place, own in enumerate(releases.machines)]


def serve(
    connection: Connection,
    crew: Sequence[Agent],
    drain: bool = False,
    pause: Pause = time.sleep,
    check_first: bool = True,
) -> None:
    """Until refused or `pause` raises, or with `drain` until no work is left. Jobs in hand are given back."""
    try:
        _together([connection.greet], pause)
        _together([Outbox(connection).resend], pause)
        # All join before any claims, or a newer GPU would take the jobs that an older one can run natively.
        _together([partial(agent.begin, check_first) for agent in crew], pause)
        _together([partial(agent.work, drain) for agent in crew], pause)
    finally:
        connection.stopping.set()
        for agent in crew:
            agent.leave()
    if all(agent.trouble for agent in crew):
        raise MachineError(
            "this worker failed its own check, and took no more jobs. The lines above say how."
        )


def _together(tasks: Sequence[Callable[[], None]], pause: Pause) -> None:
    """Runs tasks side by side until one fails. A pool would hold up an exit for the length of a long poll."""

    def settle(future: Future[None], task: Callable[[], None]) -> None:
        try:
            task()
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    pending = {Future[None]() for _ in tasks}
    for pair in zip(pending, tasks, strict=True):
        threading.Thread(target=settle, args=pair, daemon=True).start()
    while pending:
        done, pending = wait(pending, _PAUSE_S, FIRST_EXCEPTION)
        pause(0)
        for future in done:
            future.result()
