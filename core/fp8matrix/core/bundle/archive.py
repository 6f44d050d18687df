"""The file format: a .tar.gz of regular files, the first of which is an index."""

import gzip
import hashlib
import io
import os
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import IO, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from fp8matrix.core.bundle.record import MOST_FILES, MOST_PACKED_BYTES, MOST_UNPACKED_BYTES
from fp8matrix.core.errors import TooLargeError, UsageError
from fp8matrix.core.kernelset.stand_ins import INDEX, UNSAFE

MOST_INDEX_BYTES = 4 << 20
MOST_DEPTH = 32
LONGEST_PATH = 1024

_BLOCK = tarfile.BLOCKSIZE

Files = Mapping[str, Path | bytes]  # The bytes of each path, or where they are.


class Index(BaseModel):
    """What regular files cannot say. Links are kept so that `..` acts as it does in the checkout."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    format: Literal[1] = 1
    manifest: str
    folders: list[str] = []  # Those with no file.
    links: dict[str, str] = {}  # Each to a path from the top that holds no link.
    left_out: list[str] = []  # What lay beside its functions and was not packed. A folder ends in `/`.

    def text(self) -> bytes:
        """The index as it is stored and hashed. An empty `left_out` is omitted, so stored digests hold."""
        return self.model_dump_json(exclude=None if self.left_out else {"left_out"}).encode()


def check_name(name: str) -> None:
    if unsafe := UNSAFE.search(name):
        raise UsageError(
            f"a bundle cannot hold {name[:200]!a}: a shell or a compiler would act on "
            f"{unsafe[0]!a}. Rename it."
        )


def _check_path(path: str) -> None:
    if len(path.encode(errors="replace")) > LONGEST_PATH or path.count("/") >= MOST_DEPTH:
        raise TooLargeError(
            f"the path {path[:200]!a} passes {LONGEST_PATH} bytes or {MOST_DEPTH} levels. Shorten it."
        )
    if any(part in ("", ".", "..") or len(part.encode(errors="replace")) > 255 for part in path.split("/")):
        raise UsageError(f"the bundle's path {path[:200]!a} is not a plain relative one. Pack it again.")
    check_name(path)


def _too_large(what: str) -> TooLargeError:
    return TooLargeError(f"the bundle has more than {what}. Exclude sources that are not under test.")


class _Layout:
    """Admits paths one by one, so that none is met twice or lies under a file or a link."""

    def __init__(self, index: Index) -> None:
        self._leaves, self._folders, self._bytes = {INDEX}, set[str](), 0
        for folder in (*index.folders, *(path[:-1] for path in index.left_out if path.endswith("/"))):
            _check_path(folder)
            self._add_folders(f"{folder}/.")
        for path in index.left_out:
            if not path.endswith("/"):
                self.add(path, 0)
        for link, target in index.links.items():
            self.add(link, 0)
            if target != ".":
                _check_path(target)
        for link, target in index.links.items():
            if not index.links.keys().isdisjoint((target, *map(str, PurePosixPath(target).parents))):
                raise UsageError(f"the bundle's link `{link}` leads to another. Pack it again.")

    def _add_folders(self, path: str) -> None:
        while (path := path.rpartition("/")[0]) and path not in self._folders:
            if path in self._leaves:
                raise UsageError(f"the bundle has `{path}` twice. Pack it again.")
            self._folders.add(path)
        if max(len(self._leaves) - 1, len(self._folders)) > MOST_FILES:
            raise _too_large(f"{MOST_FILES:,} files or folders")

    def add(self, path: str, size: int) -> None:
        _check_path(path)
        if path in self._leaves or path in self._folders:
            raise UsageError(f"the bundle has `{path}` twice. Pack it again.")
        self._leaves.add(path)
        self._add_folders(path)
        self._bytes += size
        if self._bytes > MOST_UNPACKED_BYTES:
            raise _too_large(f"{MOST_UNPACKED_BYTES:,} bytes when unpacked")


def _open(file: Path | bytes) -> io.BufferedReader | io.BytesIO:
    return file.open("rb") if isinstance(file, Path) else io.BytesIO(file)


def digest(index: Index, files: Files) -> str:
    whole = hashlib.sha256(index.text())
    for path in sorted(files):
        with _open(files[path]) as file:
            whole.update(b"\0%b\0%b" % (path.encode(), hashlib.file_digest(file, "sha256").digest()))
    return whole.hexdigest()


class _Packed(io.BytesIO):
    def write(self, data: bytes) -> int:  # type: ignore[override]
        if self.tell() <= MOST_PACKED_BYTES < self.tell() + len(data):  # Closing writes once more.
            super().write(data)
            raise _too_large(f"{MOST_PACKED_BYTES:,} bytes when packed")
        return super().write(data)


def write(index: Index, files: Files) -> bytes:
    layout, packed = _Layout(index), _Packed()
    sizes = {
        path: file.stat().st_size if isinstance(file, Path) else len(file)
        for path, file in sorted(files.items())
    }
    for path, size in sizes.items():
        layout.add(path, size)
    with (
        gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive,
    ):
        (member := tarfile.TarInfo(INDEX)).size = len(text := index.text())
        archive.addfile(member, io.BytesIO(text))
        for path, size in sizes.items():
            (member := tarfile.TarInfo(path)).size = size
            with _open(files[path]) as file:
                archive.addfile(member, file)
    return packed.getvalue()


def _members(stream: gzip.GzipFile) -> Iterator[tarfile.TarInfo]:
    """Each header; the caller reads its bytes. `TarFile` would load an extended header of any size."""
    long_name = None
    while any(header := stream.read(_BLOCK)):
        member = tarfile.TarInfo.frombuf(header, "utf-8", "surrogateescape")
        if member.type == tarfile.GNUTYPE_LONGNAME and not long_name and 1 < member.size <= 4 * LONGEST_PATH:
            long_name = stream.read(member.size)[:-1].decode(errors="surrogateescape")
        elif member.type == tarfile.REGTYPE and member.size >= 0:
            member.name, long_name = long_name or member.name, None
            yield member
        else:
            raise UsageError(f"the bundle's {member.name!a} is not a regular file. Pack it with `submit`.")
        stream.read(-member.size % _BLOCK)
    if not header:
        raise EOFError("it is cut short")


def _copy(stream: gzip.GzipFile, file: IO[bytes], size: int) -> None:
    while size:
        if not (chunk := stream.read(min(size, 1 << 20))):
            raise EOFError("it is cut short")
        size -= file.write(chunk)


def _extract(stream: gzip.GzipFile, folder: Path) -> tuple[Index, Files]:
    members = _members(stream)
    first = next(members, None)
    if first is None or first.name != INDEX or first.size > MOST_INDEX_BYTES:
        raise UsageError(f"the bundle does not start with its `{INDEX}`. Pack it with `submit`.")
    index = Index.model_validate_json(stream.read(first.size))
    layout, files = _Layout(index), {}
    for member in members:
        layout.add(member.name, member.size)
        (path := folder / member.name).parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            _copy(stream, file, member.size)
        os.utime(path, (0, 0))  # `#pragma once` compares times, which in a fresh checkout are alike too.
        files[member.name] = path
    padding = tarfile.RECORDSIZE + _BLOCK
    if len(stream.read(padding + 1)) > padding:  # Reading to the end also checks the CRC.
        raise UsageError("the bundle has data after its end. Pack it again.")
    if index.manifest not in files:
        raise UsageError(f"the bundle lacks its manifest, {index.manifest[:200]!a}. Pack it again.")
    for empty in index.folders:
        (folder / empty).mkdir(parents=True, exist_ok=True)
    for name in index.left_out:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            path.mkdir(exist_ok=True)
        else:
            path.write_bytes(b"left out of the bundle\n")
            os.utime(path, (0, 0))  # Reading it then shows in its time of access.
    for link, target in index.links.items():
        (path := folder / link).parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.path.relpath(folder / target, path.parent))
    (folder / INDEX).write_bytes(index.text())  # It tells a job what was left out.
    return index, files


def extract(data: bytes, folder: Path) -> tuple[Index, Files]:
    """Into a folder that is empty or not there. It holds a megabyte at a time."""
    if len(data) > MOST_PACKED_BYTES:
        raise _too_large(f"{MOST_PACKED_BYTES:,} bytes when packed")
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            return _extract(stream, folder)
    except (gzip.BadGzipFile, zlib.error, EOFError, tarfile.HeaderError, ValidationError) as error:
        reason = f"its `{INDEX}` is not valid" if isinstance(error, ValidationError) else error
        raise UsageError(f"this is not a bundle: {reason}. Pack it with `submit`.") from None
