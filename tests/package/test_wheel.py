"""The built wheel, installed into new environments outside the checkout. pip needs its index for these."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest

from tests.worker.helpers import copy_of_drift, drift_expectations

ROOT = Path(__file__).parents[2]
PIP = (sys.executable, "-m", "pip")
GPU_PACKAGE = re.compile("cuda|cupy|nvidia|nvmath|torch|triton|jax", re.IGNORECASE)


class Installation:
    """An environment that has only the requirement, and a folder to work in."""

    def __init__(self, folder, requirement, like=None):
        """`like` has part of what the requirement needs, which is linked and not unpacked again."""
        self.folder, self.bin = folder, folder / "venv" / "bin"
        venv.create(self.bin.parent, symlinks=True)
        if like:
            theirs, ours = (each.parent / "lib" for each in (like.bin, self.bin))
            wanted = {"ignore": shutil.ignore_patterns("fp8matrix*"), "copy_function": os.link}
            shutil.copytree(theirs, ours, dirs_exist_ok=True, **wanted)
        self.pip("install", "--no-compile", requirement)
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith(("FP8MATRIX_", "PYTHON"))
        } | {"FP8MATRIX_DATA_DIR": str(folder / "data"), "CUDA_VISIBLE_DEVICES": ""}

    def pip(self, *arguments):
        command = [*PIP, "--python", self.bin / "python", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def call(self, program, *arguments, status=0):
        command = [self.bin / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def results(self, *arguments, status=0):
        self.call("fp8matrix", "run", *arguments, "--json", "report.json", status=status)
        return json.loads((self.folder / "report.json").read_text())["results"]

    @contextmanager
    def serving(self):
        command = [self.bin / "fp8matrix", "serve", "--port", "0"]
        with subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, text=True) as p:
            try:
                url = next((line.split()[-1] for line in p.stdout if "serving at" in line), None)
                assert url, "the service ended before it served"
                with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                    yield client
            finally:
                p.terminate()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    options = ("--quiet", "--no-deps", "--no-build-isolation", "--wheel-dir", folder)
    subprocess.run([*PIP, "wheel", *options, ROOT], check=True)
    (file,) = folder.iterdir()
    return file


def installed(tmp_path_factory, requirement, like=None):
    yield Installation(folder := tmp_path_factory.mktemp("installed"), requirement, like)
    shutil.rmtree(folder)  # pytest would keep three runs' worth of these, and they are large.


@pytest.fixture(scope="module")
def plain(tmp_path_factory, wheel):
    yield from installed(tmp_path_factory, wheel)


@pytest.fixture(scope="module")
def with_cuda(tmp_path_factory, wheel, plain):
    yield from installed(tmp_path_factory, f"{wheel}[cuda13]", like=plain)


def test_the_wheel_has_every_file_of_the_source_roots_and_the_licence(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    sources = {
        str(file.relative_to(package.parent))
        for package in ROOT.glob("*/fp8matrix")
        for file in package.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert {name for name in names if ".dist-info/" not in name} == sources
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)


def test_the_changelog_has_a_section_for_the_installed_version(plain):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert plain.call("fp8matrix", "--version") == f"fp8matrix {version}\n"
    assert f"\n## {version}" in (ROOT / "CHANGELOG.md").read_text()


def test_with_no_extra_it_brings_no_cuda_and_no_framework(plain):
    names = [package["name"] for package in json.loads(plain.pip("list", "--format", "json"))]
    assert "fastapi" in names
    assert [name for name in names if GPU_PACKAGE.search(name)] == []


def test_with_no_extra_it_checks_numpy(plain):
    results = plain.results("numpy", "--op", "*.e4m3fn", "--suite", "cast,copy,compare")
    assert {result["op"].split(".")[0] for result in results} == {"cast", "copy", "compare"}
    assert {(result["verdict"], result["evidence"]) for result in results} == {("pass", "native")}


def test_with_no_extra_it_imports_the_sample_and_serves_it(plain):
    pages = {
        "/": "torch-compile",
        "/?target=triton": "cast.f32.e4m3fn",
        "/cells/triton/sm_89/cast.f32.e4m3fn": "1,032,066",
        "/casts?src=f32&dst=e4m3fn&x=1.0625001": "0x39",
        "/ask?q=fp8e4nv+T4": "sm_75",
        "/runs": "triton",
        "/docs": "/openapi.json",
    }
    with plain.serving() as client:
        assert "fp8matrix import" in client.get("/").raise_for_status().text
        plain.call("fp8matrix", "import", shutil.copy(ROOT / "examples/h100.fp8m", plain.folder))
        assets = set()
        for path, expected in pages.items():
            page = client.get(path).raise_for_status().text
            assert expected in page, path
            assets |= {
                urljoin(path, url) for url in re.findall(r'<(?:link|script)[^>]* (?:href|src)="(.+?)"', page)
            }
        for sheet in [url for url in assets if url.startswith("/static/") and ".css" in url]:
            assets |= {
                urljoin(sheet, url) for url in re.findall(r'url\("?([\w/.-]+)"?\)', client.get(sheet).text)
            }
        assert {Path(url.split("?")[0]).suffix for url in assets} >= {".css", ".js", ".svg", ".woff2"}
        assert [url for url in assets if not url.startswith("/") or client.get(url).status_code != 200] == []


def test_with_the_cuda_extra_its_own_compiler_finds_the_faults_of_drift(with_cuda):
    where = "from fp8matrix.worker.build.toolchain import find_toolchain; print(find_toolchain().nvcc)"
    assert with_cuda.call("python", "-c", where).startswith(str(with_cuda.folder))
    results = with_cuda.results(copy_of_drift(with_cuda.folder), status=1)
    found = {(each["op"], each["arch"]): (each["verdict"], ",".join(each["causes"])) for each in results}
    assert found == drift_expectations("without_gpu")


def test_with_the_cuda_extra_the_bundled_kernels_build(with_cuda):
    results = with_cuda.results("builtin", "--arch", "sm_89", "--op", "copy.contiguous.e4m3fn")
    assert [(result["verdict"], result["evidence"]) for result in results] == [("reachable", "compiled")]
