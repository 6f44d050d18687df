"""One cell through the versions of its target, and the first version in which it failed."""

from collections.abc import Callable, Sequence
from functools import cache

from sqlalchemy.orm import Session

from fp8matrix.core.changes.diff import ChangeKind, compare
from fp8matrix.core.changes.states import State, state_of
from fp8matrix.core.results.cells import CellId, counted
from fp8matrix.core.results.result import FAILED
from fp8matrix.service.common.access import Viewer
from fp8matrix.service.common.cache import Cache
from fp8matrix.service.db.database import Database
from fp8matrix.service.matrix import cells, columns, lineage, shown
from fp8matrix.service.matrix.columns import Column
from fp8matrix.service.matrix.lineage import ListedVersion
from fp8matrix.service.matrix.records import CellHistory, Onset, Past, VersionInfo
from fp8matrix.service.matrix.shown import ColumnKey, Shown

PAGE = 12
SEARCHED = 60  # So that the search costs the same however long the history is.

_histories: Cache[CellHistory] = Cache(512, lambda _: 1)


def of_cell(
    database: Database, viewer: Viewer, target: str, arch: str, op: str, version: str, before: str = ""
) -> CellHistory:
    with database.read() as session:
        chosen = shown.one(session, viewer, target, version)
        column, op = cells.locate(session, chosen, arch, op)
        if before:
            entries = lineage.before(session, chosen.target, chosen.is_project, before, SEARCHED + 1)
        else:
            entries = lineage.leading_to(session, chosen, SEARCHED + 1)
        keys = lineage.columns(session, chosen.target, column.key.arch, entries)
        # Untested versions have no column to tell them apart, and forks share their commits' names.
        key = op, tuple(keys), tuple((info.name, info.version, info.at, *info.tags) for _, info in entries)
        return _histories.get(key, lambda: _history(session, op, entries, keys))


def elsewhere(database: Database, version: Shown, arch: str, op: str) -> list[Past]:
    """Those of the target's latest versions in which a cell has a result."""
    with database.read() as session:
        entries = lineage.before(session, version.target, version.is_project, "", PAGE)
        keys = lineage.columns(session, version.target, arch, entries)
        read = ((entry, columns.read(session, key)) for entry, key in zip(entries, keys, strict=True) if key)
        return [Past(version=entry.info, cell=each.summary(op)) for entry, each in read if op in each.stored]


def _history(
    session: Session, op: str, entries: Sequence[ListedVersion], keys: Sequence[ColumnKey | None]
) -> CellHistory:
    @cache
    def read(key: ColumnKey) -> Column:
        return columns.read(session, key)

    def column_at(place: int) -> Column | None:
        key = keys[place]
        return read(key) if key and op in read(key).stored else None

    shown_versions = [
        Past(version=entry.info, cell=column.summary(op) if (column := column_at(place)) else None)
        for place, entry in enumerate(entries[:PAGE])
    ]
    return CellHistory(
        versions=shown_versions,
        onset=_onset(session, op, [entry.info for entry in entries], column_at) if entries else None,
        next_before=entries[PAGE - 1].info.name if entries[PAGE:] else None,
    )


def _onset(
    session: Session, op: str, infos: Sequence[VersionInfo], column_at: Callable[[int], Column | None]
) -> Onset | None:
    if not (bad := column_at(0)) or (now := bad.stored[op]).verdict not in FAILED:
        return None
    first_bad, last_good = 0, None
    for place in range(1, min(len(infos), SEARCHED)):
        if not (column := column_at(place)):
            continue
        then = column.stored[op]
        if then.verdict is now.verdict and set(now.causes) <= set(then.causes):
            first_bad, bad = place, column
        elif _regressed(session, op, column, bad):
            last_good = place
            break
    is_complete = last_good is not None or len(infos) <= SEARCHED
    undecided = 0 if last_good is None else last_good - first_bad - 1
    good = None if last_good is None else infos[last_good]
    return Onset(
        first_bad=infos[first_bad],
        last_good=good,
        undecided=undecided,
        is_complete=is_complete,
        sentence=_sentence(infos[first_bad], good, undecided, is_complete),
    )


def _regressed(session: Session, op: str, older: Column, newer: Column) -> bool:
    """By the rules of a diff, so that weaker evidence or fewer inputs never pass for a good version."""

    def states(column: Column) -> dict[CellId, State]:
        cell = columns.resolved(session, column.stored, [op])[op]
        return {CellId("", op, ""): state_of(cell.result, cell.origin.environment)}

    return any(change.kind is ChangeKind.REGRESSED for change in compare(states(older), states(newer)))


def _sentence(
    first_bad: VersionInfo, last_good: VersionInfo | None, undecided: int, is_complete: bool
) -> str:
    bad = f"`{first_bad.label}`"
    if last_good is None:
        if is_complete:
            return f"It has failed this way since {bad}. No earlier version was tested alike."
        return f"It fails this way as far back as {bad}. Only the last {SEARCHED} versions were searched."
    good = f"`{last_good.label}`"
    if undecided:
        between = f"The {counted(undecided, 'version')} between them had no like test."
        return f"It went bad after {good}, and by {bad}. {between}"
    return f"The first bad version is {bad}. The one before it, {good}, did not fail this way."
