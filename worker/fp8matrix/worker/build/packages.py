"""The headers that installed Python packages bring. No package is imported to find them."""

import re
import sys
import sysconfig
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from fp8matrix.core.errors import UsageError
from fp8matrix.core.kernelset.images import INSTALLED

PYTHON = "python"


def headers_of(package: str) -> list[str]:
    """Its folders named `include`, outermost first, and Python's. There are none if it is not installed."""
    python = sysconfig.get_path("include")
    if package == PYTHON:
        return [python]
    folders: set[Path] = set()
    distribution, spec = next(iter(metadata.distributions(name=package)), None), None
    if distribution:
        listed = re.findall(r"^(.*\binclude)/", distribution.read_text("RECORD") or "", re.MULTILINE)
        folders = {Path(str(distribution.locate_file(each))) for each in set(listed)}
    if not folders and package.isidentifier() and (spec := find_spec(package)):  # As an editable one.
        folders = {
            each for home in spec.submodule_search_locations or () for each in Path(home).rglob("include")
        }
    if not folders and (distribution or spec):
        raise UsageError(f"the package `{package}` has no folder named `include`. Give its folder as a path.")
    ordered = sorted(folders, key=lambda folder: (len(folder.parts), folder))
    return [*map(str, ordered), python] if folders else []


def on_this_machine(folder: str) -> str:
    """A folder of the Python environment that a build used, or else the same one of ours."""
    if Path(folder).is_dir() or not (found := INSTALLED.fullmatch(folder)):
        return folder
    if not found[1]:
        return sysconfig.get_path("include")
    ours = (Path(home, found[1]) for home in sys.path if home)
    return str(next(filter(Path.is_dir, ours), folder))
