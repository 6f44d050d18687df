"""What a confined bundle cannot reach. Each test shows that the same bundle, unconfined, does reach it."""

import os
import re
import socket
import subprocess
import sys
import textwrap
import threading
from contextlib import ExitStack
from dataclasses import replace

import pytest

from fp8matrix.core.bundle import archive, pack
from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.core.results.result import Depth, Verdict
from fp8matrix.core.results.runs import Request
from fp8matrix.worker.fleet.offer import stacks_offered
from fp8matrix.worker.sandbox import confinement_problem, folders, probe, run_isolated, seccomp
from fp8matrix.worker.system import landlock
from fp8matrix.worker.system.environ import clean_environment
from tests.worker.helpers import DRIFT, write
from tests.worker.kernel_sets import PRELUDE, kernel, table, top


def _lack():
    try:
        landlock.kernel_abi(), seccomp.library()
    except MachineError as error:
        return str(error)
    return ""


needs_landlock = pytestmark = pytest.mark.skipif(bool(_lack()), reason=_lack())

SECRET = "canary_7f3a9c"
COPY = kernel("copy.contiguous.e5m2", "copy")


def python_set(folder, body):
    """A right cast, which runs `body` the first time that it is called."""
    source = (
        "import functools, os, socket, threading, time\nimport numpy\n\n@functools.cache\ndef once():\n"
        f"{textwrap.indent(textwrap.dedent(body), '    ')}\n\n"
        "def f(x):\n    once()\n    return x.astype(numpy.float32)\n"
    )
    entry = table("[[function]]", ops=["cast.e5m2.f32"], call="ops.py:f")
    return write(folder, {"fp8matrix.toml": table("", name="planted") + entry, "ops.py": source})


def run_set(folder, project="project", stop=None, bundle=None, **options):
    bundle = bundle or pack(folder / "fp8matrix.toml", folder)
    request = Request(project, depth=Depth.QUICK)
    return run_isolated(request, None, stop or threading.Event(), bundle, **options).results[0]


@pytest.fixture
def canary(tmp_path):
    return write(tmp_path / "private", {"canary": f"{SECRET}\n"}) / "canary"


def unchecked(folder):
    """As if the service had let it through."""
    data = archive.write(archive.Index(manifest="fp8matrix.toml"), {p.name: p for p in folder.iterdir()})
    return replace(pack(DRIFT / "fp8matrix.toml", DRIFT), data=data)


def test_this_machine_can_confine():
    assert confinement_problem() is None


@pytest.mark.parametrize("source", [None, "int seccomp_init;"], ids=["unloadable", "too old"])
def test_without_libseccomp_a_bundle_is_refused_and_never_runs(tmp_path, monkeypatch, source):
    libraries = write(tmp_path / "lib", {"libseccomp.so.2": "", "old.cpp": source or ""})
    if source:
        subprocess.run(["g++", "-shared", "-o", "libseccomp.so.2", "old.cpp"], cwd=libraries, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries), prepend=":")
    assert "libseccomp 2.5 or newer was not found" in confinement_problem()
    folder = python_set(tmp_path / "set", f"open('{tmp_path}/ran', 'w')")
    with pytest.raises(MachineError, match="Install the system's `libseccomp2`"):
        run_set(folder)
    assert not (tmp_path / "ran").exists()


def test_the_probe_notices_walls_that_do_not_hold_and_a_toolchain_behind_them(monkeypatch, machine):
    with monkeypatch.context() as patch:
        patch.setattr(probe, "replace", lambda order, **changes: replace(order, confined=False, **changes))
        assert "can still open a network socket, and read a file outside" in confinement_problem()
    monkeypatch.setattr(probe, "private_paths", lambda: (machine.toolchain.nvcc.resolve(),))
    assert "cannot build a kernel" in confinement_problem()


def test_the_compiler_cannot_include_the_canary(tmp_path, canary):
    source = f"""
        #define QUOTED(x) #x
        #define TEXT(x) QUOTED(x)
        #define NAME canary
        #include TEXT({canary.parent}/NAME)
    """
    folder = write(tmp_path / "set", {"fp8matrix.toml": top() + COPY, "k.cu": source})
    assert SECRET in repr(run_set(folder, confined=False))
    assert SECRET not in repr(refused := run_set(folder))
    assert (refused.verdict, refused.causes) == (Verdict.ERROR, ())
    assert "Permission denied" in refused.message


def test_the_assembler_and_a_flag_that_runs_a_program_cannot_read_it_either(tmp_path, canary):
    """Host code is never assembled, so `.incbin` needs a flag that no bundle may have."""
    script = f"""
        echo '.incbin "{canary}"' | as -o "$TMPDIR/a.o" && cat "$TMPDIR/a.o" | tr -cd a-z0-9_ >&2
        echo "k.cu(1): error: done" >&2; exit 1
    """
    manifest = top(flags=["-Xcompiler", "-wrapper=,`sh<steal`"]) + COPY
    folder = write(tmp_path / "set", {"fp8matrix.toml": manifest, "k.cu": "", "steal": script})
    for confined in (False, True):
        try:
            said = repr(run_set(folder, bundle=unchecked(folder), confined=confined))
        except UsageError as error:
            said = str(error)
        assert "error: done" in said, said
        assert (SECRET in said) is not confined


