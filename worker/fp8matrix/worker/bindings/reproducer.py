"""A short script that makes one failing call of a Python function."""

import base64
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fp8matrix.core.formats.dtypes import BF16, FP8, DType, Format
from fp8matrix.core.kernelset.python_files import in_package
from fp8matrix.core.results.archs import CPU
from fp8matrix.core.results.cases import EDGE, SWEEP, family, is_extreme, is_long
from fp8matrix.core.results.cells import CUSTOM, skipped_cases
from fp8matrix.core.results.result import Cause, Depth, Evidence, Example, Result, Verdict
from fp8matrix.suites import oracle
from fp8matrix.suites.op import Computed, Op
from fp8matrix.suites.plan import Plan, Traits
from fp8matrix.suites.storage.packing import ALIGNMENT, Batch, Case
from fp8matrix.suites.storage.repeats import Repeat, place
from fp8matrix.suites.storage.views import Bytes, View
from fp8matrix.worker.bindings.definitions import definitions
from fp8matrix.worker.bindings.functions import FunctionBinding

LENGTH = 128  # Enough for the widest vectorised path.
MAX_CASE_ELEMENTS = 2200
MAX_PACKED_CHARACTERS = 24_000  # Of a script that holds a scaled op's case.
MAX_BIG_CHARACTERS = 64_000  # Of one that holds the pattern of a big case.


@dataclass(frozen=True)
class _Library:
    """How a library's users spell each step. `{u}` is the unsigned type of the dtype's width."""

    imports: tuple[str, ...]
    dtype: str
    array: str
    repeated: str
    strided: str
    bits: str
    from_numpy: str = "{array}"


_NUMPY_STRIDED = "{xp}.lib.stride_tricks.as_strided({array}[{shift}:], {shape}, {byte_strides})"
_LIBRARIES = {
    "numpy": _Library(
        ("import ml_dtypes", "import numpy as np"),
        'np.dtype("{name}")',
        "np.array({bits}, np.{u})",
        "np.full({count}, {bits}, np.{u})",
        _NUMPY_STRIDED.replace("{xp}", "np"),
        "int(got.view(np.{u}).ravel()[{position}])",
    ),
    "cupy": _Library(
        ("import cupy",),
        "cupy.{name}",
        "cupy.array({bits}, cupy.{u})",
        "cupy.full({count}, {bits}, cupy.{u})",
        _NUMPY_STRIDED.replace("{xp}", "cupy"),
        "int(got.view(cupy.{u}).ravel()[{position}])",
        "cupy.asarray({array})",
    ),
    "torch": _Library(
        ("import torch",),
        "torch.{name}",
        'torch.tensor({bits}, dtype=torch.{u}, device="{device}")',
        'torch.tensor([{bits}], dtype=torch.{u}, device="{device}").expand({count}).contiguous()',
        "{array}.as_strided({shape}, {strides}, {shift})",
        "got.view(torch.{u}).cpu().flatten()[{position}].item()",
        'torch.from_numpy({array}).to("{device}")',
    ),
    "jax": _Library(
        ("import jax", "import numpy as np", 'jax.config.update("jax_enable_x64", True)'),
        'np.dtype("{name}")',
        "np.array({bits}, np.{u})",
        "np.full({count}, {bits}, np.{u})",
        _NUMPY_STRIDED.replace("{xp}", "np"),
        "int(np.asarray(got).view(np.{u}).ravel()[{position}])",
    ),
}


def _listed(data: Bytes, dtype: DType) -> str:
    if dtype.size == 1:
        return f'list(bytes.fromhex("{data.tobytes().hex()}"))'
    return str(data.view(oracle.storage(dtype)).tolist())


def _compressed(data: NDArray[Any]) -> str:
    return (
        f'zlib.decompress(base64.b64decode("{base64.b64encode(zlib.compress(data.tobytes(), 9)).decode()}"))'
    )


def _packed(data: Bytes, dtype: DType) -> str:
    return f'memoryview({_compressed(data)}).cast("{oracle.storage(dtype).char}").tolist()'


def _places(places: NDArray[np.intp]) -> str:
    return f"np.frombuffer({_compressed(np.diff(places, prepend=0))}, np.int64).cumsum()"


_GROWN = '''def grown(pattern, axes, marks=None):
    """Along each axis, takes some places of the pattern over and over. Then puts single elements in."""
    big = pattern
    for axis, (period, length) in enumerate(axes):
        big = big.take(np.resize(period, length), axis)
    if marks:
        big.put(marks[0], pattern.take(marks[1]))
    return big'''
