"""Writes each failing cell's reproducer as a script."""

import re
from collections.abc import Iterable
from pathlib import Path
from zlib import crc32

from fp8matrix.cli.report import files
from fp8matrix.cli.report.outcome import Outcome
from fp8matrix.core.report.commands import script
from fp8matrix.core.results.cells import cell_id
from fp8matrix.core.results.result import Result


def _name(result: Result) -> str:
    """Two variants whose names differ only in what a file's cannot hold still get a file each."""
    name = re.sub(r"[^\w.@-]", "_", "-".join(cell_id(result)))
    return name if result.row in name else f"{name}-{crc32(result.row.encode()):08x}"


def write(folder: Path, outcomes: Iterable[Outcome]) -> int:
    """Returns how many. The hyphens keep a script from being imported in place of its framework."""
    scripts = {
        _name(result): text
        for outcome in outcomes
        for result in outcome.report.results
        if result.causes and (text := script(result, outcome.report.environment))
    }
    for name, text in scripts.items():
        files.write(folder / f"{name}.py", f"{text.rstrip()}\n".encode(errors="backslashreplace"))
    return len(scripts)
