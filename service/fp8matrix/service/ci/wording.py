"""Text for statuses, comments and the terminal."""

from collections.abc import Iterator

from fp8matrix.core.results.archs import in_order
from fp8matrix.core.results.cells import grouped, listed
from fp8matrix.service.common.check_schemas import Diff


def escaped(text: str) -> str:
    """With only characters that show as themselves. GitHub's statuses refuse any of four bytes."""
    return "".join(each if each.isprintable() and each <= "\uffff" else ascii(each)[1:-1] for each in text)


def plain(text: str, most: int) -> str:
    """One line of at most that many characters."""
    line = escaped(" ".join(text.split())[: most + 1])
    return line if len(line) <= most else f"{line[: most - 3]}..."


def alike(diff: Diff, fails: bool) -> Iterator[tuple[str, str]]:
    """The changes that fail, or the others: a kind and a sentence for each group that changed alike."""
    chosen = (change for change in diff.changes if change.fails is fails)
    for (kind, detail), changes in grouped(chosen, lambda change: (change.kind, change.detail)).items():
        by_op = grouped(changes, lambda change: change.row)
        archs = {op: ", ".join(in_order(change.arch for change in of_op)) for op, of_op in by_op.items()}
        for where, ops in grouped(archs, archs.__getitem__).items():
            yield kind.replace("_", " "), f"{listed(ops)} on {where}: {detail}"