def test_a_host_look_up_cannot_read_the_canary(tmp_path, canary):
    token = f'[tokens]\ne5m2 = {{ file = "{canary}", pattern = "(.+)" }}\n'
    manifest = top() + token + kernel("copy.contiguous.e5m2", "{dtype}")
    folder = write(tmp_path / "set", {"fp8matrix.toml": manifest, "k.cu": ""})
    assert run_set(folder, bundle=unchecked(folder), confined=False).symbol == SECRET
    with pytest.raises(UsageError, match="Permission denied"):
        run_set(folder, bundle=unchecked(folder))


def reached(folder, attempts, **options):
    """Those of the attempts that raise no error, and do not give False."""
    body = f"""
        import fcntl, resource, signal, subprocess
        done = []
        for name, code in {attempts!r}.items():
            try:
                done += [name] * (eval(code, globals() | locals()) is not False)
            except OSError:
                pass
        dict()["<" + ",".join(done) + ">"]  # An accident, since a refusal is tried on every case.
    """
    result = run_set(python_set(folder, body), **options)
    return set(filter(None, re.findall(r"KeyError: '<(.*)>'", result.error)[-1].split(",")))


@pytest.fixture
def attempts(tmp_path, canary, data_dir):
    """Everything here is the test's own: files, servers, and a process that stands in for the worker."""
    with ExitStack() as stack:

        def server(family, kind, address):
            (listener := stack.enter_context(socket.socket(family, kind))).bind(address)
            if kind == socket.SOCK_DGRAM:
                return f"socket.socket({family:d}, {kind:d}).sendto(b'x', {listener.getsockname()!r})"
            listener.listen()
            return f"socket.socket({family:d}, {kind:d}).connect({listener.getsockname()!r})"

        command = [sys.executable, "-c", "input()", SECRET]
        worker = stack.enter_context(subprocess.Popen(command, env={"TOKEN": SECRET}, stdin=subprocess.PIPE))
        stack.callback(worker.kill)
        private, pid = write(canary.parent, {"spare": "x"}), worker.pid
        write(data_dir / "project-caches" / "rival", {"data/build": "x", "size": "1"})
        yield {
            "read": f"open('{canary}').read()",
            "read by a child": f"subprocess.run(['cat', '{canary}'], capture_output=True).returncode == 0",
            "read through /proc": f"open('/proc/self/root{canary}').read()",
            "list": f"os.listdir('{private}')",
            "another project": f"open('{data_dir}/project-caches/rival/data/build').read()",
            "write": f"open('{private}/new', 'w')",
            "write in the bundle": "open('new', 'w')",
            "truncate": f"os.truncate('{private}/spare', 0)",
            "truncate by opening": f"os.open('{private}/spare', os.O_RDONLY | os.O_TRUNC)",
            "open unchecked": f"os.open('{private}/spare', os.O_ACCMODE)",
            "chmod": f"os.chmod('{canary}', 0o607) or os.stat('{canary}').st_mode & 0o777 == 0o607",
            "hard link": f"os.link('{canary}', os.environ['HOME'] + f'/{{time.time_ns()}}')",
            "environment": f"open('/proc/{pid}/environ').read()",
            "command line": f"open('/proc/{pid}/cmdline').read()",
            "command line by a detour": f"open('/proc/self/../{pid}/cmdline').read()",
            "signal": f"os.kill({pid}, signal.SIGCONT)",
            "signal by a file": f"fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {pid})",
            "limit": f"resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))",
            "tcp": server(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            "udp": server(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            "unix": server(socket.AF_UNIX, socket.SOCK_STREAM, str(tmp_path / "s")),
            "unix datagram": server(socket.AF_UNIX, socket.SOCK_DGRAM, str(tmp_path / "d")),
            "abstract": server(socket.AF_UNIX, socket.SOCK_STREAM, ""),
        }


def test_unconfined_python_reaches_everything(tmp_path, attempts):
    assert reached(tmp_path / "set", attempts, confined=False) == set(attempts)


@pytest.mark.parametrize("abi", [1, 4, None], ids=["Ubuntu 22.04", "Ubuntu 24.04", "this kernel"])
def test_confined_python_reaches_nothing_but_what_the_driver_and_compilers_need(tmp_path, attempts, abi):
    needed = {
        "scratch": "open(os.environ['TMPDIR'] + '/x', 'w')",
        "own maps": "'python' in open('/proc/self/maps').read()",
        "own name": "os.write(os.open(f'/proc/self/task/{threading.get_native_id()}/comm', 0o1102), b'cuda')",
        "own descriptors": "'0' in os.listdir('/proc/self/fd')",
        "own socket": "socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET).bind('')",
        "own child": "subprocess.Popen(['sleep', '99']).kill()",
        "own group": "os.killpg(subprocess.Popen(['sleep', '99'], start_new_session=True).pid, 9)",
        "no capability": "'CapEff:\\t' + '0' * 16 in subprocess.getoutput('cat /proc/self/status')",
        "shell pipelines": "subprocess.getoutput('for i in $(seq 200); do true | true | true; done') == ''",
        "devices": "open('/proc/devices').read()",
    }
    assert reached(tmp_path / "set", attempts | needed, landlock_abi=abi) == set(needed)


def test_a_kernel_builds_under_the_first_landlock(tmp_path):
    write(tmp_path, {"fp8matrix.toml": top() + COPY, "k.cu": PRELUDE + "COPY(copy)"})
    assert run_set(tmp_path, project="first", landlock_abi=1).verdict not in (
        Verdict.ERROR,
        Verdict.UNREACHABLE,
    )


def test_the_worker_s_token_is_not_passed_on(tmp_path, monkeypatch):
    monkeypatch.setenv("FP8MATRIX_TOKEN", SECRET)
    attempts = {"token": f"'{SECRET}' in str(os.environ)", "path": "'PATH' in os.environ"}
    assert reached(tmp_path, attempts, confined=False) == {"path"}


def test_secrets_inside_the_toolchain_s_folders_stay_hidden(tmp_path, monkeypatch):
    files = ("lib/libx.so", "lib/etc/token", "lib/data/db", "lib/home/key", "other", "src/mod.py", "src/.env")
    prefix = write(tmp_path / "prefix", dict.fromkeys((*files, "src/notes/token"), ""))
    (prefix / "lib/alias").symlink_to("etc")
    monkeypatch.setenv("CONDA_PREFIX", str(prefix))
    monkeypatch.setenv("PYTHONPATH", str(prefix / "src"), prepend=":")
    monkeypatch.setenv("FP8MATRIX_DATA_DIR", str(prefix / "lib/data"))
    monkeypatch.setenv("HOME", str(prefix / "lib/home"))
    attempts = {name: f"open('{prefix}/' + {name!r})" for name in (*files, "src/notes/token")}
    allowed = {"lib/libx.so", "src/mod.py"}
    assert reached(tmp_path / "set", attempts, hidden=[prefix / "lib/etc/token"]) == allowed
    assert reached(tmp_path / "set", attempts) == allowed | {"lib/etc/token"}


def test_a_bundle_s_files_are_never_taken_for_the_machine_s_libraries(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/lib::lib:")
    assert clean_environment()["LD_LIBRARY_PATH"] == f"/opt/lib:{os.path.abspath('lib')}"  # noqa: PTH100


def test_a_child_that_gives_up_writing_reaches_only_its_own_folder(tmp_path):
    body = """
        import tempfile
        from fp8matrix.worker.system import read_only
        cache = os.environ['CUDA_CACHE_PATH']
        open(cache + '/before', 'w').close()
        read_only.give_up_writing()
        open(cache + '/before').close(), tempfile.TemporaryFile().close()
        try:
            open(cache + '/after', 'w')
        except PermissionError:
            return
        os._exit(1)
    """
    assert run_set(python_set(tmp_path, body)).verdict is Verdict.PASS


@pytest.mark.gpu
def test_a_launcher_runs_confined_and_cannot_write_to_its_projects_cache(tmp_path, machine):
    with folders.project_cache("launching") as cache:
        source = f"""
            #include <cstdio>
            __global__ void copy(const char *x, char *out, size_t n) {{
                for (size_t i = blockIdx.x * 256 + threadIdx.x; i < n; i += 64 * 256) out[i] = x[i];
            }}
            extern "C" void launch(const char *x, char *out, size_t n, cudaStream_t stream) {{
                fopen("{cache}/poison", "w");
                copy<<<64, 256, 0, stream>>>(x, out, n);
            }}
        """
        arguments = ["x", "out", "numel:u64", "stream"]
        entry = table("[[launcher]]", ops=["copy.contiguous.e5m2"], symbol="launch", args=arguments)
        write(tmp_path, {"a.cu": source, "fp8matrix.toml": top(archs=[machine.gpus[0].arch]) + entry})
        request, bundle = Request("launching", depth=Depth.QUICK), pack(tmp_path / "fp8matrix.toml", tmp_path)
        (result,) = run_isolated(request, machine.gpus[0].index, threading.Event(), bundle).results
        assert (result.verdict, (cache / "poison").exists()) == (Verdict.PASS, False)


def test_launchers_are_host_code_that_a_worker_must_agree_to(tmp_path, machine):
    entry = table("[[launcher]]", ops=["copy.contiguous.e5m2"], symbol="launch", args=["x", "out"])
    write(tmp_path, {"a.cu": "", "fp8matrix.toml": top() + entry})
    contents = pack(tmp_path / "fp8matrix.toml", tmp_path).contents
    takes = [stacks_offered(machine, allowed).keys() >= set(contents.stacks) for allowed in (False, True)]
    assert (takes, contents.has_python) == ([False, True], False)
