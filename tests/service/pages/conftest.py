from dataclasses import replace

import pytest

from fp8matrix.core.results.runs import Request
from fp8matrix.service.db.database import URL_VARIABLE
from fp8matrix.worker.machine import Machine
from fp8matrix.worker.run.runner import run_all
from tests.service.lab import report_on
from tests.service.pages import casts, chromium


@pytest.fixture
def database_url(request, tmp_path, monkeypatch):
    """SQLite, unless a test asks for `on_both`."""
    is_sqlite = getattr(request, "param", "sqlite") == "sqlite"
    url = (
        f"sqlite:///{tmp_path / 'test.db'}"
        if is_sqlite
        else request.getfixturevalue("postgres").new_database()
    )
    monkeypatch.setenv(URL_VARIABLE, url)
    monkeypatch.setenv("FP8MATRIX_REQUESTS_PER_S", "100000")
    monkeypatch.delenv("FP8MATRIX_SERVER", raising=False)
    return url


@pytest.fixture(scope="session")
def cast_results(tmp_path_factory):
    """What the suites really say of each function in `casts.py`."""
    requests = []
    for function in ("nearest", "ties_away", "truncating"):
        folder = tmp_path_factory.mktemp(function)
        (folder / "casts.py").write_bytes(casts.SOURCE.read_bytes())
        entry = f'[[function]]\nops = {casts.OPS}\ncall = "casts.py:{function}"\narrays = "numpy"\n'
        (folder / "fp8matrix.toml").write_text(f'name = "{function}"\n{entry}')
        requests.append(Request(str(folder)))
    return {report.target: report.results for report in run_all(requests, Machine())}


@pytest.fixture
def with_casts(lab, cast_results):
    """`kernels` rounds ties away on sm_75, and rightly on sm_86."""
    worker = lab.join()
    for arch, function in (("sm_75", "ties_away"), ("sm_86", "nearest")):
        lab.submit(archs=[arch], ops=casts.OPS)
        blank = report_on((job := worker.claim()).request, worker.offer)
        place = {"target": "kernels", "arch": arch, "evidence": blank.results[0].evidence}
        results = tuple(replace(result, **place) for result in cast_results[function])
        worker.report(job, replace(blank, results=results)).raise_for_status()
    return worker


@pytest.fixture(scope="module")
def browser():
    if not chromium.program(chromium.QUICKEST):
        pytest.skip("needs Chromium on PATH")
    with chromium.chromium(chromium.QUICKEST) as launched:
        yield launched


@pytest.fixture
def page(browser, lab):
    def on_console(message):
        # Chromium logs each refusal, and a test that provokes one says so.
        if message.type == "error" and not any(
            f"status of {status}" in message.text for status in tab.refusals
        ):
            problems.append(message.text)

    problems, own = [], (f"{lab.url}/", "data:", "file:")
    with browser.new_context(base_url=lab.url, viewport=chromium.DESKTOP) as context:
        tab = context.new_page()
        tab.refusals = []
        tab.on("console", on_console)
        tab.on("pageerror", problems.append)
        context.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        yield tab
    assert problems == []