_SANITIZER = (
    "# Where memory happens to follow an operand, a read past it goes unseen. To see it, run this under\n"
    "# compute-sanitizer with PYTORCH_NO_CUDA_MEMORY_CACHING=1, or on the host under valgrind."
)


class _Script:
    def __init__(self, op: Op, binding: FunctionBinding, result: Result) -> None:
        self._op, self._binding, self._result = op, binding, result
        self._library = _LIBRARIES[binding.arrays]
        self._device = "cpu" if result.arch == CPU else "cuda"

    def _dtype(self, dtype: DType) -> str:
        as_bits = self._binding.arrays == "cupy" and dtype in (*FP8, BF16)
        return self._library.dtype.format(name=f"uint{dtype.bits}" if as_bits else dtype.array_name)

    def _typed(self, bits: str, dtype: DType) -> str:
        typed = f"{bits}.view({self._dtype(dtype)})"
        return (
            f'jax.device_put({typed}, jax.devices("{self._device}")[0])'
            if self._binding.arrays == "jax"
            else typed
        )

    def _array(self, template: str, dtype: DType, **fields: object) -> str:
        return template.format(u=f"uint{dtype.bits}", device=self._device, **fields)

    def _scalar(self, name: str, code: int) -> str:
        if self._op.moves:
            return self._typed(
                self._array(self._library.array, self._op.format, bits=f"0x{code:02X}"), self._op.format
            )
        return repr(
            float(oracle.decode(dtype := self._op.operands[name], np.array([code], oracle.storage(dtype)))[0])
        )

    def from_case(
        self, case: Case, buffer: Bytes, spell: Callable[[Bytes, DType], str] = _listed
    ) -> dict[str, str]:
        def tensor(view: View, dtype: DType) -> str:
            shift = view.offset % ALIGNMENT // dtype.size
            data = buffer[view.offset - shift * dtype.size :][: (shift + view.span) * dtype.size]
            array = self._array(self._library.array, dtype, bits=spell(data, dtype))
            if view.contiguous and not shift:
                return self._typed(f"{array}.reshape({view.shape})", dtype)
            byte_strides = tuple(stride * dtype.size for stride in view.strides)
            layout = {
                "shape": view.shape,
                "strides": view.strides,
                "byte_strides": byte_strides,
                "shift": shift,
            }
            return self._typed(self._library.strided.format(array=array, **layout), dtype)

        operands = {name: tensor(view, self._op.dtypes[name]) for name, view in case.views.items()}
        return operands | {name: self._scalar(name, code) for name, code in case.scalars.items()}

    def from_repeat(self, repeat: Repeat) -> tuple[Case, dict[str, str]]:
        op, pattern, by_column = self._op, repeat.pattern, self._binding.needs.traits.column_major
        placed = place(repeat, op.output, op.out.size, by_column)
        operands = {name: self._scalar(name, code) for name, code in pattern.scalars.items()}
        for name, grown in placed.operands.items():
            dtype, data = op.dtypes[name], repeat.replaced.get(name, pattern.operands.get(name))
            array = f"np.zeros({grown.view.shape}, np.uint{dtype.bits})"
            if data is not None and (name in op.operands or name == op.output):
                small = f"np.frombuffer({_compressed(data)}, np.uint{dtype.bits}).reshape({data.shape})"
                axes = ", ".join(f"({_places(period)}, {length})" for period, length in grown.axes)
                marks = "".join(f"{_places(each)}, " for each in repeat.marks.get(name, ()))
                array = f"grown({small}, [{axes}], ({marks}))"
            array = f"np.asfortranarray({array})" if name in by_column else array
            array = f"np.pad({array}, ((0, 0), (0, {grown.padding})))" if grown.padding else array
            array = self._typed(self._array(self._library.from_numpy, dtype, array=array), dtype)
            operands[name] = array + f"[:, :-{grown.padding}]" * bool(grown.padding)
        return placed.case, operands

    def from_input(self, example: Example | None, count: int, shapes: Case | None = None) -> dict[str, str]:
        """Each operand is one value, repeated `count` times or to the shape that it has in a case."""
        op = self._op
        given = {name: int(value.bits, 16) for name, value in example.input.items()} if example else {}
        for column in given.keys() - op.dtypes.keys() if op.given_out else ():  # What the output held.
            given[op.output] = given.pop(column)
        operands = {}
        for name, dtype in op.dtypes.items():
            one = int(oracle.encode(dtype, np.ones(1))[0]) if isinstance(dtype, Format) else 1
            code = given.get(name, 0 if name in (op.output, "ids") else one)
            if name in op.scalars:
                operands[name] = self._scalar(name, code)
            elif name in op.indices and not shapes:
                operands[name] = self._typed(
                    self._array(self._library.array, dtype, bits=f"list(range({LENGTH}))"), dtype
                )
            else:
                view = shapes and shapes.views.get(name, shapes.views[op.output])
                shape = view.shape if view else op.table.line(name, count)
                bits = self._array(
                    self._library.repeated, dtype, count=shape, bits=f"0x{code:0{2 * dtype.size}X}"
                )
                note = f"  # {example.input[name].number}" if example and name in example.input else ""
                operands[name] = self._typed(bits, dtype) + note
        return operands

    def from_block(self, example: Example, case: Case) -> str:
        """`x` for a computed scale: the example's value, and its amax once in every 32 elements."""
        x, amax = example.input["x"], example.input["amax"]
        view, dtype = case.views["x"], self._op.operands["x"]
        bits = self._array(
            self._library.array, dtype, bits=f"([{x.bits}] * 31 + [{amax.bits}]) * {view.numel // 32}"
        )
        return f"{self._typed(f'{bits}.reshape({view.shape})', dtype)}  # {x.number} and {amax.number}"

    def text(
        self, root: Path, operands: dict[str, str], axis: int | None, check: str, output: str = ""
    ) -> str:
        op, binding, result = self._op, self._binding, self._result
        imports, functions = definitions(root / binding.file, filter(None, (binding.function, binding.wrap)))
        is_relative = any(line.startswith("from .") for line in imports)
        if is_relative and (package := in_package(root / binding.file)):
            own = ", ".join(filter(None, (binding.function, binding.wrap)))
            imports, functions = [f"from {package[1]} import {own}"], []
        takes_out = binding.out or op.given_out
        names = [
            name
            for name in op.operands
            if name in operands and not (name == "x" and binding.needs.traits.in_place)
        ]
        output = output or op.output
        outputs = [name for name in op.outputs if takes_out and name not in op.operands]
        arguments = [*names, *([] if axis is None else [str(axis)]), *(f"{name}={name}" for name in outputs)]
        for key, value in binding.keywords(op).items():
            arguments.append(f"{key}={self._dtype(value) if isinstance(value, DType) else repr(value)}")
        call = f"{binding.wrap}({binding.function})" if binding.wrap else binding.function
        body = [f"{name} = {operands[name]}" for name in (*names, *outputs)]
        if (lone := binding.needs.traits.lone_scale) != (1, 1):
            body += (
                f"{name} = {name}.reshape({lone})" for name in op.lone_scales if name in (*names, *outputs)
            )
        if any("zlib" in line for line in body):
            imports = [*imports, "import base64", "import zlib"]
        if any("grown(" in line for line in body):
            functions = [*functions, _GROWN]
        if any("np." in line for line in body):
            imports = [*imports, "import numpy as np"]
        body.append(f"got = {call}({', '.join(arguments)})")
        if binding.out or (output in op.operands and binding.arrays != "jax"):
            body.append(f"got = {output}")
        elif takes_out:
            body.append(f"got = {output} if got is None else got")
        elif len(op.outputs) > 1:
            body[-1] += f"[{list(op.outputs).index(output)}]"
        where = "" if result.arch == CPU else f" on a GPU of {result.arch}"
        seen = "" if result.evidence is Evidence.NATIVE else f" ({result.evidence.label})"
        header = f"# {op.id}{where}{seen}: {result.verdict}, {', '.join(result.causes)}"
        header += f"\n{_SANITIZER}" * (family(result.case or "") == EDGE and not result.examples)
        lines = sorted({*imports, *self._library.imports}, key=lambda line: ("import " not in line, line))
        return "\n\n".join(("\n".join((header, *lines)), *functions, "\n".join((*body, check)))) + "\n"

    def check(self, example: Example | None, position: int, case: Case | None) -> str:
        output = (example and example.output) or self._op.output
        bits = self._array(self._library.bits, self._op.dtypes[output], position=position)
        if example:
            complaint = f'f"got 0x{{bits:0{len(example.want.bits) - 2}X}}; right is {example.want}"'
            return f"bits = {bits}\nassert bits == {example.want.bits}, {complaint}"
        if case and self._result.causes == (Cause.LAYOUT,):
            return f"assert tuple(got.shape) == {case.views[output].shape}, got.shape"
        if self._result.verdict is Verdict.WRONG and Cause.OUT_OF_BOUNDS not in self._result.causes:
            return f"assert got.dtype == {self._dtype(self._op.out)}, got.dtype"
        return "print(got.shape)" if case and not case.numel else f"print({bits})"


