"""Runs git within limits, with no configuration but ours. A token travels only in the environment."""

import base64
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fp8matrix.core.fleet import tls
from fp8matrix.service.ci import settings
from fp8matrix.service.ci.errors import GiveUpError, TryLaterError
from fp8matrix.service.ci.forges import FORGES
from fp8matrix.service.ci.repository.repositories import Repository

_CONFIGURATION = {
    "core.hooksPath": os.devnull,
    "core.attributesFile": os.devnull,
    "core.protectHFS": "true",
    "core.logAllRefUpdates": "false",
    "credential.helper": "",
    "fetch.recurseSubmodules": "false",
    "fetch.unpackLimit": "1",  # A fetch is then one file, which the limit on a file's size bounds.
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.followRedirects": "false",  # The token would follow too.
    "protocol.version": "2",
    "submodule.recurse": "false",
}
_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:file",
    "GIT_ALLOC_LIMIT": "1g",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_SSH_COMMAND": "ssh -o BatchMode=yes",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_INHERITED = (
    *("PATH", "HOME", "SSH_AUTH_SOCK", "GIT_SSH_COMMAND", "GIT_SSL_CAINFO"),
    *("http_proxy", "https_proxy", "no_proxy", "HTTPS_PROXY", "NO_PROXY"),
)
_MOST_OUTPUT_BYTES = 64 << 20
_BLOCK = 512  # The unit of `ulimit -f`.
_NOT_FOUND = 127

_stopping = threading.Event()
_running: set[int] = set()


class GitError(TryLaterError):
    """It exited with a failure."""


@contextmanager
def stopped() -> Iterator[None]:
    """Ends every git that this process runs, or starts meanwhile."""
    _stopping.set()
    for group in list(_running):
        _kill(group)
    try:
        yield
    finally:
        _stopping.clear()


def _kill(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


@dataclass(frozen=True)
class Git:
    repository: Repository
    folder: Path  # Holds `git` and `tree`.
    lock: int  # A descriptor. git inherits it, so that the lock outlives a service that is killed.

    def __call__(self, *arguments: str, is_remote: bool = False, writes: bool = False) -> bytes:
        most_bytes = settings.git_limit_bytes() if writes else _MOST_OUTPUT_BYTES
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                [
                    "sh",
                    "-c",
                    f'ulimit -c 0; ulimit -f {most_bytes // _BLOCK} && exec git "$@"',
                    "git",
                    *arguments,
                ],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                cwd=self.folder,
                env=self._environment(is_remote),
                pass_fds=[self.lock],
                start_new_session=True,
            )
            if status := _wait(process, arguments[0]):
                errors.seek(max(0, errors.tell() - 2000))
                raise self._failure(arguments[0], status, errors.read().decode(errors="replace"), most_bytes)
            output.seek(0)
            return output.read()

    def line(self, *arguments: str) -> str | None:
        """Its one line of output, or None if it has no answer."""
        try:
            return self(*arguments).decode().strip() or None
        except GitError:
            return None

    def _environment(self, is_remote: bool) -> Mapping[str, str]:
        configuration = dict(_CONFIGURATION)
        if is_remote:
            configuration["remote.origin.url"] = self.repository.url
        if authorities := os.environ.get(tls.FILE_VARIABLE):  # So that git and the API trust the same.
            configuration["http.sslCAInfo"] = authorities
        if is_remote and self.repository.token:
            configuration["http.extraHeader"] = f"Authorization: Basic {self._login()}"
        environment = _ENVIRONMENT | {name: os.environ[name] for name in _INHERITED if name in os.environ}
        for number, (key, value) in enumerate(configuration.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return environment | {"GIT_CONFIG_COUNT": str(len(configuration)), "GIT_DIR": "git"}

    def _login(self) -> str:
        user = FORGES[self.repository.forge].GIT_USER
        return base64.b64encode(f"{user}:{self.repository.token}".encode()).decode()

    def _failure(self, verb: str, status: int, said: str, most_bytes: int) -> Exception:
        if status == _NOT_FOUND:
            return GiveUpError("git is not installed where the service runs. Install it.")
        # `fetch` does not say why the process that wrote its pack has died.
        packs = (file.stat().st_size for file in self.folder.glob("git/objects/pack/tmp_*"))
        if status == -signal.SIGXFSZ or any(size > most_bytes - _BLOCK for size in packs):
            return GiveUpError(f"`git {verb}` passed {most_bytes:,} bytes. See {settings.GIT_LIMIT}.")
        for secret in (self.repository.token, self._login()) if self.repository.token else ():
            said = said.replace(secret, "***")
        said = said.replace(self.repository.url, "the repository").replace(f"{self.folder}/", "")
        if "could not read Username" in said:
            said = "the forge refuses the token, or needs one. `fp8matrix project set` sets it."
        if "ssh: not found" in said or "ssh: command not found" in said:
            return GiveUpError("ssh is not installed where the service runs. Install it, or use HTTPS.")
        lines = dict.fromkeys(line.removeprefix("fatal: ") for line in said.splitlines() if line.strip())
        message = f"`git {verb}` failed: {' '.join(lines)[:400]}"
        return GitError(message) if status > 0 else TryLaterError(message)  # A signal is no answer.


def _wait(process: "subprocess.Popen[bytes]", verb: str) -> int:
    """With a timer, since `wait` with a timeout polls, and notices the end late."""
    is_late = threading.Event()

    def expire() -> None:
        is_late.set()
        _kill(process.pid)

    _running.add(process.pid)
    (timer := threading.Timer(0 if _stopping.is_set() else settings.git_timeout_s(), expire)).start()
    try:
        status = process.wait()
    finally:
        timer.cancel()
        _running.discard(process.pid)
    if is_late.is_set() and not _stopping.is_set():
        raise GiveUpError(
            f"`git {verb}` took over {settings.git_timeout_s():g} s. See {settings.GIT_TIMEOUT}."
        )
    return status
