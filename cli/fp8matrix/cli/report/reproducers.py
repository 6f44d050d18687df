"""Writes each failing cell's reproducer as a script."""

import re
from collections.abc import Iterable
from pathlib import Path

from fp8matrix.cli.report import files
from fp8matrix.cli.report.outcome import Outcome
from fp8matrix.core.report.commands import script
from fp8matrix.core.results.cells import cell_id


def write(folder: Path, outcomes: Iterable[Outcome]) -> int:
    """Returns how many. The hyphens keep a script from being imported in place of its framework."""
    scripts = {
        re.sub(r"[^\w.-]", "_", "-".join(cell_id(result))): text
        for outcome in outcomes
        for result in outcome.report.results
        if result.causes and (text := script(result, outcome.report.environment))
    }
    for name, text in scripts.items():
        files.write(folder / f"{name}.py", f"{text.rstrip()}\n".encode(errors="backslashreplace"))
    return len(scripts)
