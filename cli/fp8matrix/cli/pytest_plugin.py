"""`pytest --fp8matrix PATH` makes each cell a test. pytest always loads this, so it imports nothing else."""

from collections.abc import Generator

import pytest

_OPTIONS = {
    "arch": ("ARCHS", "architectures, such as sm_75,sm_89"),
    "suite": ("SUITES", "suites, such as cast,copy"),
    "op": ("PATTERN", "ops, such as 'cast.f32.*'"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("fp8matrix", "FP8 conformance")
    group.addoption(
        "--fp8matrix", action="append", metavar="TARGET|PATH", help="add a test for each cell of this target"
    )
    for name, (metavar, text) in _OPTIONS.items():
        group.addoption(f"--fp8matrix-{name}", action="append", metavar=metavar, help=f"only these {text}")
    group.addoption("--fp8matrix-depth", choices=("quick", "full"), help="as for `fp8matrix run`")
    group.addoption(
        "--fp8matrix-min-evidence",
        choices=("compiled", "forwarded", "native"),
        default="compiled",
        help="fail an architecture that cannot have this much",
    )
    group.addoption("--fp8matrix-baseline", metavar="FILE", help="expect the faults that this file accepts")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if isinstance(collector, pytest.Session) and collector.config.getoption("fp8matrix"):
        from fp8matrix.cli.report.pytest_items import Matrix

        report.result.append(Matrix.from_parent(collector, name="fp8matrix", nodeid="fp8matrix"))
    return report
