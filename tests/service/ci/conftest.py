import pytest

from tests.service.ci.forge import GitHub, GitLab
from tests.service.ci.project import Project


@pytest.fixture(autouse=True)
def _quick_and_local(monkeypatch, tmp_path):
    monkeypatch.setenv("FP8MATRIX_RETRY_S", "0.01")
    monkeypatch.setenv("FP8MATRIX_NIGHTLY_CRON", "off")
    monkeypatch.setenv("FP8MATRIX_DATA_DIR", str(tmp_path / "data"))
    for variable in (
        "FP8MATRIX_PUBLIC_URL",
        "FP8MATRIX_FORGE_TOKEN",
        "FP8MATRIX_SERVER",
        "FP8MATRIX_ALLOW_HTTP",
    ):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def forge(request, tmp_path):
    """GitHub, unless a test names another. No test may break its rules."""
    made = {"github": GitHub, "gitlab": GitLab}[getattr(request, "param", "github")](tmp_path / "forge")
    with made.server:
        yield made
    assert made.violations == []


@pytest.fixture
def project(forge, lab):
    return Project(lab, forge)
