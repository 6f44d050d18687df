import gzip
import io
import json
import random
import tarfile
import tempfile
import tracemalloc

import pytest

from fp8matrix.core.bundle import (
    MOST_FILES,
    MOST_PACKED_BYTES,
    MOST_UNPACKED_BYTES,
    archive,
    pack,
    read_bundle,
)
from fp8matrix.core.errors import TooLargeError, UsageError
from tests.worker.helpers import DRIFT, write
from tests.worker.kernel_sets import kernel, top

KERNEL = kernel("copy.contiguous.e5m2", "copy")


def member(name, text="", **header):
    info = tarfile.TarInfo(name)
    info.size = len(text)
    for key, value in header.items():
        setattr(info, key, value)
    return info.tobuf(tarfile.GNU_FORMAT) + text.encode() + bytes(-len(text) % 512)


def upload(*members, manifest=None, **index):
    usual = (
        member(archive.INDEX, json.dumps({"manifest": "fp8matrix.toml"} | index)),
        member("fp8matrix.toml", (manifest or top()) + KERNEL),
        member("k.cu"),
    )
    return gzip.compress(b"".join((*usual, *members, bytes(1024))), 1)


@pytest.fixture(autouse=True)
def _leaves_nothing_behind(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path_factory.mktemp("uploads")))
    yield
    assert not list(folder.iterdir())


def test_a_plain_upload_is_read_whatever_its_compression_times_and_modes():
    first = read_bundle(upload(member("a" * 200, "x")))
    again = gzip.compress(gzip.decompress(upload(member("a" * 200, "x", mtime=9, mode=0o4777))), 9)
    assert read_bundle(again).digest == first.digest != read_bundle(upload(member("a" * 200, "y"))).digest


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (upload(member("../x")), "not a plain relative"),
        (upload(member("/x")), "not a plain relative"),
        (upload(member("a/./x")), "not a plain relative"),
        (upload(member("k.cu")), "twice"),
        (upload(member(archive.INDEX)), "twice"),
        (upload(member("k.cu/x")), "twice"),
        (upload(member("a/x"), member("a")), "twice"),
        (upload(member("x", type=tarfile.SYMTYPE, linkname="..")), "not a regular file"),
        (upload(member("x", type=tarfile.LNKTYPE, linkname="k.cu")), "not a regular file"),
        (upload(member("x", type=tarfile.FIFOTYPE)), "not a regular file"),
        (upload(member("x", type=tarfile.XHDTYPE, size=1 << 32)), "not a regular file"),
        (upload(member("x", type=tarfile.GNUTYPE_LONGNAME, size=1 << 32)), "not a regular file"),
        (upload(member("x", size=-1)), "not a regular file"),
        (upload(links={"a": ".."}), "not a plain relative"),
        (upload(links={"a": "/"}), "not a plain relative"),
        (upload(links={"../a": "k.cu"}), "not a plain relative"),
        (upload(links={"a": ".", "b": "a/k.cu"}), "leads to another"),
        (upload(links={"a": ".", "a/b/c": "."}), "twice"),
        (upload(member("a/x"), links={"a": "."}), "twice"),
        (upload(links={"a": "."}, folders=["a/b"]), "twice"),
        (upload(folders=["../a"]), "not a plain relative"),
        (upload(format=2), "is not valid"),
        (upload(manifest=top(includes=[".."])), "leaves the repository"),
        (upload(manifest=top(flags=["-run"])), "cannot have `-run`"),
        (upload(manifest="name = 3\n"), "^fp8matrix.toml: `name`"),
        (upload(member("x", size=9999)), "cut short"),
        (upload()[:-9], "not a bundle"),
        (upload() + gzip.compress(bytes(99999)), "after its end"),
        (gzip.compress(member("k.cu")), "does not start with"),
        (b"", "not a bundle"),
        (b"PK\3\4", "not a bundle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload_is_refused(data, why):
    with pytest.raises(UsageError, match=why):
        read_bundle(data)


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: bytes(MOST_PACKED_BYTES + 1), "when packed"),
        (lambda: upload(member("x", size=MOST_UNPACKED_BYTES)), "when unpacked"),
        (lambda: upload(folders=list(map(str, range(MOST_FILES + 1)))), "files or folders"),
        (lambda: upload(*(member(str(n)) for n in range(MOST_FILES))), "files or folders"),
        (lambda: upload(member("a/" * 99 + "x")), "levels"),
    ],
)
def test_each_limit(make, why):
    with pytest.raises(TooLargeError, match=why):
        read_bundle(make())


def test_packing_stops_at_the_limit_too(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MOST_PACKED_BYTES", 1 << 16)
    write(tmp_path, {"fp8matrix.toml": top(sources=["*.cubin"]) + KERNEL})
    (tmp_path / "k.cubin").write_bytes(random.Random(0).randbytes(1 << 20))
    with pytest.raises(TooLargeError, match="when packed"):
        pack(tmp_path / "fp8matrix.toml", tmp_path)


def test_a_large_file_is_never_held_whole():
    data = upload(member("big.h", "\n" * (size := 24 << 20)), manifest=top(flags=["-include", "big.h"]))
    tracemalloc.start()
    try:
        read_bundle(data)
        assert tracemalloc.get_traced_memory()[1] < size / 2
    finally:
        tracemalloc.stop()


def test_damage_anywhere_is_a_usage_error_or_harmless():
    whole, chance, refused = gzip.decompress(pack(DRIFT / "fp8matrix.toml", DRIFT).data), random.Random(0), 0
    for _ in range(300):
        damaged = io.BytesIO(whole)
        damaged.seek(chance.randrange(3000))
        damaged.write(chance.randbytes(2))
        try:
            read_bundle(gzip.compress(damaged.getvalue(), 1))
        except UsageError:
            refused += 1
    assert 0 < refused < 300
