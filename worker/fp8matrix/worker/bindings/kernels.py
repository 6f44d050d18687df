"""The kernel or the launcher behind an op: its name, and how it is called."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from fp8matrix.core.errors import UsageError, at, unknown
from fp8matrix.core.formats.cpp import is_cpp, parse_name
from fp8matrix.core.formats.symbols import meaning
from fp8matrix.core.kernelset.files import Module
from fp8matrix.core.manifest.kernels import CudaEntry, Kernel, Launcher
from fp8matrix.core.manifest.model import Resolve
from fp8matrix.suites.op import Computed, Op
from fp8matrix.suites.plan import Traits
from fp8matrix.worker.bindings.bind import Binder
from fp8matrix.worker.bindings.needs import Needs, needs_of
from fp8matrix.worker.bindings.signature import (
    Argument,
    Array,
    Geometry,
    Signature,
    Stream,
    String,
    check_operands,
    leaves,
    parse_argument,
)


@dataclass(frozen=True)
class KernelBinding:
    module: str
    symbol: str
    meanings: frozenset[str]  # Of the names that would be the same kernel, spelled another way.
    place: str  # Its entry in the manifest, for messages.
    signature: Signature | None = None  # None for a name with no op behind it.
    needs: Needs = field(default_factory=lambda: Needs(Traits()))


@dataclass(frozen=True)
class LauncherBinding(KernelBinding):
    success: int | str | None = None  # As the manifest has it.


def _geometry(entry: Kernel, op: Op, place: str) -> Geometry:
    with at(f"`{place}.threads`"):
        threads = op.size(entry.threads or op.threads, entry.rank)
    with at(f"`{place}.grid`"):
        if entry.grid and entry.threads:
            raise UsageError("`threads` also gives the launch's size. Keep one of them.")
        grid = tuple(op.size(size, entry.rank) for size in entry.grid or ())
    with at(f"`{place}.block`"):
        axes = [entry.block] if isinstance(entry.block, int | str) else entry.block or []
        block = tuple(op.size(str(size), entry.rank) for size in axes)
    with at(f"`{place}.shared_bytes`"):
        shared = op.size(entry.shared_bytes, entry.rank) if entry.shared_bytes else None
    return Geometry(threads, grid, block, shared)


def _is_for_the_host(argument: Argument) -> bool:
    return isinstance(argument, Stream | String) or (isinstance(argument, Array) and argument.on_host)


class KernelBinder:
    def __init__(self, binder: Binder, modules: Mapping[str, Module]) -> None:
        self._binder, self._modules = binder, modules
        self._signatures: dict[tuple[str, ...], Signature] = {}

    def _module(self, name: str | None) -> str:
        if not self._modules:
            raise UsageError("there are no `sources`. List the kernels' files at the top of the manifest.")
        if name is None and len(self._modules) > 1:
            raise UsageError(f"`module` is missing. Name one of {', '.join(self._modules)}.")
        if name is not None and name not in self._modules:
            raise unknown("module", name, self._modules)
        return name or next(iter(self._modules))

    def _signature(self, entry: CudaEntry, op: Op, place: str) -> Signature:
        if (key := (place, op.suite, op.name, op.granularity)) not in self._signatures:
            with at(f"`{place}.args`"):
                arguments = tuple(parse_argument(arg, op, entry.rank) for arg in entry.args or ())
                check_operands(arguments, op, entry.in_place)
                if isinstance(entry, Kernel) and any(map(_is_for_the_host, leaves(arguments))):
                    raise UsageError(
                        "a kernel takes no `stream`, text or `host` array. A host function is a [[launcher]]."
                    )
            geometry = _geometry(entry, op, place) if isinstance(entry, Kernel) else None
            self._signatures[key] = Signature(arguments, entry.rank, geometry)
        return self._signatures[key]

    def kernel(self, op: Op, entry: CudaEntry, place: str) -> KernelBinding:
        with at(f"`{place}`"):
            if entry.symbol is None or entry.args is None:
                raise UsageError("it needs `symbol` and `args`, or else `unsupported`.")
            module, needs = self._module(entry.module), needs_of(entry, op)
        with at(f"`{place}.symbol`"):
            template = self._binder.text(entry.symbol)
        signature = self._signature(entry, op, place)
        by_value, omitted = signature.by_value - op.scalars, op.optional - signature.by_value
        strided = signature.strided.intersection(op.outputs if isinstance(op.rule, Computed) else ())
        traits = replace(needs.traits, by_value=by_value, omitted=omitted, strided_outputs=strided)
        needs = replace(needs, traits=traits)
        symbol, meanings = self._binder.spell(template, op, entry, place)
        if not isinstance(entry, Launcher):
            return KernelBinding(module, symbol, meanings, place, signature, needs)
        with at(f"`{place}`"):
            if not self._modules[module].is_source:
                raise UsageError(f"module `{module}` is a built image, with no host code. List its .cu file.")
            return LauncherBinding(
                module, str(parse_name(symbol)), meanings, place, signature, needs, entry.success
            )

    def names(self, entry: Resolve, place: str) -> Iterator[KernelBinding]:
        with at(f"`{place}`"):
            wanted = [(entry.module, self._binder.host.text(symbol)) for symbol in entry.symbols]
            listed = self._binder.host.contents(entry.file) if entry.file else ""
            if "\0" in listed:  # Every name would be reported as missing.
                raise UsageError(f"`{entry.file}` has NUL bytes, as UTF-16 does. Save it as UTF-8.")
            for number, line in enumerate(listed.splitlines(), 1):
                match line.partition("#")[0].split():
                    case []:
                        pass
                    case [symbol]:
                        wanted.append((entry.module, symbol))
                    case [module, symbol]:
                        wanted.append((module, symbol))
                    case _:
                        raise UsageError(
                            f"line {number} of `{entry.file}` is neither `symbol` nor `module symbol`."
                        )
            if not wanted:
                raise UsageError("it names no symbol. Give `symbols`, or a `file` that lists some.")
            for named, typed in wanted:
                symbol = str(parse_name(typed)) if is_cpp(typed) else typed
                yield KernelBinding(self._module(named), symbol, frozenset({meaning(symbol)}), place)
