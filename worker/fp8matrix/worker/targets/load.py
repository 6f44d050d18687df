"""Loads a target: a bundled one by name, or any folder with a manifest."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from fp8matrix.core.errors import UsageError, at, unknown
from fp8matrix.core.formats.dialects import Axis
from fp8matrix.core.formats.dtypes import FP8, Format, parse_dtype
from fp8matrix.core.kernelset.defaults import own_archs, wants_native
from fp8matrix.core.kernelset.files import content_hash, find_modules
from fp8matrix.core.kernelset.gather import gather, nvcc_flags
from fp8matrix.core.kernelset.profiles import profile_of
from fp8matrix.core.kernelset.tree import Tree
from fp8matrix.core.manifest.bundled import BUNDLED, is_bundled
from fp8matrix.core.manifest.model import FILE_NAME, Manifest, read_manifest
from fp8matrix.core.results.cells import RESOLVE
from fp8matrix.suites.catalog import Catalog
from fp8matrix.suites.op import Exchange
from fp8matrix.worker.bindings import adapters
from fp8matrix.worker.bindings.bind import Binder, assign
from fp8matrix.worker.bindings.functions import FunctionBinding, bind_function
from fp8matrix.worker.bindings.kernels import KernelBinder
from fp8matrix.worker.bindings.own_ops import catalog_with
from fp8matrix.worker.bindings.target import Target, bound

_ARCH_FLAG = re.compile(r"-(arch|code|gencode|-gpu-architecture|-gpu-code|-generate-code)\b")

ENTRY_POINTS = "fp8matrix.targets"
MANIFESTS = {name: Path(__file__).parents[1] / "bundled" / name / FILE_NAME for name in BUNDLED}


@cache
def bundled() -> dict[str, Path]:
    """The manifests of the targets that have a name: ours, and those of packages with an entry point.

    An entry point names a package that holds a manifest. The package is found, and not imported.
    """
    plugged = {}
    for point in metadata.entry_points(group=ENTRY_POINTS):
        top, *rest = point.module.split(".")
        for folder in getattr(find_spec(top), "submodule_search_locations", None) or ():
            plugged[point.name.lower()] = Path(folder, *rest, FILE_NAME)
    return dict(sorted((plugged | MANIFESTS).items()))


def locate(typed: str) -> Path:
    # Ours are tried first, since listing entry points takes a while.
    if found := MANIFESTS.get(typed.lower()) or ("/" not in typed and bundled().get(typed.lower())):
        return found
    path = Path(typed).expanduser()
    if path.is_file() and path.suffix == ".toml":
        return path
    if (path / FILE_NAME).is_file():
        return path / FILE_NAME
    if path.exists():
        raise UsageError(f"there is no {FILE_NAME} in `{typed}`. `fp8matrix init` drafts one for a folder.")
    nearby = (str(found.parent) for found in path.parent.glob(f"*/{FILE_NAME}"))
    raise unknown("target or folder", typed, (*bundled(), *nearby))


def _declared(catalog: Catalog, tables: Mapping[str, Mapping[str, str]]) -> dict[str, dict[str, str]]:
    declared: dict[str, dict[str, str]] = {fmt.name: {} for fmt in FP8}
    for key in sorted(tables, key=lambda key: key != "all"):
        with at(f"`dialect.{key}`"):
            formats = [fmt for fmt in FP8 if key == "all" or fmt is parse_dtype(key)]
            if not formats:
                raise UsageError("only FP8 formats have dialects.")
            axes = {fmt: catalog.axes(fmt) for fmt in formats}
            for axis, choice in tables[key].items():
                _declare(declared, axes, axis, choice)
    return declared


def _declare(
    declared: dict[str, dict[str, str]], axes: dict[Format, dict[str, Axis]], axis: str, choice: str
) -> None:
    having = [fmt for fmt in axes if axis in axes[fmt]]
    if not having:
        raise unknown("axis", axis, (name for each in axes.values() for name in each))
    for fmt in having:
        if choice not in (known := axes[fmt][axis].choices):
            raise UsageError(f"`{axis}` of {fmt} cannot be `{choice}`. Choose from {', '.join(known)}.")
        declared[fmt.name][axis] = choice


def _installed(packages: Iterable[str]) -> dict[str, str | None]:
    """Each package's version, under the first of its names that is installed."""
    versions: dict[str, str | None] = {}
    for names in (package.split("|") for package in packages):
        found = ((name, each.version) for name in names for each in metadata.distributions(name=name or "?"))
        versions.update([next(found, (names[0], None))])
    return versions


