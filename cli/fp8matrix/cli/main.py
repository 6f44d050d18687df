"""The entry point. Commands import their heavy parts when they run, so that `--help` stays quick."""

import sys

import typer

from fp8matrix.cli import service
from fp8matrix.core.errors import MachineError, UsageError

app = typer.Typer(
    help="FP8 conformance on real GPUs: which ops are reachable where, and whether their bits are right.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(service.app)


def main() -> None:
    try:
        app()
    except (UsageError, MachineError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, UsageError) else 3)
