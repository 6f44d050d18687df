"""Has the compiler resolve C++ names, and so instantiate templates, in a file that follows a module's source.

It alone knows the source's typedefs, default arguments and `using` declarations.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from fp8matrix.core.formats.cpp import parse_name

FILE = "fp8matrix_names.cu"

_ADDRESS = re.compile(r"^.*\bfp8matrix_name_(\d+) = (?:generic\()?([\w$]+).*", re.MULTILINE)
_PLACE = re.compile(rf"{FILE}\((\d+)\)|at line (\d+) of \S*{FILE}")
_ERROR = re.compile(r"^\S.*?: (?:catastrophic )?error\b[^:\n]*: .*(?:\n(?!\S).*)*", re.MULTILINE)
_UNKNOWN = re.compile(r'(?:identifier|has no member|global scope has no) "([\w:]+)"|name followed by "::"')


def source(names: Sequence[str], launchers: Collection[str]) -> str:
    """A line for each. Only an error that is reached through a template of ours names that line."""
    lines = []
    for n, text in enumerate(names):
        address = f"&{(name := parse_name(text)).callee}"
        if name.parameters is not None:
            address = f"static_cast<void (*)({name.parameters})>({address})"
        use = f"template <int> void *fp8matrix_use_{n}() {{ return (void *){address}; }}"
        kept = f'extern "C" {{ __device__ void *fp8matrix_name_{n} = (void *){address}; }}'
        lines.append(f"{use} template void *fp8matrix_use_{n}<0>(); {'' if text in launchers else kept}\n")
    return "".join(lines)


def symbols(ptx: str, names: Sequence[str]) -> tuple[str, dict[str, str]]:
    """The PTX without our variables, and the symbol that each name stands for."""
    return _ADDRESS.sub("", ptx), {names[int(n)]: symbol for n, symbol in _ADDRESS.findall(ptx)}


def errors(log: str, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each error that one of the names led to, with that name."""
    for error in _ERROR.findall(log):
        if (place := _PLACE.search(error)) and (line := int(place[1] or place[2])) <= len(names):
            yield names[line - 1], error.strip()


def is_about_the_name(error: str) -> bool:
    """Or else it is about the code behind it."""
    return f"{FILE}(" in error.partition(": error")[0]


def is_undeclared(text: str, error: str) -> bool:
    """Whether no kernel has the name at all, whatever its arguments."""
    name, unknown = parse_name(text), _UNKNOWN.search(error.partition("\n")[0])
    if unknown and not unknown[1]:  # The mark under the quoted line shows which scope it does not know.
        quoted, mark = [*error.split("\n"), "", ""][1:3]
        return (
            not re.search("[<(]", quoted[: len(mark) - 1].rpartition("&")[2]) and "&" in quoted[: len(mark)]
        )
    return unknown is not None and unknown[1].rpartition("::")[2] in (name.name, *name.scope.split("::"))
