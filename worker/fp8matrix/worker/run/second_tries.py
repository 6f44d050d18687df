"""What to try before a function's failure is believed: other forms of the call, and controls."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fp8matrix.core.formats.dtypes import BF16, BOOL, E4M3FN, E5M2, F16, F32, FP8, I32, I64
from fp8matrix.core.results.archs import CPU, number
from fp8matrix.core.results.result import Cause, Result, Verdict
from fp8matrix.suites.catalog import Catalog
from fp8matrix.suites.op import Exchange, Op
from fp8matrix.suites.storage.views import Shape
from fp8matrix.worker.bindings.functions import FunctionBinding

LONE_SCALES = ((1, 1), (), (1,))
EVERYDAY_DTYPES = {E4M3FN, E5M2, F32, BF16, F16, I64, I32, BOOL}
_UNCHECKED = (Verdict.ERROR, Verdict.UNREACHABLE)
_ARCHITECTURE = re.compile(
    r"compute capability|this architecture|on your device|(?<![/\w])sm_?(\d{2,3})[af]?\b(?![/.]\w)",
    re.IGNORECASE,
)


def needs_control(result: Result) -> bool:
    """Whether it refused every case, which a wrong binding brings about as well as a limit."""
    return result.verdict is Verdict.ERROR and bool(result.causes)


def asks_for_another_gpu(result: Result) -> bool:
    """No control can be run for that, unless a compiler does the work."""
    if result.arch == CPU or not (found := _ARCHITECTURE.findall(result.message)):
        return False
    return str(number(result.arch)) not in found


def scale_forms(op: Op, binding: FunctionBinding, fit: Shape = ()) -> Iterator[FunctionBinding]:
    """The binding with each shape that a per-tensor scale may have, the usual one first."""
    takes_scale = any(name in op.operands or binding.out for name in op.lone_scales)
    for scale in LONE_SCALES if takes_scale else LONE_SCALES[:1]:
        traits = replace(binding.needs.traits, fit=fit, lone_scale=scale)
        yield replace(binding, needs=replace(binding.needs, traits=traits))


def other_forms(op: Op, binding: FunctionBinding, result: Result) -> list[FunctionBinding]:
    """The op leaves the shape of a per-tensor scale open, and the shape in which values are checked."""
    was_refused = needs_control(result) or (result.verdict in _UNCHECKED and bool(result.skipped))
    # A crash after other cases have run is not about the scale's shape.
    has_failed = result.verdict is Verdict.WRONG or (result.case or "").startswith("values")
    is_absent = result.causes == (Cause.NOT_IMPLEMENTED,)
    if not (was_refused or has_failed or is_absent) or {Cause.NONDETERMINISTIC, Cause.TIMEOUT} & {
        *result.causes
    }:
        return []
    if isinstance(op.rule, Exchange):
        return []
    fits = ((), *op.rule.round_shapes) if was_refused else ((),)
    return [form for fit in fits for form in scale_forms(op, binding, fit)][1:]


def _rank(form: tuple[FunctionBinding, Result]) -> tuple[bool, ...]:
    binding, result = form
    has_crashed = result.verdict is Verdict.CRASHED and binding.needs.traits.lone_scale == LONE_SCALES[0]
    return result.verdict in (Verdict.PASS, Verdict.REACHABLE), result.checked > 0, has_crashed


def best_form(tries: list[tuple[FunctionBinding, Result]]) -> tuple[FunctionBinding, Result]:
    """The first that passed, or else gave values to judge, or else crashed with the usual scale."""
    binding, result = max(tries, key=_rank)
    if (shape := binding.needs.traits.lone_scale) == LONE_SCALES[0]:
        return binding, result
    note = f"Its scale was given the shape {shape}, since (1, 1) fails: {tries[0][1].message}"
    return binding, replace(result, message=f"{result.message} {note}".strip())


def controls(catalog: Catalog, op: Op) -> list[Op]:
    """The same op on other dtypes, with FP8 in the same places."""
    allowed = EVERYDAY_DTYPES.union(op.parts.values())
    return [
        other
        for other in catalog.values()
        if (other.suite, other.name, other.granularity) == (op.suite, op.name, op.granularity)
        and other is not op
        and [dtype in FP8 for dtype in other.parts.values()] == [dtype in FP8 for dtype in op.parts.values()]
        and allowed.issuperset(other.parts.values())
    ]


def is_called_rightly(control: Result) -> bool:
    """A function may have faults of its own, but operands in the wrong order leave little right."""
    is_mostly_right = control.verdict is Verdict.WRONG and 2 * control.mismatches < control.checked
    return is_mostly_right or control.verdict in (Verdict.PASS, Verdict.REACHABLE)


def settled(refusal: Result, *, by_dtype: bool, by_arch: bool) -> Result:
    """Given whether it works on other dtypes, and on other architectures."""
    by_arch |= asks_for_another_gpu(refusal)
    if not by_dtype and not by_arch:
        doubt = (
            "It refused every case, and took no other dtype and no other architecture, so this may be "
            "a limit or a wrong call. Check the operands' order and layout, or mark the op `unsupported`."
        )
        return replace(refusal, causes=(), message=f"{refusal.message.rstrip('.')}. {doubt}")
    is_of_dtype = not by_arch or refusal.causes == (Cause.DTYPE_REJECTED,)
    causes = (Cause.DTYPE_REJECTED,) if is_of_dtype else (Cause.ARCH_GUARD,)
    return replace(refusal, verdict=Verdict.UNREACHABLE, causes=causes)