def _of_computed(script: _Script, op: Op, root: Path, result: Result, batch: Batch) -> str | None:
    """One value throughout where the value is the cause, and otherwise the whole case, compressed."""
    example = next(iter(result.examples), None)
    case_id = example.case if example else result.case
    case = next((case for case in batch.cases if case.id == case_id), batch.cases[0])
    output, has_several = (example and example.output) or op.output, len(op.outputs) > 1
    if example is None and result.verdict is Verdict.WRONG and has_several:
        return None  # It returned another shape or type, which the message says in full.
    by_value = (
        "x" in example.input and example.cause not in (Cause.LAYOUT, Cause.UNWRITTEN, Cause.VALUE)
        if example
        else result.verdict is not Verdict.CRASHED
    )
    if by_value and op.granularity and all(view.contiguous for view in case.views.values()):
        operands = script.from_input(example, LENGTH, case)
        if example and has_several:
            case = batch.cases[0]  # Its blocks are whole.
            operands = script.from_input(None, LENGTH, case) | {"x": script.from_block(example, case)}
        return script.text(root, operands, None, script.check(example, 0, case))
    check = script.check(example, example.position or 0 if example else 0, case)
    operands = script.from_case(case, batch.buffer, _packed)
    blank = script.from_input(None, LENGTH, case)
    text = script.text(
        root, operands | {name: blank[name] for name in op.outputs.keys() - op.operands}, None, check, output
    )
    return text if len(text) <= MAX_PACKED_CHARACTERS else None


