"""Commands that run the service and its workers."""

import typer

app = typer.Typer()
