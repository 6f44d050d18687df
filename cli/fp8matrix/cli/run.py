"""`fp8matrix run`: checks targets on this machine, with no service."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from fp8matrix.cli import options
from fp8matrix.cli.options import split_commas
from fp8matrix.core.results.result import Evidence
from fp8matrix.core.results.runs import DEFAULT_SEED, DEFAULT_TIMEOUT_S, Request

app = typer.Typer()


@app.command()
def run(
    targets: Annotated[list[str], typer.Argument(metavar="TARGET|PATH", help=options.TARGET_HELP)],
    arch: options.Archs = None,
    suite: options.Suites = None,
    op: options.Ops = None,
    depth: options.Depth = None,
    seed: options.Seed = DEFAULT_SEED,
    large: options.Large = True,
    min_evidence: options.MinEvidence = Evidence.COMPILED,
    device: Annotated[int | None, typer.Option(min=0, metavar="N", help="The GPU to use.")] = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT_S,
    json: options.Json = None,
    junit: options.Junit = None,
    markdown: options.Markdown = None,
    baseline: options.Baseline = None,
    write_baseline: options.WriteBaseline = None,
    against: options.Against = None,
    reproducers: options.Reproducers = None,
) -> None:
    """Check targets on this machine, and print the matrix and each fault.

    Exit status: 0 no fault; 1 a fault in a target; 2 bad usage or input; 3 could not tell.
    """
    archs, suites = split_commas("--arch", arch), split_commas("--suite", suite)
    ops = split_commas("--op", op)
    requests = [
        Request(target, archs, ops, suites, depth, seed, min_evidence, large, timeout)
        for target in dict.fromkeys(map(options.as_meant, targets))
    ]
    with options.own_failures_as_unknown():
        from fp8matrix.worker.machine import discover

        # The driver takes as long to start as the rest takes to import.
        discovery = ThreadPoolExecutor(1).submit(discover, device)
        from fp8matrix.cli.report.execute import Paths, execute, measure

        machine = discovery.result()
        paths = Paths(json, junit, markdown, baseline, write_baseline, against, reproducers)
        status = execute(requests, paths, lambda accepted: measure(requests, accepted, machine, device))
    raise typer.Exit(int(status))
