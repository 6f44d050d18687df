"""Checks a NumPy function on a scaled op, and gives such functions their parts."""

from pathlib import Path

import ml_dtypes
import numpy as np

from fp8matrix.core.results.result import Depth, Evidence, Result, Verdict
from fp8matrix.suites.catalog import OPS
from fp8matrix.suites.check.checker import Check
from fp8matrix.suites.check.grade import Options
from fp8matrix.suites.plan import Traits
from fp8matrix.worker.bindings.functions import FunctionBinding
from fp8matrix.worker.bindings.needs import Needs
from fp8matrix.worker.child.function_callee import FunctionCallee
from fp8matrix.worker.child.host_memory import HostMemory
from tests.suites.helpers import BFLOAT16, E4, SEED, wide

F32 = np.float32
WIDTHS = {"block128": 128, "mx": 32}


def check(op_id, kernel, *, declared=None, seed=SEED, out=False, evidence=Evidence.NATIVE, **traits):
    needs, memory = Needs(Traits(**traits)), HostMemory(1 << 30)
    op = OPS[f"scaled.{op_id}"].as_called(needs.traits)
    binding = FunctionBinding("dispatch.py", "call", "numpy", needs, out, {"kernel": kernel})
    callee = FunctionCallee(op, binding, Path(__file__).parent, memory)
    options = Options(Depth.QUICK, seed, declared={op.format.name: declared or {}})
    cell = Result("planted", op.id, "cpu", evidence, Verdict.REACHABLE)
    return Check(op, callee, memory, options).run(cell)


def top(kind):
    return F32(ml_dtypes.finfo(kind).max)


def clamped(x, kind=E4):
    return np.clip(x, -top(kind), top(kind)).astype(kind)


def spread(scale, x, granularity):
    """Each element's scale."""
    if granularity in WIDTHS:
        scale = np.repeat(scale, WIDTHS[granularity], axis=1)[:, : x.shape[1]]
    return wide(scale)


def amax_of(x, granularity, larger=np.maximum):
    starts = np.arange(0, x.shape[1], WIDTHS.get(granularity, x.shape[1]))
    amax = larger.reduceat(np.abs(wide(x)), starts, axis=1)
    return larger.reduce(amax, keepdims=True) if granularity == "tensor" else amax


def flush(x):
    return np.where(np.abs(x) < np.finfo(F32).tiny, x * F32(0), x)


def shifted(scale):
    """An e8m0 byte put where f32 has its exponent, which is wrong for 00 and FF."""
    return (scale.view(np.uint8).astype(np.uint32) << 23).view(F32)


def dot(a, b):
    return np.einsum("mk,nk->mn", a, b)


def product(a, b, scale_a, scale_b, granularity):
    if granularity == "block128x128":
        scale_b, granularity = np.repeat(scale_b, 128, axis=0)[: len(b)], "block128"
    a, b = wide(a) * spread(scale_a, a, granularity), wide(b) * spread(scale_b, b, granularity)
    return dot(a, b).astype(BFLOAT16)
