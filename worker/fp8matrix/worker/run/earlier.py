"""What earlier runs found that need not be run again: a compiler's refusals, and unchanged kernels' passes.

No fault is kept. It may have been the machine's, and must be seen again to be reported again.
"""

import hashlib
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fp8matrix.core.manifest.bundled import BUNDLED
from fp8matrix.core.results.result import Cause, Result, Verdict
from fp8matrix.worker.bindings.functions import FunctionBinding
from fp8matrix.worker.build.cache import digest
from fp8matrix.worker.build.eviction import cache_dir, use
from fp8matrix.worker.child.messages import Item
from fp8matrix.worker.processes.pool import Group
from fp8matrix.worker.system.environ import build_variables
from fp8matrix.worker.targets.selection import Selection

_Known = dict[str, Result | None]  # By cell. None: it has once done otherwise, and is always run.
_KNOWN = TypeAdapter(_Known)
_FILE = "results.json"
_CHECKER = ("fp8matrix.core", "fp8matrix.suites", "fp8matrix.worker")
_REFUSALS = ((Cause.DTYPE_REJECTED,), (Cause.NOT_IMPLEMENTED,))


def _hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _state(package: str) -> str:
    """Of its files, since an edit or a rebuild leaves its version as it was."""
    spec, found = find_spec(package), []
    for top in (spec and spec.submodule_search_locations) or ():
        for folder, below, names in os.walk(top):
            below[:] = set(below) - {"__pycache__", "include"}
            for name in names:
                with suppress(OSError):
                    status = os.stat(file := f"{folder}/{name}")  # noqa: PTH116 - There are thousands.
                    found.append((file, status.st_size, status.st_ctime_ns))
    return digest(sorted(found))


def _read(folder: Path) -> _Known:
    with suppress(OSError, ValidationError):
        return _KNOWN.validate_json((folder / _FILE).read_bytes())
    return {}


def _cell(item: Item) -> str:
    return f"{item.cell.row} {item.symbol} {item.probe} {item.cell.configurations}"


def _lasts(item: Item, result: Result) -> bool:
    if item.image:
        return result.verdict is Verdict.PASS
    is_refused = result.verdict is Verdict.UNREACHABLE and result.causes in _REFUSALS
    return is_refused or (item.probe and result.verdict is Verdict.REACHABLE)


class Earlier:
    """A folder is for one group's code: a built module, or a framework."""

    def __init__(self, selection: Selection) -> None:
        self._request, self._target = selection.request, selection.target
        self._known, self._state, self._folder = cache(_read), cache(_state), cache(self._folder_of)
        self.reused: set[str] = set()  # The modules that had such passes.

    def _folder_of(self, group: Group, image: Path | None) -> Path:
        setup, request = group.setup, self._request
        code = _hash(image) if image else list(map(self._state, group.stack.packages))
        checker = *map(self._state, _CHECKER), _hash(self._target.manifest), build_variables()
        asked = (
            setup.arch,
            setup.evidence,
            setup.options.depth,
            request.seed,
            request.large,
            request.timeout_s,
        )
        gpu = group.gpu and (group.gpu.uuid, group.gpu.driver)
        return cache_dir() / "earlier" / digest(code, checker, asked, gpu)

    def _covers(self, item: Item) -> bool:
        """Other code, and a manifest's own reference, can depend on anything."""
        if isinstance(binding := item.binding, FunctionBinding):
            return bool(binding.compiler) and self._target.name in BUNDLED
        return bool(binding and item.image) and all(own.id != item.cell.op for own in self._target.own_ops)

    def of(self, item: Item, group: Group) -> Result | None:
        if not self._covers(item) or (item.image and not self._request.reuse):
            return None
        known = self._known(self._folder(group, item.image)).get(_cell(item))
        if known and item.image:
            self.reused.add(item.cell.module or "")
        asked = item.cell  # The host's name for a kernel can change while its code does not.
        return known and replace(known, target=asked.target, module=asked.module, symbol=asked.symbol)

    def keep(self, group: Group) -> None:
        """A run that may reuse no pass starts no record of them, but corrects one."""
        ran = defaultdict(list)
        for position, result in group.outcomes.items():
            item = group.items[position]
            if isinstance(result, Result) and result.verdict is not Verdict.ERROR and self._covers(item):
                ran[item.image].append((item, result))
        for image, results in ran.items():
            if not (folder := self._folder(group, image)).exists() and image and not self._request.reuse:
                continue
            known = _read(folder)
            for item, result in results:
                is_steady = _lasts(item, result) and known.get(_cell(item), result)
                known[_cell(item)] = result if is_steady else None
            with suppress(OSError):  # They are then run again.
                (use(folder) / _FILE).write_bytes(_KNOWN.dump_json(known, exclude_defaults=True))
