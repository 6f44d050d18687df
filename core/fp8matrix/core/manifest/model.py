"""The manifest, `fp8matrix.toml`: its schema, and reading it."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveInt,
    Tag,
    ValidationError,
)
from pydantic_core import ErrorDetails

from fp8matrix.core.errors import UsageError, suggestion
from fp8matrix.core.text.toml_errors import syntax_problem

FILE_NAME = "fp8matrix.toml"
MAX_BYTES = 1 << 20


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, use_attribute_docstrings=True)


def _text_or_table(value: object) -> str:
    return "<table>" if isinstance(value, dict | Table) else "<text>"


Number = Annotated[float, Field(allow_inf_nan=False)]


class Lookup(Table):
    """Text read from the host's source."""

    file: str
    pattern: str
    """A regular expression with one group. Every match must give the same text."""


Text = Annotated[
    Annotated[str, Tag("<text>")] | Annotated[Lookup, Tag("<table>")], Discriminator(_text_or_table)
]


class ArrayArg(Table):
    """A device array of sizes, such as a shape followed by strides."""

    array: Annotated[list[str], Field(min_length=1)]
    type: str
    null_if_contiguous: bool = False


Arg = Annotated[
    Annotated[str, Tag("<text>")] | Annotated[ArrayArg, Tag("<table>")], Discriminator(_text_or_table)
]


class Requires(Table):
    """What callers must provide. Other cases are skipped, and shown as skipped."""

    alignment: PositiveInt = 1
    """Of every operand's address, in bytes."""
    multiple: PositiveInt = 1
    """Of the number of elements."""
    multiple_of: dict[str, PositiveInt] = {}
    """Of the named sizes of a scaled op or of your own, such as `cols` or a matmul's `k`."""
    at_most: dict[str, PositiveInt] = {}
    """The largest value of such a size."""
    max_numel: PositiveInt | None = None
    contiguous: bool = False
    not_empty: bool = False


class Sentinel(Table):
    """An index with a meaning of its own."""

    index: Literal["max", -1]
    means: Literal["zero", "skip"]


class Cases(Table):
    """Runs only these cases and a few of the biggest, for code that compiles anew for each shape."""

    only: list[str]
    """Patterns of case ids."""
    reason: str


class Entry(Table):
    ops: Annotated[list[str], Field(min_length=1)]
    """Op ids, or patterns with `*` and `{a,b}`."""
    requires: Requires = Requires()
    cases: Cases | None = None
    sentinel: Sentinel | None = None
    in_place: bool = False
    """`out` holds `x` on entry, and `x` is not passed."""
    column_major: list[str] = []
    """Operands of a scaled op, or of your own, that it takes column by column."""
    inverse_scale: bool = False
    """Its f32 scales are reciprocals: a quantize multiplies by them, and a dequantize or matmul divides."""
    result: str | None = None
    """A matmul's output type: `bf16` (the default), `f16` or `f32`."""
    tokens: dict[str, Text] = {}
    """Overrides the manifest's tokens."""
    names: dict[str, Text] = {}
    """Overrides the manifest's names."""
    unsupported: str | None = None
    """Why these ops are absent on purpose."""


Threads = Annotated[int, Field(ge=1, le=1024)]
Block = Annotated[
    Annotated[Threads, Tag("<number>")]
    | Annotated[list[Threads], Field(min_length=1, max_length=3), Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list) else "<number>"),
]


class Kernel(Entry):
    module: str | None = None
    """The stem of the kernel's file. It may be left out when there is one source."""
    symbol: Text | None = None
    """The name that the host asks for, with fields such as `{name}`, `{dtype}`, `{src}` and `{dst}`."""
    args: list[Arg] | None = None
    """The kernel's parameters, in order."""
    threads: str | None = None
    """How many threads to launch. The default is one for each element."""
    grid: Annotated[list[str], Field(min_length=1, max_length=3)] | None = None
    """How many blocks to launch along x, y and z, in place of `threads`."""
    block: Block | None = None
    """Threads in a block, or along its x, y and z. The default is 256, or the kernel's launch bound."""
    shared_bytes: str | None = None
    """Dynamic shared memory."""
    rank: PositiveInt | None = None
    """For a kernel of one rank: lower ranks get leading ones, and higher ranks are skipped."""


class Function(Entry):
    call: str | None = None
    """`file.py:function`. The function's name may hold the same fields as a symbol."""
    arrays: Literal["numpy", "torch", "jax", "cupy", "any"] = "numpy"
    """`any` is for interop ops, whose tensors come from the producer."""
    compiler: Literal["triton", "inductor"] | None = None
    """What generates its GPU code, so that it can be retargeted. Triton is recognised by its import."""
    native_only: str | None = None
    """The vendor library that does its work. It is then untested on other architectures than the GPU's."""
    wrap: str | None = None
    """A function of the same file, applied to this one as a decorator would be."""
    out: bool = False
    """Pass the output as `out=`, so that poison and guard bytes apply."""
    kwargs: dict[str, Any] = {}
    """Extra arguments. `"{dst}"`, `"{src}"`, `"{dtype}"` and `"{index}"` become the library's dtype.

    `"{dst.name}"` and so on become its name, such as `float8_e5m2`.
    """


class Input(Table):
    """An input with limits on its values."""

    type: str
    """Its dtype and its shape, such as `f32[rows, 1]`."""
    min: Number | None = None
    max: Number | None = None
    below: str | None = None
    """It is an index along an axis of this size."""
    distinct: bool = False
    """No index comes twice."""


