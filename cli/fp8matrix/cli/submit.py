"""`fp8matrix submit`: checks a target on a service's fleet."""

from pathlib import Path
from typing import Annotated

import typer

from fp8matrix.cli import options, remote
from fp8matrix.cli.options import split_commas
from fp8matrix.core.errors import UsageError
from fp8matrix.core.results.result import Evidence
from fp8matrix.core.results.runs import DEFAULT_DEADLINE_S, DEFAULT_SEED, DEFAULT_TIMEOUT_S, Request

app = typer.Typer()


def _text(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, help=text)


@app.command()
def submit(
    target: Annotated[str, typer.Argument(metavar="TARGET|PATH", help=options.TARGET_HELP)],
    server: remote.Server = remote.DEFAULT_SERVER,
    token_file: remote.TokenFile = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the run, and report as `run` does.")] = False,
    project: Annotated[str | None, _text("NAME", "Default: the manifest's name.")] = None,
    publish: Annotated[bool, typer.Option("--publish", help="Make the matrix show this version.")] = False,
    commit: Annotated[str | None, _text("SHA", "The commit that this is.")] = None,
    tag: Annotated[str | None, _text("NAME", "Name this version, and keep it.")] = None,
    root: Annotated[
        Path | None, _text("DIR", "Upload no file outside it. Default: the git work tree, or else PATH.")
    ] = None,
    reuse: Annotated[bool, typer.Option(help="Take the results of the same code and toolchain.")] = True,
    deadline: Annotated[int, _text("SECONDS", "Jobs unfinished by then end as errors.")] = DEFAULT_DEADLINE_S,
    key: Annotated[str | None, _text("TEXT", "An idempotency key: repeating it gives the same run.")] = None,
    arch: options.Archs = None,
    suite: options.Suites = None,
    op: options.Ops = None,
    depth: options.Depth = None,
    seed: options.Seed = DEFAULT_SEED,
    large: options.Large = True,
    min_evidence: options.MinEvidence = Evidence.COMPILED,
    cuda: options.Cuda = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT_S,
    json: options.Json = None,
    junit: options.Junit = None,
    markdown: options.Markdown = None,
    baseline: options.Baseline = None,
    write_baseline: options.WriteBaseline = None,
    against: options.Against = None,
    reproducers: options.Reproducers = None,
    verbose: options.Verbose = None,
) -> None:
    """Upload a kernel set, or the list of a wheel's kernels, and queue a run of it on a service's workers.

    Exit status with --wait: 0 no fault; 1 a fault in the target; 2 bad usage or input; 3 could not tell.
    """
    files = json, junit, markdown, baseline, write_baseline, against, reproducers
    if any(files) and not wait:
        raise UsageError("reports and baselines need the results. Add --wait.")
    chosen = split_commas("--arch", arch), split_commas("--op", op), split_commas("--suite", suite)
    request = Request(options.as_meant(target), *chosen, depth, seed, min_evidence, large, timeout, cuda)
    token = remote.needed_token(token_file, "submit")
    with options.own_failures_as_unknown():
        from fp8matrix.cli.report.execute import Paths, execute
        from fp8matrix.cli.submission import Submission, Terms
        from fp8matrix.core.fleet.client import Client

        with Client(server, token) as client:
            terms = Terms(publish, commit, tag, reuse, deadline)
            submission = Submission(client, request, project, root, key, terms)
            if not wait:
                typer.echo(submission.link(submission.start()))
                return
            status = execute([request], Paths(*files, verbose), submission.measure)
    raise typer.Exit(int(status))
