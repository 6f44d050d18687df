"""How a command that runs until it is told to stop reports progress, and stops."""

import gc
import os
import signal
import sys
import threading
import time
from typing import NoReturn

from fp8matrix.cli import logs

_PAUSE_S = 0.25


def begin() -> None:
    """Prints progress, and turns a request to stop into `SystemExit`, which unwinds the main thread."""
    logs.begin()
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As `nohup` leaves it.
        signal.signal(signal.SIGHUP, _stop)


def settle() -> None:
    """For a service that has started: what it has loaded stays, and need not be scanned for garbage."""
    gc.freeze()


def pause() -> None:
    """A short wait, since a signal that lands on another thread does not wake the main one."""
    time.sleep(_PAUSE_S)


def end_with_input() -> None:
    """Stops this process when its standard input closes, as it does even if the parent is killed."""

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1024):
            pass
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    threading.Thread(target=watch, name="supervisor", daemon=True).start()


def _stop(_number: int, _frame: object) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # A second one would cut the clean-up short.
    sys.exit(0)
