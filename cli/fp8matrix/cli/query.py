"""Commands that ask a service what it knows."""

import typer

app = typer.Typer()
