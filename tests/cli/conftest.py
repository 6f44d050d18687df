import json
import os
import subprocess
import sys

import pytest

MANIFEST = """
name = "tiny"

[[function]]
ops = ["cast.e5m2.f32"]
call = "ops.py:widen"
arrays = "numpy"

[[function]]
ops = ["compare.eq.e5m2"]
call = "ops.py:equal"
arrays = "numpy"
"""

OPS = """
import numpy as np

def widen(x):
    return x.astype(np.float32)

def equal(x, y):
    return x.view(np.uint8) == y.view(np.uint8)
"""


class Project:
    """A folder with a kernel set in `set`, whose `compare.eq` compares bytes and so is wrong."""

    set = "my sét"

    def __init__(self, root):
        self.root = root
        (root / self.set).mkdir()
        (root / self.set / "fp8matrix.toml").write_text(MANIFEST)
        (root / self.set / "ops.py").write_text(OPS)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}

    def edit(self, file, old, new):
        path = self.root / self.set / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def mend(self):
        self.edit("ops.py", "x.view(np.uint8) == y.view(np.uint8)", "widen(x) == widen(y)")

    def call(self, *command, **env):
        return subprocess.run(command, cwd=self.root, env=self.env | env, capture_output=True, text=True)

    def fp8matrix(self, *arguments, **env):
        return self.call(sys.executable, "-m", "fp8matrix.cli", *arguments, **env)

    def run(self, *options, **env):
        return self.fp8matrix("run", self.set, *options, **env)

    def json(self, name):
        return json.loads((self.root / name).read_text())


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
