"""Loads a target: a bundled one by name, or any folder with a manifest."""

import re
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from fp8matrix.core import dialects
from fp8matrix.core.archs import CPU, in_order, parse_arch
from fp8matrix.core.dtypes import FP8, Format, parse_dtype
from fp8matrix.core.errors import UsageError, unknown
from fp8matrix.core.manifest import FILE_NAME, Manifest, read_manifest
from fp8matrix.worker.kernelset.bind import Binder, assign, at
from fp8matrix.worker.kernelset.files import content_hash, find_modules, with_headers
from fp8matrix.worker.kernelset.target import DEFAULT_ARCHS, RESOLVE, FunctionBinding, Target

_BUNDLED = Path(__file__).with_name("bundled")
_PROFILES = Path(__file__).with_name("profiles")
_ARCH_FLAG = re.compile(r"-(arch|code|gencode|-gpu-architecture|-gpu-code|-generate-code)\b")

BUNDLED = tuple(sorted(path.parent.name for path in _BUNDLED.glob(f"*/{FILE_NAME}")))


def locate(typed: str) -> Path:
    if typed.lower() in BUNDLED:
        return _BUNDLED / typed.lower() / FILE_NAME
    path = Path(typed).expanduser()
    if path.is_file() and path.suffix == ".toml":
        return path
    if (path / FILE_NAME).is_file():
        return path / FILE_NAME
    if path.exists():
        raise UsageError(f"there is no {FILE_NAME} in `{typed}`. `fp8matrix init` drafts one for a folder.")
    nearby = (str(found.parent) for found in path.parent.glob(f"*/{FILE_NAME}"))
    raise unknown("target or folder", typed, (*BUNDLED, *nearby))


def _declared(tables: Mapping[str, Mapping[str, str]]) -> dict[str, dict[str, str]]:
    declared: dict[str, dict[str, str]] = {fmt.name: {} for fmt in FP8}
    for key in sorted(tables, key=lambda key: key != "all"):
        with at(f"`dialect.{key}`"):
            formats = [fmt for fmt in FP8 if key == "all" or fmt is parse_dtype(key)]
            if not formats:
                raise UsageError("only FP8 formats have dialects.")
            for axis, choice in tables[key].items():
                _declare(declared, formats, axis, choice)
    return declared


def _declare(declared: dict[str, dict[str, str]], formats: list[Format], axis: str, choice: str) -> None:
    having = [fmt for fmt in formats if axis in dialects.choices(fmt)]
    if not having:
        raise unknown("axis", axis, (known for fmt in formats for known in dialects.choices(fmt)))
    for fmt in having:
        if choice not in (known := dialects.choices(fmt)[axis]):
            raise UsageError(f"`{axis}` of {fmt} cannot be `{choice}`. Choose from {', '.join(known)}.")
        declared[fmt.name][axis] = choice


def _profile(manifest: Manifest) -> Manifest:
    if manifest.profile is None:
        return Manifest(name=manifest.name)
    known = {path.stem: path for path in _PROFILES.glob("*.toml")}
    if manifest.profile not in known:
        raise unknown("profile", manifest.profile, known)
    return read_manifest(known[manifest.profile])


def _installed(package: str) -> str:
    try:
        return metadata.version(package)
    except (metadata.PackageNotFoundError, ValueError):
        raise UsageError(f"`packages`: `{package}` is not installed. Install it, or remove it.") from None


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
    root, profile = path.resolve().parent, _profile(own)
    manifest = own.model_copy(
        update={"tokens": profile.tokens | own.tokens, "names": profile.names | own.names}
    )
    if own.name.lower() in BUNDLED and root.parent != _BUNDLED.resolve():
        raise UsageError(f"`name`: `{own.name}` is a bundled target. Choose another.")
    for include in own.includes:
        if not (root / include).is_dir():
            raise UsageError(f"`includes`: there is no folder `{include}` in {root}.")
    for flag in filter(_ARCH_FLAG.match, own.flags):
        raise UsageError(f"`flags`: `{flag}` would override the architecture under test. List it in `archs`.")
    modules = find_modules(root, own.sources, own.exclude)
    binder = Binder(manifest, root, modules)
    entries = assign(profile.kernel, f"profile {own.profile}: kernel") | assign(own.kernel, "kernel")
    kernels = {op.id: binder.kernel(op, entry, place) for op, (place, entry) in entries.items()}
    for number, names in enumerate((*own.resolve, *profile.resolve), 1):
        kernels |= {f"{RESOLVE}{b.module}.{b.symbol}": b for b in binder.names(names, f"resolve[{number}]")}
    functions = {
        op.id: binder.function(op, entry, place)
        for op, (place, entry) in assign(own.function, "function").items()
    }
    if not kernels and not functions:
        raise UsageError("it lists nothing to test. Add a [[kernel]], a [[function]] or a `profile`.")
    called = {op: binding for op, binding in functions.items() if isinstance(binding, FunctionBinding)}
    for op in sorted(op for op in kernels.keys() & called.keys() if called[op].arrays != "numpy"):
        raise UsageError(f"`{op}` has both a kernel and a function on the GPU. Keep one of them.")

    with at("`archs`"):
        archs = [parse_arch(arch) for arch in own.archs] or [*(DEFAULT_ARCHS if kernels else ())]
    if any(b.arrays == "numpy" or (b.arrays != "cupy" and not own.archs) for b in called.values()):
        archs.append(CPU)
    sources = with_headers(
        root, (root / file for module in modules.values() for file in module.files), own.includes
    )
    files = {path, *sources, *binder.host.read, *(root / binding.file for binding in called.values())}
    packages = {package: _installed(package) for package in own.packages}
    return Target(
        name=own.name,
        version=_version(packages, content_hash(files) if modules or not packages else None),
        manifest=path.resolve(),
        archs=tuple(in_order(archs)),
        packages=packages,
        modules=modules,
        flags=(*own.flags, *(f"-I{include}" for include in own.includes)),
        includes=tuple(own.includes),
        declared=_declared({**profile.dialect, **own.dialect}),
        kernels=kernels,
        functions=functions,
        pinned_archs=bool(own.archs),
    )


def load_target(typed: str) -> Target:
    path = locate(typed)
    manifest = read_manifest(path)
    with at(path):
        return _load(path, manifest)