@lru_cache(maxsize=2)
def _plan(op: Op, traits: Traits, seed: int) -> Plan:
    return op.plan(traits, seed)


def _of_extreme(script: _Script, op: Op, root: Path, result: Result, plan: Plan, case_id: str) -> str | None:
    example = next(iter(result.examples), None)
    if family(case_id) == EDGE:
        case = next(case for case in plan.batch.cases if case.id == case_id.split("/", 3)[-1])
        operands = script.from_case(case, plan.batch.buffer, _packed)
    elif op.suite == CUSTOM or (example and example.position is None):
        return None  # Only a child may run the reference, which decides what big cases the op has.
    else:
        case, operands = script.from_repeat(
            next(r for r in plan.repeats(is_long(case_id)) if r.id == case_id)
        )
    check = script.check(example, example.position or 0 if example else 0, case)
    text = script.text(root, operands, case.axis, check, (example and example.output) or op.output)
    return text if len(text) <= MAX_BIG_CHARACTERS else None


def reproducer(op: Op, binding: FunctionBinding, root: Path, result: Result, seed: int) -> str | None:
    """None for a failure that one short call cannot show."""
    example = next(iter(result.examples), None)
    if Cause.NONDETERMINISTIC in result.causes or (
        result.verdict is Verdict.WRONG and not (example or result.case)
    ):
        return None
    script, case_id = _Script(op, binding, result), example.case if example else result.case
    is_quick = result.depth is Depth.QUICK if result.depth else result.arch == CPU
    traits = replace(binding.needs.traits, small=is_quick and isinstance(op.rule, Computed))
    if case_id and is_extreme(case_id):
        return _of_extreme(script, op, root, result, _plan(op, traits, seed), case_id)
    if isinstance(op.rule, Computed):
        return _of_computed(script, op, root, result, _plan(op, traits, seed).batch)
    by_place = example is not None and example.cause in (Cause.LAYOUT, Cause.UNWRITTEN)
    # A compiler that fails does so on the first case, whatever it holds.
    needs_case = (
        by_place or op.moves or bool(op.indices) if example else result.verdict is not Verdict.UNREACHABLE
    )
    if case_id not in (None, SWEEP) and (needs_case or not example):
        batch = _plan(op, traits, seed).batch
        case = next(case for case in batch.cases if case.id == case_id)
        check = script.check(example, example.position or 0 if example else 0, case)
        if needs_case and max(view.span for view in case.views.values()) <= MAX_CASE_ELEMENTS:
            return script.text(root, script.from_case(case, batch.buffer), case.axis, check)
        if not example:
            return script.text(root, script.from_input(None, LENGTH, case), case.axis, check)
    if by_place:
        return None
    axis, shapes = 0 if op.indices else None, None
    if axis is None and any(" raised " in each.reason for each in result.skipped):
        cases, skipped = _plan(op, traits, seed).batch.cases, skipped_cases(result)
        shapes = next(
            (case for case in cases if case.numel and case.id not in skipped), None
        )  # It takes these.
    operands = script.from_input(example, LENGTH, shapes)
    return script.text(root, operands, axis, script.check(example, 0, None))
