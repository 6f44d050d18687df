"""Imports a kernel set's Python files."""

import re
import sys
import traceback
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from fp8matrix.core.errors import MachineError
from fp8matrix.core.kernelset.python_files import in_package
from fp8matrix.core.results import Cause, Verdict
from fp8matrix.worker.child.raised import CalleeError, is_about_the_machine, summary, whole


def _import(path: Path, root: Path) -> ModuleType:
    if package := in_package(path):
        sys.path.insert(0, str(package[0]))
        return import_module(package[1])
    sys.path += (str(path.parent), str(root))
    spec = spec_from_file_location(re.sub(r"\W", "_", f"fp8matrix_{path.parent.name}_{path.stem}"), path)
    assert spec
    sys.modules[spec.name] = module = module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)  # Writes no .pyc in the user's folder.
    return module


@cache
def load_file(root: Path, file: str) -> ModuleType:
    path = (root / file).resolve()
    try:
        return _import(path, root)
    except ModuleNotFoundError as error:
        raise MachineError(
            f"`{file}` imports `{error.name}`, which is not installed here. Install it."
        ) from None
    except Exception as error:
        if is_about_the_machine(error):
            raise MachineError(f"`{file}` cannot be imported on this machine: {summary(error)}") from None
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        location = f"{file}:{frames[-1].lineno if frames else getattr(error, 'lineno', 1)}"
        message = f"`{file}` cannot be imported. {location}: {summary(error)}"
        details = whole(error, root)
        raise CalleeError(
            Verdict.UNREACHABLE, Cause.COMPILE_ERROR, message, error=details, location=location
        ) from None


def load_function(root: Path, file: str, name: str) -> Any:
    if not callable(function := getattr(load_file(root, file), name, None)):
        message = f"there is no function `{name}` in `{file}`. Write it, or mark the op `unsupported`."
        raise CalleeError(Verdict.UNREACHABLE, Cause.NOT_DECLARED, message)
    return function
