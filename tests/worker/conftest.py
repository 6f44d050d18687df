"""A spawner's imports take longer than most runs here. It runs no code under test, so runs share them."""

import pytest

from fp8matrix.core.settings import data_dir
from fp8matrix.worker.draft import trials
from fp8matrix.worker.processes.spawner import Spawners
from fp8matrix.worker.run import runner
from fp8matrix.worker.system.environ import build_variables, clean_environment


def settings():
    """What a spawner takes from the process that starts it."""
    return clean_environment(), build_variables(), data_dir()


class SharedSpawners(Spawners):
    def __init__(self):
        super().__init__()
        self._settings = settings()

    def for_a_run(self):
        return self if settings() == self._settings else Spawners()

    def close(self):
        """They outlive the run."""

    def end(self):
        """The next run starts them again."""
        for spawner in self._started.values():
            spawner.end()


@pytest.fixture(scope="session")
def shared_spawners(data_dir):
    yield (shared := SharedSpawners())
    Spawners.close(shared)


@pytest.fixture(autouse=True)
def _share_spawners(request, shared_spawners, monkeypatch):
    if any(map(request.node.get_closest_marker, ("gpu", "own_spawners"))):
        shared_spawners.end()
    else:
        for module in (runner, trials):
            monkeypatch.setattr(module, "Spawners", shared_spawners.for_a_run)
