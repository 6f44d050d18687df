"""`fp8matrix project`. These commands work on the database, so they need no token themselves."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fp8matrix.cli import remote
from fp8matrix.cli.options import split_commas
from fp8matrix.core.errors import UsageError, unknown
from fp8matrix.core.text.safe import clipped, one_line

if TYPE_CHECKING:
    from fp8matrix.service.ci.repository.repositories import Repository
    from fp8matrix.service.db.database import Database

FORGE_TOKEN_VARIABLE = "FP8MATRIX_FORGE_TOKEN"

Name = Annotated[str, typer.Argument(help="The project's name.")]
Only = Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: all.")]
Forge = Annotated[
    str | None, typer.Option(metavar="NAME", help="github or gitlab. Default: as the host is named.")
]
ApiUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The forge's API. Default: on the same host.")
]
ForgePath = Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="Default: as in the address.")]
Manifest = Annotated[
    str | None, typer.Option(metavar="PATH", help="In the repository. Default: fp8matrix.toml.")
]
Public = Annotated[
    bool | None, typer.Option("--public/--private", help="Who may see it. A new one is private.")
]
ForgeTokenFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help=f"Holds the forge's token. `add` also reads ${FORGE_TOKEN_VARIABLE}.",
    ),
]
Limit = Annotated[int, typer.Option(min=1, max=10_000, metavar="N")]
Before = Annotated[
    int | None, typer.Option(min=1, max=2**31 - 1, metavar="ID", help="List only earlier ones.")
]
Id = Annotated[int, typer.Argument(min=1, max=2**31 - 1)]

app = typer.Typer(help="Register repositories, and look after their checks.", no_args_is_help=True)
hook = typer.Typer(help="Set the addresses that are told of runs and regressions.", no_args_is_help=True)
app.add_typer(hook, name="hook")


def _database() -> AbstractContextManager["Database"]:
    from fp8matrix.service.db.database import open_database

    return open_database()


def _table(rows: Iterable[Sequence[object]], if_none: str) -> None:
    cells = [[clipped(one_line(str(cell))) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    if not cells:
        typer.echo(if_none, err=True)


def _forge_token(file: Path | None) -> str | None:
    token = remote.read_token(file, FORGE_TOKEN_VARIABLE)
    if token and not (token.isascii() and token.isprintable() and " " not in token):
        raise UsageError("the forge's token must be one word of printable ASCII.")
    return token


def _set_privacy(database: "Database", name: str, is_public: bool | None) -> None:
    from fp8matrix.service.common.access import OPERATOR
    from fp8matrix.service.common.schemas import ProjectSettings
    from fp8matrix.service.projects import targets

    if is_public is not None:
        targets.configure(database, OPERATOR, name, ProjectSettings(is_public=is_public))


def _print_set_up(repository: "Repository", address: str) -> None:
    from fp8matrix.core.fleet.protocol import API_PREFIX
    from fp8matrix.service.ci.forges import FORGES

    typer.echo(f"Paste these into {FORGES[repository.forge].SET_UP}.\n")
    typer.echo(f"URL:     {address}{API_PREFIX}/webhooks/{repository.forge}/{repository.project}")
    typer.echo(f"Secret:  {repository.secret}")


def _address() -> str:
    from fp8matrix.service.ci import settings

    if not os.environ.get(settings.PUBLIC_URL):
        typer.echo(
            f"Set {settings.PUBLIC_URL} to the address at which the forge reaches the service.", err=True
        )
    return settings.public_url(os.environ.get(remote.SERVER_VARIABLE) or remote.DEFAULT_SERVER)


@app.command()
def add(
    name: Name,
    url: Annotated[str, typer.Argument(help="The repository, as git clones it.")],
    forge: Forge = None,
    forge_token_file: ForgeTokenFile = None,
    manifest: Manifest = None,
    api_url: ApiUrl = None,
    path: ForgePath = None,
    public: Public = None,
) -> None:
    """Register a repository, and print the address and the secret for its webhook."""
    from fp8matrix.core.manifest.model import FILE_NAME
    from fp8matrix.service.ci.repository import addresses, repositories

    place = addresses.place(url, forge, api_url, path, manifest or FILE_NAME)
    token, address = _forge_token(forge_token_file), _address()
    with _database() as database:
        repository = repositories.add(database, name, place, token)
        _set_privacy(database, repository.project, public)
    _print_set_up(repository, address)
    if not token:
        typer.echo(
            f"\nStatuses need a token: `fp8matrix project set {name} --forge-token-file FILE`.",
            err=True,
        )


@app.command("set")
def change(
    name: Name,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The repository's new address.")
    ] = None,
    forge: Forge = None,
    forge_token_file: ForgeTokenFile = None,
    manifest: Manifest = None,
    api_url: ApiUrl = None,
    path: ForgePath = None,
    public: Public = None,
    new_secret: Annotated[bool, typer.Option("--new-secret", help="Replace the webhook's secret.")] = False,
) -> None:
    """Change a project. With --url, what `add` takes from the address is taken anew."""
    from fp8matrix.service.ci.repository import addresses, repositories

    is_of_repository = any((url, forge, forge_token_file, manifest, api_url, path, new_secret))
    if not is_of_repository and public is None:
        raise UsageError("nothing to change. `fp8matrix project set --help` lists the options.")
    address = _address() if new_secret else ""
    with _database() as database:
        if is_of_repository:
            old = repositories.get(database, name)
            where = (api_url, path) if url else (api_url or old.api_url, path or old.path)
            place = addresses.place(url or old.url, forge or old.forge, *where, manifest or old.manifest)
            changed = repositories.change(
                database,
                name,
                place,
                _forge_token(forge_token_file) if forge_token_file else old.token,
                new_secret,
            )
            if new_secret:
                _print_set_up(changed, address)
        _set_privacy(database, name, public)
    typer.echo(f"Changed `{name}`.", err=True)


@app.command()
def remove(name: Name) -> None:
    """Forget a project's repository, with its credentials and checks. Its results stay."""
    from fp8matrix.service.ci.repository import repositories

    with _database() as database:
        repositories.remove(database, name)
    typer.echo(f"`{name}` no longer takes webhooks.")


