import json
import os
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "target-plugin"


def test_an_installed_package_adds_a_target(tmp_path):
    site, report = tmp_path / "site", tmp_path / "report.json"
    install = ("install", "--quiet", "--no-deps", "--no-build-isolation", "--target", site, EXAMPLE)
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    command = [sys.executable, "-m", "fp8matrix.cli", "run", "tiny-fp8", "--json", report]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "tiny-fp8 1.0" in done.stdout
    results = json.loads(report.read_text())["results"]
    assert {result["op"]: (result["verdict"], result["causes"]) for result in results} == {
        "cast.e5m2.f16": ("pass", []),
        "cast.f16.e5m2": ("wrong", ["rounding", "nan"]),
    }
