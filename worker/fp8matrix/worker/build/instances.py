"""Has the compiler resolve C++ names, and so instantiate templates, in a file that follows a module's source.

It alone knows the source's typedefs, default arguments and `using` declarations.
"""

import re
from collections.abc import Collection, Mapping, Sequence

from fp8matrix.core.formats.cpp import parse_name

FILE = "fp8matrix_names.cu"

_ADDRESS = re.compile(r"\b(fp8matrix_name_(\d+)) = (?:generic\()?([\w$]+)[^;]*")
_PLACE = re.compile(rf"{FILE}\((\d+)\)|at line (\d+) of \S*{FILE}")
# An error goes on over indented lines and over its notes.
_ERROR = re.compile(
    r"^\S.*?: (?:catastrophic )?error\b[^:\n]*: .*(?:\n(?:(?!\S)|\S.*?: note\b).*)*", re.MULTILINE
)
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
    """The PTX with no kernel's address in our variables, and the symbol that each name stands for."""
    if not names:
        return ptx, {}
    return _ADDRESS.sub(r"\1", ptx), {names[int(n)]: symbol for _, n, symbol in _ADDRESS.findall(ptx)}


def errors(log: str, names: Sequence[str]) -> dict[str, str]:
    """The first error that each of the names led to."""
    found: dict[str, str] = {}
    for error in _ERROR.findall(log):
        if (place := _PLACE.search(error)) and (line := int(place[1] or place[2])) <= len(names):
            found.setdefault(names[line - 1], error.strip())
    return found


def is_about_the_name(error: str) -> bool:
    """Or else it is about the code behind it."""
    return f"{FILE}(" in error.partition(": error")[0]


def _is_undeclared(text: str, error: str) -> bool:
    name, unknown = parse_name(text), _UNKNOWN.search(error.partition("\n")[0])
    if not is_about_the_name(error):
        return False
    if unknown and not unknown[1]:  # The mark under the quoted line shows which scope it does not know.
        quoted, mark = [*error.split("\n"), "", ""][1:3]
        return (
            not re.search("[<(]", quoted[: len(mark) - 1].rpartition("&")[2]) and "&" in quoted[: len(mark)]
        )
    return unknown is not None and unknown[1].rpartition("::")[2] in (name.name, *name.scope.split("::"))


def undeclared(errors: Mapping[str, str], names: Sequence[str]) -> set[str]:
    """Those that no kernel has, whatever their arguments. The compiler says so only once of each template."""
    heads = {text: re.split("[<(]", text)[0] for text in names}
    unknown = {heads[text] for text, error in errors.items() if _is_undeclared(text, error)}
    return {text for text in names if heads[text] in unknown}