def _version(packages: Mapping[str, str], content: str | None) -> str:
    """The first package's version, with the rest after a plus, as PEP 440 orders them."""
    if not packages:
        return content or ""
    (_, first), *others = packages.items()
    public, _, local = first.partition("+")
    extras = [
        local,
        *(f"{name}.{version}".replace("_", ".").replace("+", ".") for name, version in others),
        content,
    ]
    return "+".join(filter(None, (public, ".".join(filter(None, extras)))))


def _load(path: Path, own: Manifest) -> Target:
    root, profile = path.resolve().parent, profile_of(own)
    manifest = own.model_copy(
        update={"tokens": profile.tokens | own.tokens, "names": profile.names | own.names}
    )
    is_ours = is_bundled(root)
    if own.name.lower() in BUNDLED and not is_ours:
        raise UsageError(f"`name`: `{own.name}` is a bundled target. Choose another.")
    for flag in filter(_ARCH_FLAG.match, own.flags):
        raise UsageError(f"`flags`: `{flag}` would override the architecture under test. List it in `archs`.")
    modules = find_modules(root, own.sources, own.exclude)
    gather(tree := Tree(), path.resolve(), own, modules)
    catalog = catalog_with(own.op)
    for number, each in enumerate(own.op, 1):
        if not (root / each.place[0]).is_file():
            raise UsageError(f"`op[{number}]`: there is no `{each.place[0]}` in {root}. Correct `reference`.")
    binder = Binder(manifest, root, catalog)
    of_kernels = KernelBinder(binder, modules)
    entries = assign(catalog, profile.kernel, f"profile {own.profile}: kernel")
    entries |= assign(catalog, own.kernel, "kernel")
    kernels = bound(
        {op: e for op, e in entries.items() if not isinstance(op.rule, Exchange)}, of_kernels.kernel
    )
    for number, names in enumerate((*own.resolve, *profile.resolve), 1):
        named = of_kernels.names(names, f"resolve[{number}]")
        kernels |= {f"{RESOLVE}{b.module}.{b.symbol}": b for b in named}
    functions = bound(assign(catalog, own.function, "function"), partial(bind_function, binder))
    if is_ours:
        kernels, functions = adapters.with_tokens(kernels, own.tokens), adapters.written(functions, root)
    if not kernels and not functions:
        raise UsageError("it lists nothing to test. Add a [[kernel]], a [[function]] or a `profile`.")
    for op in (each.id for each in own.op if each.id not in kernels | functions):
        raise UsageError(
            f"nothing stands behind `{op}`. Name it in the `ops` of a [[kernel]] or a [[function]]."
        )
    called = {op: binding for op, binding in functions.items() if isinstance(binding, FunctionBinding)}
    for op in sorted(op for op in kernels.keys() & called.keys() if called[op].arrays != "numpy"):
        raise UsageError(f"`{op}` has both a kernel and a function on the GPU. Keep one of them.")

    with at("`archs`"):
        archs = own_archs(own, bool(kernels), {binding.stack for binding in called.values()})
    installed = _installed(own.packages)
    packages = {name: version for name, version in installed.items() if version}
    absent = " ".join(name for name in installed if name not in packages)
    is_release = packages and not modules and (is_ours or path in bundled().values())
    content = None if is_release else content_hash(tree.files, root if called or own.op else None)
    return Target(
        name=own.name,
        version=_version(packages, content),
        manifest=path.resolve(),
        archs=archs,
        packages=packages,
        modules=modules,
        flags=nvcc_flags(own),
        includes=tuple(own.includes),
        declared=_declared(catalog, {**profile.dialect, **own.dialect}),
        kernels=kernels,
        functions=functions,
        catalog=catalog,
        own_ops=tuple(own.op),
        native=wants_native(own),
        missing=f"It is not installed: {own.install or f'pip install {absent}'}" if absent else None,
        agrees_with=own.agrees_with,
    )


def load_target(typed: str) -> Target:
    path = locate(typed)
    manifest = read_manifest(path)
    with at(path):
        return _load(path, manifest)
