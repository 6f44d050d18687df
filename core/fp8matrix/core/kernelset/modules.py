"""A manifest's modules: from `sources` or the real build's commands, with the files that it swaps in."""

from collections import Counter
from dataclasses import replace
from os.path import normpath
from pathlib import Path, PurePosixPath

from fp8matrix.core.errors import UsageError, at, unknown
from fp8matrix.core.kernelset.compile_commands import Database
from fp8matrix.core.kernelset.files import BUILT, Module, as_modules, find_sources, module_name, without
from fp8matrix.core.kernelset.images import ArchRange, Command
from fp8matrix.core.kernelset.tree import Tree
from fp8matrix.core.manifest.model import Manifest, Swap


def _distinct_names(files: list[str]) -> dict[str, str]:
    """A real build may have one stem in several folders. Those get folders in front, as in `fp8_common`."""
    names = {file: module_name(file) for file in files}
    folders = {file: [each for each in PurePosixPath(file).parent.parts if each != ".."] for file in files}
    while True:
        counts = Counter(names.values())
        shared = [file for file in files if counts[names[file]] > 1 and folders[file]]
        if not shared:
            return names
        names |= {file: f"{folders[file].pop()}_{names[file]}" for file in shared}


def _swap(tree: Tree, root: Path, swap: Swap, modules: dict[str, Module]) -> None:
    ranges = [ArchRange.parse(text) for text in swap.archs]
    for name, file in swap.modules.items():
        tree.spend(len(ranges))
        if name not in modules:
            raise unknown("module", name, modules)
        if not modules[name].is_source or not file.endswith(".cu"):
            raise UsageError(f"only a `.cu` file can take the place of another, and `{file}` would not.")
        if not tree.find(root, file):
            raise UsageError(f"there is no `{file}` in {root}. Correct the path.")
        swaps = (*modules[name].swaps, *((each, normpath(file)) for each in ranges))
        modules[name] = replace(modules[name], swaps=swaps)


def _from_database(
    tree: Tree, root: Path, name: str, manifest: Manifest, files: list[str]
) -> dict[str, Module]:
    """`files` are those that `sources` chose of the build's, if it chose."""
    database = Database(tree, root, name)
    chosen = files or without(tree, list(database.commands), manifest.exclude)
    for file in (file for file in chosen if not tree.find(root, file)):
        raise UsageError(f"it compiles `{file}`, which is not in {root}. Run the build, or `exclude` it.")
    for file in (file for file in chosen if database.commands.get(normpath(file)) == []):
        raise UsageError(
            f"the command for `{file}` does not run nvcc, whose flags alone are read. `exclude` it."
        )
    names = _distinct_names([file for file in chosen if not file.endswith(BUILT)])
    modules = {
        stem: replace(module, commands=tuple(database.commands.get(normpath(module.files[0]), ())))
        for stem, module in as_modules(chosen, lambda file: names.get(file) or module_name(file)).items()
    }
    if not (kept := [command for module in modules.values() for command in module.commands]):
        raise UsageError("it compiles none of the sources. Correct `sources` and `exclude`, or remove it.")
    excluded = () if files else sorted(database.commands.keys() - {*chosen})  # `exclude` must still match.
    database.keep([*kept, *(Command(file, () if file.endswith(".cu") else ("-x=cu",)) for file in excluded)])
    return modules


def modules_of(tree: Tree, root: Path, manifest: Manifest) -> dict[str, Module]:
    files = find_sources(tree, root, manifest.sources)
    if files or manifest.compile_commands is None:
        swapped_in = {normpath(file) for swap in manifest.swap for file in swap.modules.values()}
        files = [file for file in without(tree, files, manifest.exclude) if normpath(file) not in swapped_in]
    if manifest.compile_commands is None:
        modules = as_modules(files)
    else:
        with at("`compile_commands`"):
            modules = _from_database(tree, root, manifest.compile_commands, manifest, files)
    for number, swap in enumerate(manifest.swap, 1):
        with at(f"`swap[{number}]`"):
            _swap(tree, root, swap, modules)
    return modules


def commands_of(modules: dict[str, Module]) -> list[Command]:
    return [command for module in modules.values() for command in module.commands]
