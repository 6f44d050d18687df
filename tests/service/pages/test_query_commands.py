import json

import pytest
from typer.testing import CliRunner

from fp8matrix.cli.main import app
from tests.service.lab import WRONG
from tests.service.pages.history import Project


def invoke(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), **options)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("matrix", "- 2 cast ops gave wrong bits: rounding"),
        ("matrix kernels --arch T4 --only faults", "WRONG"),
        ("matrix --format csv --arch A10", "cast.f16.e5m2,sm_86,pass,native"),
        ("matrix --format markdown", "**wrong** (forwarded)"),
        ("matrix --format badge", "faults: 2 forwarded"),
        ("matrix --format json", '"verdict":"wrong"'),
        ("explain e5m2", "Yes. On sm_86, `cast.f32.e5m2` gives the right bits (native)."),
        ("explain f16 to e5m2 T4", "x = 1.125 (0x3C80) gave 1.25 (0x3D); right is 1.0 (0x3C)"),
        ("explain what does 1.125 become from f16 to e5m2", "kernels on sm_75  1.25 (0x3D), WRONG"),
        ("explain f16 to e5m2 --value 1.125", "kernels on sm_75  1.25 (0x3D), WRONG (forwarded)"),
    ],
)
def test_the_database_and_a_service_answer_alike(lab, with_casts, command, expected):
    local, remote = (
        invoke(*command.split(), *where, catch_exceptions=False) for where in ((), ("--server", lab.url))
    )
    assert expected in local.stdout and local.stdout == remote.stdout


def test_an_empty_database_and_a_bad_question_say_what_to_do(lab):
    assert "fp8matrix import FILE" in str(invoke("matrix").exception)
    lab.join()
    assert "Did you mean `gather`" in str(invoke("explain", "gahter").exception)
    assert "fp8matrix explain 'cast.*.bf16' e5m2 sm_75" in str(invoke("explain", "bf16 e5m2 T4").exception)
    assert json.loads(invoke("explain", "e5m2", "--json").stdout)["answers"] == []


def test_a_site_loses_the_pages_of_a_project_that_became_private(lab, with_casts, tmp_path):
    (project := Project(lab, tmp_path / "set")).publish(with_casts, **WRONG)
    for is_public in (True, False):
        project.make(is_public)
        assert invoke("matrix", "--site", tmp_path / "site").exit_code == 0
        assert any("mine" in page.name for page in (tmp_path / "site").iterdir()) is is_public
    (tmp_path / "index.html").write_text("my own")
    assert "another site" in str(invoke("matrix", "--site", tmp_path).exception)
