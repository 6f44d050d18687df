"""Naming and calling conventions of known libraries, each a partial manifest."""

from pathlib import Path

PROFILES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
