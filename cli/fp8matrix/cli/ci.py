"""Commands for projects and their commits."""

import typer

from fp8matrix.cli import diff, projects

app = typer.Typer()
app.add_typer(projects.app, name="project")
app.add_typer(diff.app)