class SizeLimits(Table):
    """The values of a size for which an op is defined."""

    multiple_of: PositiveInt = 1
    min: NonNegativeInt = 1
    max: PositiveInt | None = None


InputType = Annotated[
    Annotated[str, Tag("<text>")] | Annotated[Input, Tag("<table>")], Discriminator(_text_or_table)
]


class OpDefinition(Table):
    id: str
    inputs: Annotated[dict[str, InputType], Field(min_length=1, max_length=16)]
    """Each one's dtype and shape, such as `bf16[rows, cols]`, in the order that functions take them."""
    outputs: Annotated[dict[str, str], Field(min_length=1, max_length=8)]
    """In the order that functions return them. One with an input's name is that input, updated in place."""
    sizes: dict[str, SizeLimits] = {}
    relative_error: Annotated[Number, Field(ge=0, lt=1)] = 0
    """Allowed before the one rounding."""
    absolute_error: Annotated[Number, Field(ge=0)] = 0
    """Allowed as well, for sums whose terms cancel."""


class OwnOp(OpDefinition):
    """An op of the kernel set's own."""

    id: Annotated[str, Field(pattern=r"^custom(\.[a-z0-9_]+)+$", max_length=100)]
    reference: Annotated[str, Field(pattern=r"^.+\.py:\w+$")]
    """`file.py:function`. It takes the inputs' exact values, and returns the outputs' before rounding."""

    @property
    def place(self) -> tuple[str, str]:
        file, _, name = self.reference.rpartition(":")
        return file, name


class Resolve(Table):
    """Names that must resolve, with no op behind them."""

    module: str | None = None
    symbols: list[Text] = []
    file: str | None = None
    """A list written by the host's own test: `symbol` or `module symbol` on each line."""


class Manifest(Table):
    """Describes a kernel set to fp8matrix."""

    name: Annotated[str, Field(pattern=r"^[^\s/\\](?:[^/\\\n]{0,62}[^\s/\\])?$")]
    profile: str | None = None
    """A bundled set of naming and calling conventions, such as `candle`."""
    sources: list[str] = []
    """Globs of `.cu`, `.ptx`, `.cubin` or `.fatbin` files."""
    exclude: list[str] = []
    includes: list[str] = []
    data: list[str] = []
    """Globs or folders that the functions read, and that a bundle would otherwise leave out."""
    flags: list[str] = []
    """For nvcc."""
    archs: list[str] = []
    """`native` stands for this machine's GPUs."""
    host_root: str = "."
    """The folder that look-ups read from."""
    packages: list[str] = []
    """Python packages whose installed versions are this target's version. `a|b` takes whichever is there."""
    install: str | None = None
    """The command that installs them."""
    agrees_with: str | None = None
    """Another target that should give the same bits."""
    dialect: dict[str, dict[str, str]] = {}
    """By format, or for `all`. Once an axis is declared, any other behaviour on it is wrong."""
    tokens: dict[str, Text] = {}
    """How the host spells each dtype inside a kernel's name."""
    names: dict[str, Text] = {}
    """What the host calls each op, such as `select = "is"` or `"index.add" = "ia"`."""
    op: Annotated[list[OwnOp], Field(max_length=1000)] = []
    kernel: list[Kernel] = []
    function: list[Function] = []
    resolve: list[Resolve] = []


_TABLES: dict[str, type[Table]] = {
    "op": OwnOp,
    "inputs": Input,
    "sizes": SizeLimits,
    "kernel": Kernel,
    "function": Function,
    "resolve": Resolve,
    "requires": Requires,
    "sentinel": Sentinel,
    "cases": Cases,
    "args": ArrayArg,
}
_PATTERNS = {
    "name": "have 1 to 64 characters, with no slash and no space at either end",
    "id": "be `custom.` and a name of small letters, digits and underscores",
    "reference": "be `file.py:function`",
}


def _problem(error: ErrorDetails) -> str:
    path = [part for part in error["loc"] if not str(part).startswith("<")]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    if error["type"] == "extra_forbidden":
        parents = [part for part in path[:-1] if isinstance(part, str)]
        parents = parents[:2] if parents[:1] == ["op"] else parents  # What follows is the user's own name.
        table = _TABLES.get(parents[-1], Lookup) if parents else Manifest
        if path[-1] in Manifest.model_fields:
            return (
                f"unknown key `{key}`. Move `{path[-1]}` above the first table: TOML puts it inside this one."
            )
        return f"unknown key `{key}`. {suggestion(str(path[-1]), table.model_fields)}"
    if error["type"] == "missing":
        return f"`{key}` is missing. Add it."
    if error["type"] == "list_type" and isinstance(error["input"], dict):
        return f"`{key}` is a list of tables. Write `[[{key}]]`."
    if error["type"] == "list_type":
        return f"`{key}` must be a list. Put its value in brackets."
    if error["type"] == "string_pattern_mismatch":
        return f"`{key}` must {_PATTERNS[str(path[-1])]}."
    return f"`{key}`: {error['msg']}, not {error['input']!r}."


def read_manifest(path: Path) -> Manifest:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: it is larger than {MAX_BYTES:,} bytes. Use op patterns to shorten it.")
        return Manifest.model_validate(tomllib.loads(text := path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: it is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: {syntax_problem(error, text)}") from None
    except OSError as error:
        raise UsageError(f"{path}: {error}") from None
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        problems = sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise UsageError("\n".join(f"{path}: {_problem(each)}" for each in problems[:5])) from None