@app.command("list")
def list_projects() -> None:
    """List the projects."""
    from fp8matrix.service.ci.repository import repositories
    from fp8matrix.service.common.access import OPERATOR
    from fp8matrix.service.projects import targets

    with _database() as database:
        projects = [each for each in targets.listing(database, OPERATOR).targets if each.is_project]
        sources = {
            each.project: f"{each.forge} {each.url} {each.manifest}{'' if each.token else ' (no token)'}"
            for each in repositories.listing(database)
        }
    rows = (
        (
            each.name,
            "public" if each.is_public else "private",
            (each.revision or "-")[:12],
            sources.get(each.name, ""),
        )
        for each in projects
    )
    _table(rows, "There are no projects. `fp8matrix project add` registers one.")


@app.command("checks")
def list_checks(name: Only = None, limit: Limit = 30, before: Before = None) -> None:
    """List the checks of commits, latest first."""
    from fp8matrix.service.ci.checks import reading
    from fp8matrix.service.common.access import OPERATOR

    with _database() as database:
        found = reading.latest(database, OPERATOR, name, limit, before).checks
    rows = (
        (
            each.id,
            each.project,
            f"{each.kind} {each.pull or each.ref}",
            each.commit[:12],
            f"{each.state}{', not on the forge' * each.is_refused}",
            each.description,
        )
        for each in found
    )
    _table(rows, "There are no checks.")


@app.command()
def approve(
    name: Name, commit: Annotated[str, typer.Argument(help="All 40 digits of the commit that you read.")]
) -> None:
    """Let one commit of a fork's pull request run."""
    from fp8matrix.service.ci.checks import checks, reading
    from fp8matrix.service.common.access import OPERATOR

    with _database() as database:
        for check_id in reading.held(database, OPERATOR, name, commit):
            pull = checks.approve(database, OPERATOR, check_id).pull
            typer.echo(f"Approved check {check_id}, of pull request {pull}.")


@app.command("deliveries")
def list_deliveries(
    name: Only = None,
    failed: Annotated[bool, typer.Option("--failed", help="List only those that were given up on.")] = False,
    limit: Limit = 30,
    before: Before = None,
) -> None:
    """List the deliveries in and out, latest first."""
    from fp8matrix.service.ci.outgoing import deliveries
    from fp8matrix.service.common.access import OPERATOR
    from fp8matrix.service.common.check_schemas import DeliveryState

    with _database() as database:
        state = DeliveryState.FAILED if failed else None
        found = deliveries.latest(database, OPERATOR, name, state, limit, before).deliveries
    rows = (
        (
            each.id,
            f"{each.created_at:%Y-%m-%d %H:%M:%S} UTC",
            each.target,
            each.kind,
            each.state,
            each.summary,
            each.outcome,
        )
        for each in found
    )
    _table(rows, "There are no such deliveries.")


@app.command()
def retry(delivery: Id) -> None:
    """Send a delivery again, or for one that came in, check its commit again."""
    from fp8matrix.service.ci.checks import events
    from fp8matrix.service.common.access import OPERATOR

    with _database() as database:
        events.retry(database, OPERATOR, delivery)
    typer.echo(f"Delivery {delivery} is queued again.")


@hook.command("add")
def add_hook(
    url: Annotated[str, typer.Argument(help="The address, or - to read it from standard input.")],
    target: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: all, private ones too.")
    ] = None,
    event: Annotated[
        list[str] | None, typer.Option(metavar="EVENTS", help="run.finished or regression. Default: both.")
    ] = None,
) -> None:
    """Add an outgoing webhook, and print the secret that signs it."""
    from fp8matrix.service.ci.checks import hooks
    from fp8matrix.service.ci.repository import addresses
    from fp8matrix.service.common.check_schemas import HookEvent

    events = split_commas("--event", event) or tuple(HookEvent)
    if wrong := [typed for typed in events if typed not in list(HookEvent)]:
        raise unknown("event", wrong[0], HookEvent)
    address = addresses.web_address("the webhook", sys.stdin.readline().strip() if url == "-" else url)
    with _database() as database:
        added, secret = hooks.add(database, address, target, map(HookEvent, events))
    typer.echo(f"Added webhook {added.id}. This is its secret:", err=True)
    typer.echo(secret)


@hook.command("list")
def list_hooks() -> None:
    """List the outgoing webhooks."""
    from fp8matrix.service.ci.checks import hooks

    with _database() as database:
        rows = [
            (each.id, each.host, each.target or "all", ",".join(each.events))
            for each in hooks.listing(database)
        ]
    _table(rows, "There are no outgoing webhooks.")


@hook.command("remove")
def remove_hook(webhook: Id) -> None:
    """Remove an outgoing webhook."""
    from fp8matrix.service.ci.checks import hooks

    with _database() as database:
        hooks.remove(database, webhook)
    typer.echo(f"Removed webhook {webhook}.")
