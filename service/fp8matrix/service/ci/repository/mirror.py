"""This machine's copy of a repository: fetching commits, and laying one out as files. It is only a cache."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fp8matrix.core.settings import data_dir
from fp8matrix.service.ci import settings
from fp8matrix.service.ci.errors import GiveUpError
from fp8matrix.service.ci.repository.git import Git, GitError
from fp8matrix.service.ci.repository.repositories import Repository

MOST_FILES = 200_000

_MOST_PACKS = 50
_SUBMODULE = b"160000"

# This outranks a commit's `.gitattributes`, so that files come out as they were committed.
_ATTRIBUTES = "* -text -eol -ident -filter -working-tree-encoding\n"


@dataclass(frozen=True)
class Refs:
    """What the remote says now."""

    default: str | None  # The default branch.
    commits: dict[str, str]

    def branch(self, name: str | None) -> str | None:
        return self.commits.get(f"refs/heads/{name}") if name else None

    def tag(self, name: str) -> str | None:
        return self.commits.get(f"refs/tags/{name}^{{}}") or self.commits.get(f"refs/tags/{name}")


class Mirror:
    def __init__(self, git: Git) -> None:
        self._git = git
        self.tree = git.folder / "tree"

    def refs(self, *names: str) -> Refs:
        listed = self._git("ls-remote", "--symref", "origin", "HEAD", *names, is_remote=True)
        pairs = [line.partition("\t")[::2] for line in listed.decode(errors="replace").split("\n")]
        commits = {name: value for value, name in pairs if not value.startswith("ref: ")}
        heads = (value for value, name in pairs if name == "HEAD" and value.startswith("ref: refs/heads/"))
        if default := next(heads, "").removeprefix("ref: refs/heads/"):
            commits[f"refs/heads/{default}"] = commits["HEAD"]
        return Refs(default or None, commits)

    def fetch(self, **commits: str | None) -> None:
        """Each is kept under its keyword, which lets the next fetch bring only what is new."""
        wanted = (f"+{commit}:refs/heads/{name}" for name, commit in commits.items() if commit)
        quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc")
        self._git("fetch", *quietly, "origin", *wanted, is_remote=True, writes=True)

    def merge_base(self, one: str, other: str) -> str | None:
        return self._git.line("merge-base", one, other)

    def parent(self, commit: str) -> str | None:
        return self._git.line("rev-parse", "--quiet", "--verify", f"{commit}^")

    def depth(self, commit: str) -> int:
        return int(self._git("rev-list", "--count", commit))

    def text(self, commit: str, path: str) -> str:
        """Of a file, or nothing if the commit lacks it."""
        entry = self._git("--literal-pathspecs", "ls-tree", commit, "--", path).split()
        return self._git("cat-file", "-p", entry[2].decode()).decode("utf-8-sig", "replace") if entry else ""

    def lay_out(self, commit: str) -> list[Path]:
        """Makes `tree` hold the commit's files. Returns its submodules, which are empty folders."""
        listed = self._git("ls-tree", "-r", "-t", "-l", "-z", commit).split(b"\0")[:-1]
        entries = [(about.split(), name) for about, _, name in (each.partition(b"\t") for each in listed)]
        size = sum(int(about[3]) for about, _ in entries if about[3].isdigit())
        if len(entries) > MOST_FILES or size > settings.git_limit_bytes():
            raise GiveUpError(
                f"it has {len(entries):,} paths, of {size:,} bytes. The limits are {MOST_FILES:,} "
                f"and {settings.git_limit_bytes():,} ({settings.GIT_LIMIT})."
            )
        self._git("--work-tree=tree", "read-tree", "--reset", "-u", commit, writes=True)
        return [self.tree / os.fsdecode(name) for about, name in entries if about[0] == _SUBMODULE]


def remote_refs(repository: Repository) -> Refs:
    """Its default branch. This uses no mirror, so that an idle one can still be deleted."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as no_lock:
        return Mirror(Git(repository, Path(folder), no_lock.fileno())).refs()


def _home() -> Path:
    return (data_dir() / "mirrors").resolve()


@contextmanager
def _locked(uid: str) -> Iterator[int]:
    _home().mkdir(mode=0o700, parents=True, exist_ok=True)
    with (_home() / f"{uid}.lock").open("w") as lock:  # Opening it also notes the time of use.
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock.fileno()


@contextmanager
def opened(repository: Repository) -> Iterator[Mirror]:
    with _locked(repository.uid) as lock:
        git = Git(repository, folder := _home() / repository.uid, lock)
        is_whole = folder / "whole"  # Absent while the folder is in use, and so after any failure.
        if not is_whole.exists():
            _repair(git)
        is_whole.unlink(missing_ok=True)
        yield Mirror(git)
        if len(list(folder.glob("git/objects/pack/*.pack"))) > _MOST_PACKS:
            try:
                git("gc", "--quiet", "--prune=now", writes=True)
            except (GitError, GiveUpError):
                shutil.rmtree(folder)
                return
        is_whole.touch()


def _repair(git: Git) -> None:
    """Keeps the objects, which git writes whole or not at all, and nothing that may be half done."""
    store = git.folder / "git"
    shutil.rmtree(git.folder / "tree", ignore_errors=True)
    for pattern in ("index", "**/*.lock", "objects/pack/tmp_*", "objects/pack/*.keep"):
        for leftover in store.glob(pattern):
            leftover.unlink()
    for needed in (git.folder / "tree", store / "info"):
        needed.mkdir(parents=True, exist_ok=True)
    git("init", "--quiet", "--bare", "--template=", "--initial-branch=none")
    (store / "info" / "attributes").write_text(_ATTRIBUTES)


def trim(wanted: Collection[str]) -> None:
    """Deletes the mirrors of repositories that are gone, or that have been idle for long."""
    for lock in _home().glob("*.lock"):
        is_idle = time.time() - lock.stat().st_mtime > settings.kept_days() * 24 * 3600
        if (lock.stem not in wanted or is_idle) and (_home() / lock.stem).exists():
            with _locked(lock.stem), suppress(FileNotFoundError):
                shutil.rmtree(_home() / lock.stem)
