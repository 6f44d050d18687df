"""C++ names as people write them, such as `lib::narrow<half, 4>` or `::fill(float *, int)`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from fp8matrix.core.errors import UsageError
from fp8matrix.core.formats.dtypes import DType

# The integers are spelled so that they need no header.
CUDA_TYPES = {
    "e4m3fn": "__nv_fp8_e4m3",
    "e5m2": "__nv_fp8_e5m2",
    "e8m0fnu": "__nv_fp8_e8m0",
    "f16": "__half",
    "bf16": "__nv_bfloat16",
    "f32": "float",
    "f64": "double",
    "u8": "unsigned char",
    "i8": "signed char",
    "i16": "short",
    "i32": "int",
    "u32": "unsigned int",
    "i64": "long",
    "bool": "bool",
}

_ANONYMOUS = re.compile(r"(?:\(anonymous namespace\)|\{anonymous\}|<unnamed>)\s*::")
_NAME = re.compile(r"((?:::)?(?:[A-Za-z_]\w*::)*)([A-Za-z_]\w*)(<.*>)?(?:\((.*)\))?", re.ASCII)
_ALLOWED = re.compile(r"[\w :<>,*&()+\-.|!]{1,2000}", re.ASCII)  # Nothing that ends a statement or a line.
_WHOLE_FIELD = re.compile(r"(?<![\w}])\{(\w+)\}(?![\w{])")


def is_cpp(symbol: str) -> bool:
    """An identifier alone is an exported name."""
    return any(mark in symbol for mark in ("::", "<", "("))


def tidy(name: str) -> str:
    """With the usual spacing, and without anonymous namespaces, which source never names."""
    name = re.sub(r" ?(::|[<>(),]) ?", r"\1", " ".join(_ANONYMOUS.sub("", name).split()))
    return re.sub(r"(\b[A-Za-z_]\w*|>) ?([*&]+)", r"\1 \2", re.sub(r">(?=\w)", "> ", name)).replace(",", ", ")


def _is_balanced(text: str) -> bool:
    shorter = re.sub(r"\([^()]*\)", "", text)
    return not {"(", ")"} & {*text} if shorter == text else _is_balanced(shorter)


@dataclass(frozen=True)
class CppName:
    scope: str  # Such as `lib::detail::`.
    name: str
    arguments: str = ""  # A template's, in their brackets.
    parameters: str | None = None  # They choose among overloads.

    @property
    def callee(self) -> str:
        """What a call to it starts with."""
        return self.scope + self.name + self.arguments

    def __str__(self) -> str:
        return self.callee + ("" if self.parameters is None else f"({self.parameters})")


def find_name(text: str) -> CppName | None:
    """None unless it is a name and nothing more, so that it can be written into a source."""
    if not _ALLOWED.fullmatch(text := tidy(text)):
        return None
    start = len(text)
    while text.endswith(")") and start > 0 and (start == len(text) or not _is_balanced(text[start:])):
        start = max(text.rfind("(", 0, start), 0)
    parts = _NAME.fullmatch(text[:start])
    if not parts or parts[4] is not None or not _is_balanced(parts[0]):
        return None
    if (outside := re.sub(r"\([^()]*\)", "", parts[0])).count("<") != outside.count(">"):
        return None
    return CppName(parts[1], parts[2], parts[3] or "", text[start + 1 : -1] if text[start:] else None)


def parse_name(text: str) -> CppName:
    if name := find_name(text):
        return name
    raise UsageError(
        f"`{text[:200]}` is not a C++ name. Write it as `space::name<arguments>`, with no return type, "
        "and add `(its parameters)` only to choose among overloads."
    )


def with_types(template: str, dtypes: Mapping[str, DType]) -> str:
    """Fills the fields that stand for a whole type, as `{src}` does in `narrow<{src}>`."""

    def spell(field: re.Match[str]) -> str:
        if field[1] not in dtypes or not re.search("[<(]", template[: field.start()]):
            return field[0]
        if (dtype := dtypes[field[1]].name) not in CUDA_TYPES:
            raise UsageError(f"CUDA has no type for {dtype}. Give yours in `tokens`, or leave its ops out.")
        return CUDA_TYPES[dtype]

    return _WHOLE_FIELD.sub(spell, template)
