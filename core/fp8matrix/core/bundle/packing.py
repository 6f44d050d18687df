"""From a folder to a bundle, and back."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fp8matrix.core.bundle import archive
from fp8matrix.core.bundle.record import Bundle
from fp8matrix.core.bundle.survey import Survey, survey
from fp8matrix.core.errors import UsageError
from fp8matrix.core.kernelset.files import read_source
from fp8matrix.core.kernelset.stand_ins import INDEX, stand_in


@contextmanager
def _paths_from(top: Path) -> Iterator[None]:
    """Where a checkout or an upload lies is nothing that its sender should see."""
    try:
        yield
    except UsageError as error:
        message = str(error).replace(f"{top}/", "").replace(f" in {top}", " in the top folder")
        raise type(error)(message) from None


def _bundle(found: Survey, index: archive.Index, files: archive.Files, data: bytes) -> Bundle:
    return Bundle(archive.digest(index, files), data, found.contents(index.manifest), read_source(found.path))


def _laid_out(found: Survey) -> tuple[archive.Index, archive.Files]:
    """Paths start at the lowest folder that holds everything, so it does not matter where that lies."""
    tree = found.tree
    top = os.path.commonpath([folder or "/" for folder in tree.folders]).rstrip("/")

    def inside(path: Path | str) -> str:
        return str(path)[len(top) + 1 :] or "."

    files: dict[str, Path | bytes] = {inside(file): b"" for file in found.excluded}
    files |= {inside(file): tree.rewritten.get(file, file) for file in tree.files}
    links = {inside(link): inside(target) for link, target in sorted(tree.links.items())}
    folders = set(map(inside, tree.folders))
    parents = {path.rpartition("/")[0] for path in (*files, *links, *folders)}
    kinds = {stand_in(inside(path)): "/" * os.path.isdir(path) for path in sorted(tree.left_out)}  # noqa: PTH112
    left_out = sorted(name + kinds[name] for name in kinds.keys() - {*files, *links, *folders, INDEX})
    empty = sorted(folders - parents - {"."})
    return archive.Index(manifest=inside(found.path), folders=empty, links=links, left_out=left_out), files


def pack(manifest: Path, boundary: Path, *, is_commit: bool = False) -> Bundle:
    """The manifest and the files that it leads to. Nothing outside `boundary` is read."""
    top, spelt = boundary.resolve(), manifest.absolute()
    start = next((each for each in (boundary.absolute(), top) if spelt.is_relative_to(each)), None)
    name = str(spelt.relative_to(start)) if start else os.path.relpath(manifest.resolve(), top)
    with _paths_from(top):
        index, files = _laid_out(found := survey(top, name, is_commit=is_commit))
        return _bundle(found, index, files, archive.write(index, files))


def read_bundle(data: bytes) -> Bundle:
    """Verifies an upload. What it says of itself is found anew from its files."""
    with (
        tempfile.TemporaryDirectory(prefix="fp8matrix-") as scratch,
        _paths_from(top := Path(scratch).resolve()),
    ):
        index, files = archive.extract(data, top)
        found = survey(top, index.manifest)
        # A worker could read the paths of any other in another way than they were checked here.
        if any(path.read_bytes() != text for path, text in found.tree.rewritten.items()):
            raise UsageError("its `compile_commands` is not as fp8matrix packs it. Use `fp8matrix submit`.")
        return _bundle(found, index, files, data)


def unpack(bundle: Bundle, folder: Path) -> Path:
    """Into a folder that is empty or not there. Returns the manifest's path."""
    return folder / archive.extract(bundle.data, folder)[0].manifest
