import gc
import os
import re
from pathlib import Path

import pytest

SKIPPED = "fp8matrix/skipped"
IN_PROCESS = ("tests/core/", "tests/suites/")
# These judge hundreds of NumPy models of whole kernels, or plan every op.
NOT_QUICK = re.compile(r"tests/suites/test_(scaled|fused|matmul|kv|attention|skip_reasons)")

# NumPy's threads spin while they wait, which takes the cores from the other tests.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Tests look for a cell or a finding in the whole report. test_screen.py has the default.
os.environ["FP8MATRIX_VERBOSE"] = "1"
# For each pytest that a test starts. This plugin takes a second to import, and no test uses it.
os.environ["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} -p no:schemathesis"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run only the quick tests of core and suites.")
    parser.addoption(
        "--skipped",
        action="store_true",
        help="Run only what the last run without this option skipped, except GPU tests. Now a skip fails.",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "own_spawners: each run starts its own, and no other is left running")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("--quick") and collection_path.is_file():
        name = collection_path.relative_to(config.rootpath).as_posix()
        return not name.startswith(IN_PROCESS) or bool(NOT_QUICK.match(name)) or None
    if config.getoption("--skipped") and collection_path.is_file():
        name = collection_path.relative_to(config.rootpath)
        files = {Path(node.partition("::")[0]) for node in config.cache.get(SKIPPED, [])}
        return files.isdisjoint((name, *name.parents)) or None
    return None


def pytest_collection_modifyitems(config, items):
    items.sort(
        key=lambda item: item.nodeid.startswith(IN_PROCESS)
    )  # Last, so that the processes end together.
    if config.getoption("--skipped"):
        skipped = set(config.cache.get(SKIPPED, []))
        # A whole file or folder can have been skipped, too.
        wanted = (item for item in items if any(node.nodeid in skipped for node in item.listchain()))
        items[:] = [item for item in wanted if not item.get_closest_marker("gpu")]


def pytest_collection_finish():
    """As the commands do. Python's default has a quarter of a service test's time go into rescanning."""
    gc.set_threshold(50_000)
    gc.freeze()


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
def data_dir(tmp_path_factory, request):
    """Tests never touch the user's database or caches. xdist's processes share one cache."""
    os.environ.pop("FP8MATRIX_DATABASE_URL", None)
    os.environ["FP8MATRIX_DATA_DIR"] = str(folder := tmp_path_factory.mktemp("data"))
    home = folder.parents[1] if hasattr(request.config, "workerinput") else folder.parent
    (home / "cache").mkdir(exist_ok=True)
    (folder / "cache").symlink_to(home / "cache")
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
