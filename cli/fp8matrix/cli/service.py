"""Commands that run the service and its workers."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from fp8matrix.cli import lifetime, tokens
from fp8matrix.cli.run import split_commas
from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.service.listener import LOOPBACK, address, listen

DEFAULT_PORT = 8000
TOKEN_VARIABLE = "FP8MATRIX_TOKEN"

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]

app = typer.Typer()
app.add_typer(tokens.app, name="token")


@app.command()
def up(
    port: Port = DEFAULT_PORT,
    targets: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES", help="Queue only these, such as builtin,torch. Default: all installed."
        ),
    ] = None,
) -> None:
    """Start the service with a local worker, and queue the first runs."""
    names = split_commas("--targets", targets)
    lifetime.begin()
    with listen(LOOPBACK, port) as listener:
        from fp8matrix.cli.up import run_locally

        run_locally(listener, names)


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = LOOPBACK, port: Port = DEFAULT_PORT
) -> None:
    """Start the service alone, for workers to join."""
    lifetime.begin()
    with listen(host, port) as listener:
        from fp8matrix.service.server import serving
        from fp8matrix.service.store.database import open_database

        with open_database() as database, serving(database, listener) as thread:
            typer.echo(f"fp8matrix is serving at {address(listener)}")
            while thread.is_alive():
                lifetime.pause()
            raise MachineError("the service stopped. The lines above say why.")


@app.command()
def worker(
    server: Annotated[str, typer.Option(metavar="URL", help="The service's address.")],
    token_file: Annotated[
        Path | None, typer.Option(help=f"A file that holds a worker token. Default: ${TOKEN_VARIABLE}.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Default: the host's name.")] = None,
    device: Annotated[int | None, typer.Option(min=0, help="Use only this GPU.")] = None,
    supervised: Annotated[
        bool, typer.Option(hidden=True, help="Read the token from standard input, and stop when that closes.")
    ] = False,
) -> None:
    """Take jobs from a service, and run them on this machine."""
    lifetime.begin()
    if supervised:
        token = sys.stdin.readline().strip()
        lifetime.end_with_input()
    else:
        token = _read_token(token_file)
    if name is not None and not (0 < len(name) <= 200 and name.isprintable()):
        raise UsageError("a worker's name must be 1 to 200 printable characters.")

    from fp8matrix.worker.agent import Agent
    from fp8matrix.worker.connection import Connection
    from fp8matrix.worker.machine import discover
    from fp8matrix.worker.offer import describe
    from fp8matrix.worker.runner import run_all

    with Connection(server, token) as connection:
        machine = discover(device)
        for note in machine.notes:
            typer.echo(note)
        Agent(
            connection,
            describe(machine, name),
            lambda request: run_all([request], machine, may_be_empty=True)[0],
        ).work()


def _read_token(file: Path | None) -> str:
    token = os.environ.pop(TOKEN_VARIABLE, "")  # Removed, so that no child process inherits it.
    if file:
        try:
            token = file.read_text(errors="replace")
        except OSError as error:
            raise UsageError(f"cannot read the token file `{file}`: {error.strerror}.") from error
    if not token.strip():
        raise UsageError(
            f"a worker needs a token, in --token-file or ${TOKEN_VARIABLE}. "
            "Make one with `fp8matrix token create NAME --scope worker` where the service runs."
        )
    return token.strip()
