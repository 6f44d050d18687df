"""`fp8matrix diff`: what changed between two versions that a service has results for."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from fp8matrix.cli import options, remote

if TYPE_CHECKING:
    from fp8matrix.service.common.check_schemas import Diff

app = typer.Typer()

_EXIT_STATUS = {"success": 0, "failure": 1, "error": 3}


@app.command()
def diff(
    target: Annotated[str, typer.Argument(help="A project, or an installed target.")],
    base: Annotated[str, typer.Argument(help="A version, a commit or a tag.")],
    head: Annotated[str, typer.Argument(help="Default: the version that the matrix shows.")] = "",
    server: remote.Server = remote.DEFAULT_SERVER,
    token_file: remote.TokenFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's answer.")] = False,
) -> None:
    """Show what changed between two versions of a target.

    Exit status: 0 nothing got worse; 1 something did; 2 bad usage or input; 3 could not tell.
    """
    with options.own_failures_as_unknown():
        from fp8matrix.core.fleet.client import Client
        from fp8matrix.core.text.safe import printable
        from fp8matrix.service.common.check_schemas import Diff

        with Client(server, remote.read_token(token_file)) as client:
            found = client.ask(Diff, "GET", "/diff", params={"target": target, "base": base, "head": head})
        typer.echo(found.model_dump_json(indent=2) if as_json else printable("\n".join(_lines(found))))
    raise typer.Exit(_EXIT_STATUS[found.outcome])


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", title, *(f"  {line}" for line in lines)] if lines else []


def _lines(found: "Diff") -> Iterator[str]:
    from fp8matrix.service.ci.wording import alike

    base, head = found.labels or (found.base, found.head)
    yield f"{found.target}: {base} to {head}"
    causes = [
        line for each in found.findings for line in (each.title, *(f"  {text}" for text in each.details))
    ]
    yield from _section("Causes", causes)
    for title, fails in (("Changes that fail", True), ("Other changes", False)):
        yield from _section(title, [f"{kind}: {text}" for kind, text in alike(found, fails)])
    yield from _section("What could not be told", found.doubts)
    yield from _section("Changes to the manifest", found.manifest_diff.splitlines())
    yield f"\n{found.summary}"
