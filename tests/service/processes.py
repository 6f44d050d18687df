"""`fp8matrix` commands as real processes."""

import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

from tests.service.lab import eventually

# For slow tests of what is the same on both engines.
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Command:
    def __init__(self, log, arguments, environment):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "fp8matrix.cli", *map(str, arguments)],
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **environment},
            )

    @property
    def output(self):
        return self.log.read_text()

    def prints(self, pattern, patience_s=120):
        eventually(lambda: re.search(pattern, self.output) or self.process.poll() is not None, patience_s)
        found = re.search(pattern, self.output)
        assert found, self.output
        return found

    def url(self):
        return self.prints(r"serving at (http://127\.0\.0\.1:\d+)\s")[1]

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)
