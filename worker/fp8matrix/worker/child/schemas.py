"""Prints the schemas of a `torch.ops` namespace as a line of JSON, for `fp8matrix init`."""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from fp8matrix.core.errors import MachineError
from fp8matrix.worker.bindings.modules import is_module
from fp8matrix.worker.child.loading import load
from fp8matrix.worker.child.raised import CalleeError


def _parameter(each: Any) -> tuple[object, ...]:
    default = repr(each.default_value) if each.has_default_value() else None
    is_written = bool(each.alias_info and each.alias_info.is_write)
    return each.name, str(each.real_type), default, each.kwarg_only, is_written


def main(root: Path, namespace: str, loads: list[str]) -> None:
    torch, space = import_module("torch"), namespace.rpartition(".")[2]
    try:
        for each in loads or [space] * is_module(root, space):
            load(root, each)
    except (CalleeError, MachineError) as error:
        sys.exit(str(error))
    schemas = [
        (
            ".".join(filter(None, (namespace, each.name.partition("::")[2], each.overload_name))),
            str(each),
            list(map(_parameter, each.arguments)),
            [result.name for result in each.returns],
        )
        for each in sorted(torch._C._jit_get_all_schemas(), key=str)
        if each.name.startswith(f"{space}::")
    ]
    print(f"\n{json.dumps(schemas)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
