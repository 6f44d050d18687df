"""Reads the kernels that PTX and cubins declare."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Parameter:
    size: int
    kind: str | None = None  # `pointer` or `float`, where the code shows it.


@dataclass(frozen=True)
class Kernel:
    parameters: tuple[Parameter, ...]
    inert: bool = False  # Its body writes no memory.


_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_ROUTINE = re.compile(r"\.(entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)\s*(?:\(([^)]*)\))?")
_PARAMETER = re.compile(r"\.param\b([^,]*?)\.([a-z]+)(\d+)\b([^,]*?)([\w$]+)\s*(?:\[(\d+)\])?\s*(?:,|$)")
_WRITE = re.compile(
    r"(?<![\w.%$])(?:st(?![\w.]*\.(?:param|local|shared))|atom|red|cp|sust|sured|wmma\.store|multimem)\."
)
_CALL = re.compile(r"\bcall(?:\.uni)?\s+(?:\([^)]*\)\s*,\s*)?([\w$%]+)")
_REPORTING = ("vprintf", "__assertfail")


def _parameters(declaration: str, body: str) -> tuple[Parameter, ...]:
    loaded = re.findall(r"ld\.param\.[ub]64\s+(%\w+),\s*\[([\w$]+)\]", body)
    addresses = set(re.findall(r"cvta\.to\.global\.u64\s+%\w+,\s*(%\w+)", body))
    pointers = {name for register, name in loaded if register in addresses}
    return tuple(
        Parameter(
            int(bits) // 8 * int(length or 1),
            "pointer" if name in pointers or ".ptr" in after else "float" if letter == "f" else None,
        )
        for _, letter, bits, after, name, length in _PARAMETER.findall(declaration.strip())
    )


def ptx_kernels(ptx: str) -> dict[str, Kernel]:
    text = _COMMENT.sub("", ptx)
    starts = list(_ROUTINE.finditer(text))
    ends = [match.start() for match in starts[1:]] + [len(text)]
    routines = [(match, text[match.end() : end]) for match, end in zip(starts, ends, strict=False)]
    bodies = {match[2]: body for match, body in routines if re.match(r"[^;]*\{", body)}

    def writes(name: str, callers: frozenset[str] = frozenset()) -> bool:
        if name in _REPORTING or name in callers:
            return False
        if name not in bodies or _WRITE.search(bodies[name]):
            return True
        return any(writes(callee, callers | {name}) for callee in _CALL.findall(bodies[name]))

    return {
        match[2]: Kernel(_parameters(match[3] or "", body), inert=not writes(match[2]))
        for match, body in routines
        if match[1] == "entry"
    }


def ptx_arch(ptx: str) -> str | None:
    target = re.search(r"^\s*\.target\s+(sm_\d+[af]?)", ptx, re.MULTILINE)
    return target[1] if target else None


def ptx_source_line(ptx: str, line: int) -> str | None:
    """Where a line of PTX came from, in a build with line information."""
    places = re.findall(r"\.loc\s+(\d+)\s+(\d+)", "\n".join(ptx.split("\n")[:line]))
    files = dict(re.findall(r'\.file\s+(\d+)\s+"([^"]*)"', ptx))
    return f"{files[places[-1][0]]}:{places[-1][1]}" if places and places[-1][0] in files else None


def cubin_kernels(dump: str) -> dict[str, Kernel]:
    """From the output of `cuobjdump -elf`, where only a kernel has a constant bank for its parameters."""
    kernels = {}
    for name, info in re.findall(r"^\.nv\.info\.(\S+)\n((?:\t.*\n)*)", dump, re.MULTILINE):
        if "EIATTR_PARAM_CBANK" in info or "EIATTR_EXIT_INSTR_OFFSETS" in info:
            sizes = re.findall(r"Ordinal\s*:\s*(\w+)\s+Offset\s*:\s*\w+\s+Size\s*:\s*(\w+)", info)
            ordered = sorted((int(ordinal, 16), int(size, 16)) for ordinal, size in sizes)
            kernels[name] = Kernel(tuple(Parameter(size) for _, size in ordered))
    return kernels


def cubin_arch(dump: str) -> str | None:
    # The header shows a family target as a plain one, so the assembler's own flags come first.
    found = re.search(r"-arch sm_(\d+[af]?)", dump) or re.search(r"\bsm=(\d+a?)", dump)
    return f"sm_{found[1]}" if found else None
