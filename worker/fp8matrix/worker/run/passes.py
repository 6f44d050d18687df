"""Remembers which kernels passed on a GPU, so that a new version runs only those whose code has changed.

Nothing else is kept: a fault may be the GPU's, and must be seen again to be reported again.
"""

import hashlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fp8matrix.core.results.result import Result, Verdict
from fp8matrix.worker.build.cache import digest
from fp8matrix.worker.build.eviction import cache_dir, use
from fp8matrix.worker.child.messages import Item
from fp8matrix.worker.machine import Gpu
from fp8matrix.worker.run.pending import Ticket
from fp8matrix.worker.targets.selection import Selection

_Known = dict[str, Result | None]  # By cell. None: it has once done otherwise, and is always run.
_KNOWN = TypeAdapter(_Known)
_FILE = "passes.json"


def _hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def _checker() -> str:
    packages = (Path(str(files(f"fp8matrix.{name}"))) for name in ("core", "suites", "worker"))
    sources = (file for package in packages for file in package.rglob("*.*") if file.suffix != ".pyc")
    return digest(*map(_hash, sorted(filter(Path.is_file, sources))))


def _read(folder: Path) -> _Known:
    with suppress(OSError, ValidationError):
        return _KNOWN.validate_json((folder / _FILE).read_bytes())
    return {}


def _cell(item: Item) -> str:
    return f"{item.cell.row} {item.cell.arch} {item.symbol}"


class Passes:
    """A folder is for one image, as one manifest and one request have it run on one GPU."""

    def __init__(self, selection: Selection) -> None:
        self._request, self._target = selection.request, selection.target
        self._known, self._folder = cache(_read), cache(self._folder_of)
        self._ran: dict[Path, dict[str, Ticket]] = defaultdict(dict)

    def _folder_of(self, image: Path | None, gpu: Gpu) -> Path:
        assert image
        request, read = self._request, map(_hash, (image, self._target.manifest))
        asked = request.depth, request.seed, request.large, request.timeout_s
        return cache_dir() / "passes" / digest(_checker(), *read, *asked, gpu.uuid, gpu.driver)

    def of(self, item: Item, gpu: Gpu) -> Result | None:
        """A manifest's own op is judged by a reference that may have changed."""
        if not self._request.reuse or any(own.id == item.cell.op for own in self._target.own_ops):
            return None
        known = self._known(self._folder(item.image, gpu)).get(_cell(item))
        return known and replace(known, target=item.cell.target, module=item.cell.module)

    def expect(self, item: Item, gpu: Gpu, ticket: Ticket) -> None:
        self._ran[self._folder(item.image, gpu)][_cell(item)] = ticket

    def keep(self) -> None:
        """A run that reuses nothing starts no record, but corrects one."""
        for folder, tickets in self._ran.items():
            if not self._request.reuse and not folder.exists():
                continue
            known = _read(folder)
            for cell, ticket in tickets.items():
                if isinstance(result := ticket.outcome, Result) and result.verdict is not Verdict.ERROR:
                    is_steady = result.verdict is Verdict.PASS and known.get(cell, result)
                    known[cell] = result if is_steady else None
            with suppress(OSError):  # They are then run again.
                (use(folder) / _FILE).write_bytes(_KNOWN.dump_json(known, exclude_defaults=True))
