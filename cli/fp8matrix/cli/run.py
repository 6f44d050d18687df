"""`fp8matrix run`: checks targets on this machine, with no service."""

import math
import traceback
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.core.results import Depth, Evidence
from fp8matrix.core.runs import DEFAULT_SEED, DEFAULT_TIMEOUT_S, Request

app = typer.Typer()


def split_commas(option: str, typed: Iterable[str] | None) -> tuple[str, ...]:
    """An option that is given but empty, as an unset variable leaves it, must not select everything."""
    parts = tuple(part.strip() for each in typed or () for part in each.split(",") if part.strip())
    if typed and not parts:
        raise UsageError(f"{option} is empty. Give it a value, or leave it out.")
    return parts


def _file(text: str, *names: str, metavar: str = "FILE") -> object:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Reports", readable=False)


@app.command()
def run(
    targets: Annotated[
        list[str],
        typer.Argument(metavar="TARGET|PATH", help="A bundled target, or a folder with a fp8matrix.toml."),
    ],
    arch: Annotated[
        list[str] | None,
        typer.Option(metavar="ARCHS", help="Such as sm_75,8.6,H100. Default: the target's own."),
    ] = None,
    suite: Annotated[list[str] | None, typer.Option(metavar="SUITES", help="Such as cast,copy.")] = None,
    op: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Such as 'cast.f32.*'. It can be repeated.")
    ] = None,
    depth: Annotated[
        Depth | None,
        typer.Option(
            case_sensitive=False, metavar="quick|full", help="Default: full on a GPU, quick on the host."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the sampled inputs.")] = DEFAULT_SEED,
    large: Annotated[bool, typer.Option(help="At full depth, run the cases past 2^31 elements.")] = True,
    min_evidence: Annotated[
        Evidence,
        typer.Option(
            case_sensitive=False,
            metavar="LEVEL",
            help="compiled, forwarded or native. An architecture that cannot have it exits 3.",
        ),
    ] = Evidence.COMPILED,
    device: Annotated[int | None, typer.Option(min=0, metavar="N", help="The GPU to use.")] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long an op may take before it counts as hung.")
    ] = DEFAULT_TIMEOUT_S,
    json: Annotated[Path | None, _file("Write every result and finding as JSON.", "--json")] = None,
    junit: Annotated[Path | None, _file("Write JUnit XML, with a test for each cell.", "--junit")] = None,
    markdown: Annotated[Path | None, _file("Write Markdown, for a job summary.", "--markdown")] = None,
    baseline: Annotated[
        Path | None, _file("Fail only on what this file does not accept.", "--baseline")
    ] = None,
    write_baseline: Annotated[
        Path | None, _file("Accept this run's results into this file.", "--write-baseline")
    ] = None,
    against: Annotated[
        Path | None, _file("Show what differs from the run that wrote this file with --json.", "--against")
    ] = None,
    reproducers: Annotated[
        Path | None,
        _file("Write a script for each failing cell of a framework.", "--reproducers", metavar="DIR"),
    ] = None,
) -> None:
    """Check targets on this machine, and print the matrix and each fault.

    Exit status: 0 no fault; 1 a fault in a target; 2 bad usage or input; 3 could not tell.
    """
    if not 0 < timeout < math.inf:
        raise UsageError(f"--timeout must be a number of seconds above 0, not {timeout:g}.")
    archs, suites = split_commas("--arch", arch), split_commas("--suite", suite)
    ops = split_commas("--op", op)
    requests = [
        Request(target, archs, ops, suites, depth, seed, min_evidence, large, timeout)
        for target in dict.fromkeys(targets)
    ]
    asked = {"--json": json, "--junit": junit, "--markdown": markdown, "--write-baseline": write_baseline}
    try:
        from fp8matrix.worker.machine import discover

        # The driver takes as long to start as the rest takes to import.
        machine = ThreadPoolExecutor(1).submit(discover, device)
        from fp8matrix.cli.report.execute import Paths, execute

        outputs = {option: path for option, path in asked.items() if path}
        status = execute(requests, Paths(outputs, baseline, against, reproducers), machine.result(), device)
    except (UsageError, MachineError):
        raise
    except Exception as error:  # Python would exit 1, which accuses the target.
        traceback.print_exc()
        raise MachineError("fp8matrix itself failed, which says nothing about the target.") from error
    raise typer.Exit(int(status))
