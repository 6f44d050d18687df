"""Commands that move and trim stored results."""

import typer

app = typer.Typer()
