"""Commands for projects and their commits."""

import typer

app = typer.Typer()
