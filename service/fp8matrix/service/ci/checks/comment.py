"""A pull request's comment. Whatever a kernel, a compiler or a manifest wrote is put in as code."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from fp8matrix.core.results.cells import counted, listed
from fp8matrix.service.ci.wording import alike, escaped, plain
from fp8matrix.service.common.check_schemas import Check, CheckState, Diff

MOST_BYTES = 60_000  # GitHub takes 65,536 characters, and the sender adds a link.

_MOST_ITEMS = 20
_LONGEST_LINE = 600
_CUT = "The comment is cut short here. Details has the rest."
_HEADLINES = {
    CheckState.NEEDS_APPROVAL: "waiting for approval",
    CheckState.QUEUED: "queued",
    CheckState.RUNNING: "running",
    CheckState.SUCCESS: "passed",
    CheckState.FAILURE: "failed",
    CheckState.ERROR: "could not tell",
    CheckState.CANCELLED: "cancelled",
}


def _code(text: str) -> str:
    """With no backtick inside, no forge's parser can end the span early."""
    return f"`{plain(text, _LONGEST_LINE).replace('`', chr(39)) or ' '}`"


def _block(diff: str) -> str:
    """No line starts with `/`, which GitLab would run as a command, and none can close the fence."""
    lines = (escaped(line.expandtabs(4)) for line in diff.splitlines())
    return "```diff\n" + re.sub("``+|~~+|>>+", lambda run: " ".join(run[0]), "\n".join(lines)) + "\n```"


def _items(title: str, items: Iterable[str]) -> Iterator[str]:
    rest = iter(items)
    if shown := [f"- {item}" for item in islice(rest, _MOST_ITEMS)]:
        more = sum(1 for _ in rest)
        yield "\n".join([f"#### {title}", "", *shown, *([f"- and {more:,} more"] if more else [])])


def _findings(diff: Diff) -> Iterator[str]:
    for finding in diff.findings:
        where = f"{listed(finding.ops)} on {', '.join(finding.archs)}"
        lines = filter(None, (finding.title, *finding.details[:2], finding.location, where))
        yield "\n  - ".join(map(_code, lines))


def _changes(diff: Diff, fails: bool) -> Iterator[str]:
    return (f"**{kind}**: {_code(text)}" for kind, text in alike(diff, fails))


def _sections(check: Check, diff: Diff | None) -> Iterator[str]:
    yield f"### fp8matrix {_code(check.project)}: {_HEADLINES[check.state]}"
    against = f", against {_code(check.base_commit[:10])}" if check.base_commit else ""
    yield f"Commit {_code(check.commit[:10])}{against}: {_code(check.description)}"
    if check.state is CheckState.NEEDS_APPROVAL:
        command = _code(f"fp8matrix project approve {check.project} {check.commit}")
        yield (
            "It comes from a fork. To let it run on the workers, approve it under Details, "
            f"or run {command} on the service's machine."
        )
    if diff:
        yield from _items("Causes", _findings(diff))
        yield from _items("Changes that fail", _changes(diff, True))
        yield from _items("What could not be told", map(_code, diff.doubts))
    if check.manifest_diff:
        yield f"#### Changes to the manifest\n\n{_block(check.manifest_diff)}"
    if diff:
        yield from _items("Other changes", _changes(diff, False))
    if diff and diff.known_faults:
        yield f"Faults that are not counted against this commit: {counted(diff.known_faults, 'cell')}."
    yield from _items("Notes", map(_code, check.notes))


def render(check: Check, diff: Diff | None) -> str:
    """A section that does not fit is left out whole, so that no fence is left open."""
    kept, room, is_cut = [], MOST_BYTES - len(_CUT), False
    for section in _sections(check, diff):
        if (size := len(section.encode()) + 2) <= room:
            kept.append(section)
            room -= size
        else:
            is_cut = True
    return "\n\n".join([*kept, _CUT] if is_cut else kept)
