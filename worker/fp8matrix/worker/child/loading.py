"""Imports a kernel set's Python files."""

import sys
import traceback
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from fp8matrix.core.errors import MachineError
from fp8matrix.core.results import Cause, Verdict
from fp8matrix.worker.child.raised import CalleeError, is_about_the_machine, summary, whole


@cache
def load_file(root: Path, file: str) -> ModuleType:
    path = (root / file).resolve()
    sys.path += (str(path.parent), str(root))
    spec = spec_from_file_location(
        f"fp8matrix_{path.parent.name}_{path.stem}".replace("-", "_").replace(".", "_"), path
    )
    assert spec
    sys.modules[spec.name] = module = module_from_spec(spec)
    try:
        # From the source: a .pyc can outlive a quick edit.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except ModuleNotFoundError as error:
        raise MachineError(
            f"`{file}` imports `{error.name}`, which is not installed here. Install it."
        ) from None
    except Exception as error:
        if is_about_the_machine(error) and not isinstance(error, ImportError):
            raise MachineError(f"`{file}` cannot be imported on this machine: {summary(error)}") from None
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        location = f"{file}:{frames[-1].lineno if frames else getattr(error, 'lineno', 1)}"
        message = f"`{file}` cannot be imported. {location}: {summary(error)}"
        details = whole(error, root)
        raise CalleeError(
            Verdict.UNREACHABLE, Cause.COMPILE_ERROR, message, error=details, location=location
        ) from None
    return module


def load_function(root: Path, file: str, name: str) -> Any:
    if not callable(function := getattr(load_file(root, file), name, None)):
        message = f"there is no function `{name}` in `{file}`. Write it, or mark the op `unsupported`."
        raise CalleeError(Verdict.UNREACHABLE, Cause.NOT_DECLARED, message)
    return function
