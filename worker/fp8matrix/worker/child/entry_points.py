"""Finds the function that an entry names, and what the names in its arguments stand for."""

from functools import reduce
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

from fp8matrix.core.errors import MachineError, UntestedError, suggestion
from fp8matrix.core.manifest.bundled import is_bundled
from fp8matrix.core.results.result import Cause, Verdict
from fp8matrix.worker.bindings.calls import LIBRARY_NAMES, Call
from fp8matrix.worker.bindings.functions import foreign_names
from fp8matrix.worker.bindings.modules import is_own_name
from fp8matrix.worker.child.blame import Blame
from fp8matrix.worker.child.loading import load, load_alone
from fp8matrix.worker.child.raised import CalleeError


def _attribute(module: object, name: str) -> Any:
    return reduce(lambda holder, part: getattr(holder, part, None), name.split("."), module)


def _absent(blame: Blame, name: str, module: ModuleType) -> Exception:
    if where := blame.binding.file:
        message = f"there is no function `{name}` in `{where}`. Write it, or mark the op `unsupported`."
        return CalleeError(Verdict.UNREACHABLE, Cause.NOT_DECLARED, message)
    space, op = name.split(".")[2:4]
    every = (each.partition("::") for each in module._C._dispatch_get_all_op_names())
    if not (known := [each for owner, _, each in every if owner == space]):
        return blame.misfit(f"is not registered, nor is any op of `{space}`. `load` names what registers it")
    return CalleeError(
        Verdict.UNREACHABLE, Cause.NOT_DECLARED, f"there is no `{name}`. {suggestion(op, known)}"
    )


def _resolve(blame: Blame, call: Call) -> tuple[Any, dict[str, Any]]:
    binding, root = blame.binding, blame.root
    for each in binding.loads:
        load(root, each)
    names = [*foreign_names(call, blame.op), *filter(None, [binding.wrap])]
    own = [binding.function, *(name for name in names if is_own_name(root, binding.file, name))]
    tops = {name.partition(".")[0] for name in names if name not in own}
    others = SimpleNamespace(**{top: load(root, top) for top in sorted(tops)})
    if binding.alone:
        module = load_alone(root, binding.file, tuple(own))
    else:
        module = load(root, binding.file) if binding.file else import_module("torch")
    if not callable(
        function := _attribute(module, binding.function.removeprefix("torch." * (not binding.file)))
    ):
        raise _absent(blame, binding.function, module)
    scope: dict[str, Any] = {
        name: import_module(LIBRARY_NAMES[name]) for name in call.names & LIBRARY_NAMES.keys()
    }
    for name in names:
        scope[name] = _attribute(module if name in own else others, name)
        if scope[name] is None and name == binding.wrap and binding.file:
            raise _absent(blame, name, module)
        if scope[name] is None:
            raise blame.misfit(f"is given `{name}`, which is no operand, no module and not in its module")
    return scope[binding.wrap](function) if binding.wrap else function, scope


def resolve(blame: Blame, call: Call) -> tuple[Any, dict[str, Any]]:
    """A bundled target is written for some releases of its library, so what another lacks is no fault."""
    if not is_bundled(blame.root) or blame.binding.is_file:
        return _resolve(blame, call)
    try:
        return _resolve(blame, call)
    except (CalleeError, MachineError) as error:
        if isinstance(error, CalleeError) and error.cause is Cause.NOT_DECLARED:
            raise UntestedError(f"This release has no `{blame.binding.function}`.") from None
        raise UntestedError(str(error)) from None
