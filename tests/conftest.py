import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def data_dir(tmp_path_factory):
    """Tests never touch the user's database or caches."""
    os.environ.pop("FP8MATRIX_DATABASE_URL", None)
    os.environ["FP8MATRIX_DATA_DIR"] = str(folder := tmp_path_factory.mktemp("data"))
    return folder


@pytest.fixture(scope="session")
def machine():
    from fp8matrix.worker.machine import discover

    return discover()


@pytest.fixture(autouse=True)
def _needs_gpu(request):
    if request.node.get_closest_marker("gpu") and not request.getfixturevalue("machine").gpus:
        pytest.skip("needs an NVIDIA GPU, and this machine has none")
