"""`fp8matrix init`: drafts a manifest, by trying the bindings that names and signatures suggest."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fp8matrix.worker.draft.manifest import Draft

app = typer.Typer()

_WHAT = "A folder, a .cu or .py file, a Python module, or a namespace such as torch.ops.mylib."
_LOAD = "What to load first: a module, file.py, ext.so or package:ext.so. It may be repeated."


def _summary(draft: "Draft") -> Iterator[str]:
    from fp8matrix.core.results.cells import counted

    if draft.profile:
        yield f"Wrote {draft.path}, with the `{draft.profile}` profile."
        yield "Compare its `sources` and `flags` with your build's."
        return
    active = [each for each in draft.findings if each.is_active]
    confirmed = sum(each.was_run for each in active)
    yield f"Wrote {draft.path}, with {counted(len(active), 'op')}, of which {confirmed} were seen to fit."
    if marked := len(draft.findings) - len(active):
        yield f"It has {counted(marked, 'unconfirmed op')} commented out: see each CHECK comment."
    if not all(each.was_run for each in draft.findings):
        yield "Some could not be tried without a GPU. On a machine with one, `init` tries them."
    if limited := sum(each.was_run and bool(each.note) for each in active):
        yield f"It has {counted(limited, 'op')} that failed on some shapes or layouts: see their `requires`."
    if draft.names:
        yield f"For {counted(draft.names, 'kernel')}, only the name is checked."
    yield from draft.problems
    if any(each.candidate.routine.is_cuda for each in draft.findings):
        yield (
            "Its names are copied from the kernels. Read `[tokens]` from the host's source, "
            "so that a name that drifts is caught."
        )


@app.command()
def init(
    what: Annotated[str, typer.Argument(metavar="WHAT", help=_WHAT)],
    load: Annotated[list[str] | None, typer.Option(help=_LOAD)] = None,
) -> None:
    """Draft a fp8matrix.toml. This runs your code on small inputs, to see which bindings fit."""
    from fp8matrix.cli.report import progress
    from fp8matrix.worker.draft.manifest import write_draft
    from fp8matrix.worker.machine import discover

    with progress.shown() as listener:
        draft = write_draft(what, discover(), load or (), listener)
    for line in _summary(draft):
        typer.echo(line)
    has_work = draft.profile or draft.names or any(each.is_active for each in draft.findings)
    first = "" if has_work else "uncomment the entries that are right, and then "
    typer.echo(f"Next: {first}fp8matrix run {shlex.quote(str(draft.path.parent))}")
