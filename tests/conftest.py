import os

import pytest

SKIPPED = "fp8matrix/skipped"


def pytest_addoption(parser):
    parser.addoption(
        "--skipped",
        action="store_true",
        help="Run only what the last run without this option skipped, except GPU tests. Now a skip fails.",
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("--skipped"):
        skipped = set(config.cache.get(SKIPPED, []))
        # A whole file or folder can have been skipped, too.
        wanted = (item for item in items if any(node.nodeid in skipped for node in item.listchain()))
        items[:] = [item for item in wanted if not item.get_closest_marker("gpu")]


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "workerinput") or not hasattr(config, "cache"):  # One of xdist's, or no cache.
        return
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    skipped = [report.nodeid for report in reporter.stats.get("skipped", [])]
    if not config.getoption("--skipped"):
        config.cache.set(SKIPPED, skipped)
    elif skipped:
        reporter.write_line("\nWith --skipped, a skip fails. Install what it needs, or mark the test `gpu`.")
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def data_dir(tmp_path_factory):
    """Tests never touch the user's database or caches."""
    os.environ.pop("FP8MATRIX_DATABASE_URL", None)
    os.environ["FP8MATRIX_DATA_DIR"] = str(folder := tmp_path_factory.mktemp("data"))
    return folder


@pytest.fixture(scope="session", autouse=True)
def _no_catching_up():
    """A service asks no forge unbidden, since the stored databases name one that is gone."""
    os.environ["FP8MATRIX_CATCH_UP_S"] = "off"


@pytest.fixture(scope="session")
def machine():
    from fp8matrix.worker.machine import discover

    return discover()


@pytest.fixture(autouse=True)
def _needs_gpu(request):
    if request.node.get_closest_marker("gpu") and not request.getfixturevalue("machine").gpus:
        pytest.skip("needs an NVIDIA GPU, and this machine has none")
