"""Works out a kernel's `args` from its parameters, and says what is only a guess."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fp8matrix.core.formats.dtypes import FP8, DType, Format, Integer
from fp8matrix.core.manifest.kernels import ArrayArg
from fp8matrix.suites.op import Op
from fp8matrix.worker.bindings.signature import POINTER_BYTES, find_c_type
from fp8matrix.worker.build.ptx import Kernel, Parameter

# What parameters are commonly called, in lower case and without underscores.
_SIZES = {
    "numel": r"n|(total)?(numel|size|len|length|count|num|n?elem(ent)?s?)|num(elem(ent)?s?|items)|total",
    "rank": r"rank|ndims?|numdims",
    "rows": r"(n|num)?rows|height|d1",
    "cols": r"(n|num)?col(umn)?s|width|d2",
    "x_pitch": r"(x|src|in|input)(pitch|s|stride|ld)",
    "out_pitch": r"(out|dst|output)(pitch|s|stride|ld)",
    "x_cols": r"(x|a|lhs)cols",
    "y_cols": r"(y|b|rhs)cols",
    "x_step": r"xstep",
    "ids_step": r"idsstep",
}
_INDEX_SIZES = {
    "outer": r"(outer|left)(size)?",
    "inner": r"(inner|right)(size)?",
    "axis_len": r"axis(len|size)|dimsize",
    "count": r"count|(n|num)(ids|indices)|ids(dimsize|len)",
}
# Whether the source or the destination is the indexed operand depends on the op.
_READ_SIZES = {"axis_len": "srcdim(size)?", "count": "dstdim(size)?"}
_WRITE_SIZES = {"axis_len": "dstdim(size)?", "count": "srcdim(size)?"}
_SCALARS = {"value": "value|val|v|fill|inp?", "mul": "mul|scale", "add": "add|bias", "alpha": "alpha|param"}
_SCALARS |= {"y": "y|exp|exponent|power|p|param"}
_OUT = re.compile(r"(out|output|dst|dest|result|res)(ptr|buf|data)?")
_IDS = re.compile(r"ids?|idx|index|indices|cond|condition|mask|pred")
_LAYOUT = re.compile(r"info|layout|.*(dims|shape|strides).*")
_SECOND = re.compile(r"b|y|rhs|other|(x|in|src|input)2")
_FIRST = re.compile(r"a|x|lhs|self|(x|in|src|input)1")
_BYTES = re.compile(r"void|(signed )?char|(__nv_)?(fp|f|float)8(_storage)?(_t)?|bits8|byte", re.IGNORECASE)
_ACCESS = re.compile(r"\b(ld|st)\.global[\w.:]*?(?:\.v(\d))?\.[a-z](\d+)\s")


@dataclass(frozen=True)
class Call:
    args: tuple[str | ArrayArg, ...]
    in_place: bool
    vector_bytes: int  # Above 0 when it moves several elements at once.
    doubts: tuple[str, ...]


def _key(parameter: Parameter) -> str:
    return parameter.name.lower().replace("_", "")


def _is_pointer(parameter: Parameter) -> bool:
    return parameter.kind == "pointer"


def _holds(parameter: Parameter, dtype: DType) -> bool:
    """Whether it points to single elements of this dtype, or to their bits."""
    held = find_c_type(parameter.c_type)
    if held is None:
        return parameter.c_type == "void" or (dtype.size == 1 and bool(_BYTES.fullmatch(parameter.c_type)))
    as_bits = isinstance(held, Integer) and (isinstance(dtype, Format) or dtype.size == 1)
    return held is dtype or (as_bits and held.size == dtype.size)


class _Guesser:
    def __init__(self, op: Op, kernel: Kernel) -> None:
        self._op, self._parameters = op, kernel.parameters
        self.doubts: list[str] = []
        self.roles = self._operands()

    def _operands(self) -> dict[int, str]:
        """The operand that each pointer is, by its position."""
        op, real = self._op, self._parameters
        free = [n for n, each in enumerate(real) if _is_pointer(each) and not _LAYOUT.fullmatch(_key(each))]
        writable = [n for n in free if not real[n].is_read_only]
        outs = writable if len(writable) == 1 else [n for n in writable if _OUT.fullmatch(_key(real[n]))]
        if len(outs) != 1:
            self.doubts.append("which pointer is the output is a guess")
        roles = dict.fromkeys((outs or free)[-1:], "out")
        if "ids" in op.operands:
            named = [n for n in free if n not in roles and _IDS.fullmatch(_key(real[n]))]
            typed = [n for n in free if n not in roles and _holds(real[n], op.operands["ids"])]
            if len(named or typed) != 1:
                self.doubts.append("which pointer holds the indices is a guess")
            roles |= dict.fromkeys((named or typed)[:1], "ids")
        inputs = [n for n in free if n not in roles and "scale" not in _key(real[n])]
        if (
            len(inputs) == 2
            and _SECOND.fullmatch(_key(real[inputs[0]]))
            and _FIRST.fullmatch(_key(real[inputs[1]]))
        ):
            inputs.reverse()
        return roles | dict(zip(inputs, (name for name in "xy" if name in op.operands), strict=False))

    def _pointer(self, position: int, parameter: Parameter) -> str | ArrayArg:
        if role := self.roles.get(position):
            if not _holds(parameter, self._op.dtypes[role]):
                self.doubts.append(f"`{parameter.declared}` may not point to single {self._op.dtypes[role]}s")
            return role
        if _LAYOUT.fullmatch(_key(parameter)):
            self.doubts.append(f"what `{parameter.name}` holds, and whether it may be null, is a guess")
            strided = [f"{role}_strides" for _, role in sorted(self.roles.items()) if role != "out"]
            return ArrayArg(array=["shape", *(strided or ["out_strides"])], type=_integer(parameter))
        self.doubts.append(f"nothing is known to go in `{parameter.declared}`")
        return "null"

    def _value(self, parameter: Parameter) -> str:
        op, key, c_type = self._op, _key(parameter), find_c_type(parameter.c_type)
        scalars = op.scalars | op.may_be_scalars
        for name in (name for name in sorted(scalars) if re.fullmatch(_SCALARS[name], key)):
            if parameter.size == 1 or isinstance(c_type, Format):
                return f"{name}:{'fp8' if parameter.size == 1 else c_type}"
        along_axis = _WRITE_SIZES if op.given_out else _READ_SIZES
        for name, pattern in (*_INDEX_SIZES.items(), *along_axis.items(), *_SIZES.items()):
            if name in op.size_names and re.fullmatch(pattern, key) and isinstance(c_type, Integer):
                if name == "numel" and op.indices and (op.given_out or key != "numel"):
                    self.doubts.append(f"what `{parameter.name}` counts is a guess")
                return f"{name}:{c_type}"
        self.doubts.append(f"the value of `{parameter.declared}` is a guess")
        if isinstance(c_type, Format) and c_type not in FP8:
            return f"1.0:{c_type}"
        return f"0:{_integer(parameter)}"

    def arguments(self) -> Iterator[str | ArrayArg]:
        for position, parameter in enumerate(self._parameters):
            yield self._pointer(position, parameter) if _is_pointer(parameter) else self._value(parameter)


def _integer(parameter: Parameter) -> str:
    c_type = find_c_type(parameter.c_type)
    return c_type.name if isinstance(c_type, Integer) else f"u{8 * min(parameter.size, POINTER_BYTES)}"


def _by_sizes(op: Op, kernel: Kernel) -> Call:
    """An image shows no names, so the operands go to its pointers in the usual order."""
    operands = [name for name in op.dtypes if name not in op.scalars]
    scalars, sizes = sorted(op.scalars), [*op.sizes] or ["numel"]
    shown = any(map(_is_pointer, kernel.parameters))
    args = []
    for each in kernel.parameters:
        if _is_pointer(each) or (not shown and each.size == POINTER_BYTES and operands):
            args.append(operands.pop(0) if operands else "null")
        elif scalars and (each.size == 1 or each.kind == "float"):
            args.append(f"{scalars.pop(0)}:{'fp8' if each.size == 1 else f'f{8 * each.size}'}")
        else:
            args.append(f"{sizes.pop(0) if sizes else 0}:{_integer(each)}")
    return Call(tuple(args), False, 0, ("only the parameters' sizes are known, so their order is a guess",))


def _vector_bytes(op: Op, code: str) -> int:
    element = {"ld": max(dtype.size for dtype in op.operands.values()), "st": op.out.size}
    widths = ((way, int(lanes or 1) * int(bits) // 8) for way, lanes, bits in _ACCESS.findall(code))
    return max((width for way, width in widths if width > element[way]), default=0)


def guess_call(op: Op, kernel: Kernel, code: str) -> Call:
    if not all(each.declared for each in kernel.parameters):
        return _by_sizes(op, kernel)
    args = tuple((guesser := _Guesser(op, kernel)).arguments())
    given, doubts = {arg.partition(":")[0] for arg in args if isinstance(arg, str)}, guesser.doubts
    in_place = "in_place" in op.keys and "x" not in given and "y" not in op.operands
    needed = op.dtypes.keys() - op.optional - ({"x"} if in_place else set())
    doubts += (f"no parameter was found for `{name}`" for name in sorted(needed - given))
    extents = {"axis_len", "inner"} if op.indices else set() if "numel" in given else {"rows"}
    if extents - given:
        doubts.append("it is not told the operands' sizes in a known way")
    if op.given_out and list(op.operands) == ["x"] and "out_pitch" not in given:
        doubts.append("it is not told the pitches in a known way")
    if re.search(r"%c?ta?id\.[yz]", code) or (
        "rows" in given and not (op.moves and "ids" not in op.operands)
    ):
        doubts.append("it may need another launch than a thread for each element, in one dimension")
    elif code and "%ctaid.x" not in code and not re.search(r"\bcall\b", code) and not kernel.inert:
        doubts.append("it seems to expect a single block")
    layouts = any(isinstance(arg, ArrayArg) for arg in args)
    return Call(args, in_place, 0 if layouts else _vector_bytes(op, code), tuple(dict.fromkeys(doubts)))
