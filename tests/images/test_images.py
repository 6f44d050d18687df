"""Both Dockerfiles, built and run with Debian's buildah. It needs root, and no registry or daemon."""

import json
import re
import shutil
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from fp8matrix.service.web.listener import LOOPBACK, listen
from tests.service.authority import private_authority
from tests.service.ci.forge import TOKEN, GitHub
from tests.service.ci.test_processes import KERNELS
from tests.service.lab import eventually

ROOT = Path(__file__).parents[2]
IMAGES = ("service", "worker")
USER = 10001
PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout.strip()


class Buildah:
    """With a storage of its own. A container shares this machine's network."""

    def __init__(self, folder):
        self.folder = folder
        self._command = "buildah", f"--root={folder}/storage", f"--runroot={folder}/run"

    def __call__(self, *arguments):
        return call(*self._command, *arguments)

    def make_base(self, name):
        """Stands in for Python's own image: the same Debian, with `python` and `pip` in /usr/local/bin."""
        call(
            "debootstrap",
            "--variant=minbase",
            "--include=ca-certificates",
            "bookworm",
            tree := self.folder / "base",
        )
        container = self("from", "scratch")
        self("copy", container, tree, "/")
        shutil.rmtree(tree)
        self("config", f"--env=PATH={PATH}", container)
        self.trust(container, ssl.get_default_verify_paths().cafile, "host")  # As behind a company's proxy.
        self.install(container, "python3-venv")
        self.run(container, "python3", "-m", "venv", "/usr/local")
        self("commit", "--rm", container, name)

    def install(self, container, *packages):
        self.run(container, "apt-get", "update")
        self.run(container, "apt-get", "install", "--yes", "--no-install-recommends", *packages)

    def trust(self, container, certificate, name):
        self("copy", "--chmod=644", container, certificate, f"/usr/local/share/ca-certificates/{name}.crt")
        self.run(container, "update-ca-certificates", options=["--user=0"])

    def _run(self, container, command, options):
        return [*self._command, "run", "--isolation=chroot", *options, container, "--", *command]

    def run(self, container, *command, options=()):
        return call(*self._run(container, command, options), stdin=subprocess.DEVNULL)

    @contextmanager
    def started(self, container, *command, options=()):
        """Yields the file of its output."""
        log = self.folder / f"{container}.log"
        with log.open("w") as output:
            arguments = list(map(str, self._run(container, command, options)))
            process = psutil.Popen(arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            yield log
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in (*process.children(recursive=True), process):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
            process.wait()
            print(log.read_text())


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """It has the images `service` and `worker`, and what they are made from as `base`."""
    dockerfiles = {name: ROOT / f"docker/{name}.Dockerfile" for name in IMAGES}
    (base,) = {re.search(r"^FROM (.+)", file.read_text(), re.MULTILINE)[1] for file in dockerfiles.values()}
    tool = Buildah(tmp_path_factory.mktemp("buildah"))
    try:
        tool.make_base(base)
        tool("tag", base, "base")
        for name, file in dockerfiles.items():
            tool("build", "--isolation=chroot", "--pull-never", f"--file={file}", f"--tag={name}", ROOT)
        yield tool
    finally:
        tool("rm", "--all")
        tool("rmi", "--all", "--force")


def free_port():
    with listen(LOOPBACK, 0) as free:
        return free.getsockname()[1]


@pytest.mark.parametrize("image", IMAGES)
def test_an_image_runs_its_command_as_a_user_with_no_privilege(buildah, image):
    program, verb, *_ = json.loads(buildah("inspect", "--type=image", image))["OCIv1"]["config"]["Cmd"]
    container = buildah("from", "--pull-never", image)
    status = buildah.run(container, "cat", "/proc/self/status")
    assert re.search(rf"^Uid:\s+{USER}\s", status, re.MULTILINE) and re.search(r"CapEff:\s+0+\n", status)
    assert verb in buildah.run(container, program, verb, "--help")


def serve_over_ssh(buildah, running, repository, service):
    """Starts sshd for the repository, and gives the service a key to it. Returns the repository's address."""
    host, port = buildah("from", "--pull-never", "base"), free_port()
    buildah.install(host, "openssh-server", "git")
    buildah("copy", host, repository, "/team/kernels.git")
    make_key = 'ssh-keygen -q -t ed25519 -N "" -f ~/.ssh/id_ed25519 && cat ~/.ssh/id_ed25519.pub'
    key = buildah.run(service, "sh", "-c", make_key)
    buildah.run(host, "sh", "-c", f"mkdir -p ~/.ssh && echo '{key}' > ~/.ssh/authorized_keys")
    sshd = f"mkdir -p /run/sshd && exec /usr/sbin/sshd -D -e -p {port} -o ListenAddress={LOOPBACK}"
    log = running.enter_context(buildah.started(host, "sh", "-c", sshd))
    eventually(lambda: "listening" in log.read_text())
    buildah.run(service, "sh", "-c", f"ssh-keyscan -p {port} {LOOPBACK} > ~/.ssh/known_hosts")
    return f"ssh://root@{LOOPBACK}:{port}/team/kernels.git"


def test_a_commit_is_fetched_over_ssh_built_confined_and_reported_to_a_forge_with_a_private_authority(
    buildah, tmp_path
):
    service, worker = (buildah("from", "--pull-never", image) for image in IMAGES)
    certificate, context = private_authority(tmp_path)
    buildah.trust(service, certificate, "company")
    forge, url = GitHub(tmp_path / "forge", context), f"http://{LOOPBACK}:{free_port()}"
    commit = forge.repository.commit(KERNELS)
    with forge.server, ExitStack() as running:
        address = serve_over_ssh(buildah, running, forge.repository.folder, service)
        add = "project", "add", "mine", address, "--forge=github", f"--api-url={forge.server.url}/api/v3"
        buildah.run(service, "fp8matrix", *add, "--public", options=[f"--env=FP8MATRIX_FORGE_TOKEN={TOKEN}"])
        token = buildah.run(service, "fp8matrix", "token", "create", "box", "--scope=worker")
        running.enter_context(buildah.started(service, "fp8matrix", "serve", f"--port={httpx.URL(url).port}"))

        # Without --disposable, it takes the bundle only if its own trial of confinement succeeds.
        command = "fp8matrix", "worker", f"--server={url}"
        log = running.enter_context(
            buildah.started(worker, *command, options=[f"--env=FP8MATRIX_TOKEN={token}"])
        )
        eventually(lambda: "joined" in log.read_text(), 600)
        assert "cannot confine" not in log.read_text()
        eventually(lambda: any(each["state"] != "pending" for each in forge.statuses), 600)
        assert [each["state"] for each in forge.history(commit, "push")][-1:] == ["success"]
        buildah.run(service, "python", "/opt/health.py", url)
        assert "build only" in httpx.get(forge.statuses[-1]["target_url"], trust_env=False).text
    assert forge.violations == []
