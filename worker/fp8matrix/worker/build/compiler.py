"""Runs nvcc and ptxas on one module, and tells a fault of the source from one of the machine."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.worker.build import ptx
from fp8matrix.worker.build.cache import Cache, digest
from fp8matrix.worker.build.lines import Lines, read_lines
from fp8matrix.worker.build.record import CUBIN, PTX, Build, CompileError
from fp8matrix.worker.build.toolchain import Toolchain, cores, run_tool
from fp8matrix.worker.kernelset.files import read_source

_SOURCE_ERROR = re.compile(
    r"^(?P<file>[^\n]+?)(?:\((?P<line>\d+)\)|:(?P<gcc_line>\d+)(?::\d+)?): "
    r"(?:fatal |catastrophic )?error[^:\n]*: (?P<what>.*)",
    re.MULTILINE,
)
_OTHER_ERROR = re.compile(r"^.*\berror\b.*", re.MULTILINE | re.IGNORECASE)
_PTXAS_ERROR = re.compile(
    r"^ptxas (?:.*, line (?P<line>\d+); )?(?:error|fatal)\s*: (?P<what>.*)", re.MULTILINE
)
_BAD_FLAG = re.compile(r"^nvcc fatal|unrecognized command.line option", re.MULTILINE)
_STARVED = re.compile(
    r"Killed|Terminated|due to signal (1|2|9|15)\b|No space left|Disk quota|[Oo]ut of memory|Cannot allocate"
    r"|Memory allocation fail|Output file .* could not be opened|Unsupported \.version"
)
_CANARY = '#include <cuda_fp8.h>\nextern "C" __global__ void canary(float *x) { *x = 1; }\n'


def _unless_starved(log: str) -> str:
    if _STARVED.search(log) or not log:
        raise MachineError(
            f"The CUDA compiler could not finish on this machine: {log.partition(chr(10))[0]}\n{log}"
        )
    return log


def assemble(toolchain: Toolchain, folder: Path, arch: str, source: Path | None = None) -> str | None:
    """Makes the folder's cubin from its PTX, or from other PTX. Returns the log if that fails."""
    source = source or folder / PTX
    # The longest module sets the pace when there are many cores, so its kernels are shared out.
    options = (f"-arch={arch}", f"--split-compile={max(1, cores() // 4)}", "-o", str(folder / CUBIN))
    done = run_tool(toolchain.tool("ptxas"), *options, source.name, cwd=source.parent)
    return _unless_starved(done.stdout.strip()) if done.returncode else None


def assembler_error(log: str) -> tuple[str, int | None]:
    """The first error, and its line of PTX."""
    first = _PTXAS_ERROR.search(log)
    if not first:
        raise MachineError(f"ptxas failed without naming an error.\n{log}")
    return first["what"], int(first["line"]) if first["line"] else None


class Compiler:
    def __init__(
        self, toolchain: Toolchain, root: Path, flags: Iterable[str], includes: Iterable[str]
    ) -> None:
        self._toolchain, self._root = toolchain, root
        self._flags, self._includes = tuple(flags), tuple(includes)

    def _nvcc(self, source: str, arch: str, output: Path, *flags: str) -> str | None:
        """The log, if it failed."""
        command = (f"-arch={arch.replace('sm_', 'compute_')}", *flags, "-o", str(output), source)
        done = run_tool(self._toolchain.nvcc, *command, cwd=self._root)
        return _unless_starved(done.stdout.strip()) if done.returncode else None

    def _is_own(self, file: str) -> bool:
        return not file.startswith(("/", "<")) or file.startswith(self._includes)

    def survey(self, source: str, arch: str, folder: Path) -> Lines | None:
        """Only preprocesses, which is some fifty times as quick. None if even that fails."""
        if self._nvcc(source, arch, preprocessed := folder / "module.ii", "-E", *self._flags):
            return None
        lines = read_lines(preprocessed.read_bytes(), (), self._is_own)
        preprocessed.unlink()
        return lines

    def compile(self, source: str, arch: str, folder: Path) -> tuple[Build, Lines | None]:
        (kept := folder / "kept").mkdir()
        if log := self._nvcc(
            source, arch, folder / PTX, "-ptx", *self._flags, "--keep", "--keep-dir", str(kept)
        ):
            build = Build(error=self._source_error(log.replace(f"{folder}/", "")))
        # `-ptx` does not assemble, and so accepts instructions that the architecture lacks.
        elif log := assemble(self._toolchain, folder, arch):
            build = Build(error=self._locate_assembler_error(log, source, arch, folder))
        else:
            build = Build(ptx.ptx_kernels(read_source(folder / PTX)))
        # The preprocessor leaves no output when it fails, and then what it read is unknown.
        preprocessed = next(kept.glob("*.cpp1.ii"), None)
        lines = read_lines(preprocessed.read_bytes(), build.kernels, self._is_own) if preprocessed else None
        shutil.rmtree(kept)
        return build, lines

    def _check_health(self) -> None:
        """A compiler that cannot build a trivial kernel must not blame anyone's."""

        def make(folder: Path) -> tuple[()]:
            (source := folder / "canary.cu").write_text(_CANARY)
            if log := self._nvcc(str(source), self._toolchain.archs[0], folder / PTX, "-ptx"):
                raise MachineError(
                    f"nvcc cannot build a trivial kernel here. Repair its set-up first.\n{log}"
                )
            return ()

        Cache(self._root).get(digest("canary", self._toolchain.version, str(self._toolchain.nvcc)), make)

    def _source_error(self, log: str) -> CompileError:
        self._check_health()
        if first := _SOURCE_ERROR.search(log):
            location = f"{os.path.normpath(first['file'])}:{first['line'] or first['gcc_line']}"
            return CompileError(first["what"], location, log)
        if _BAD_FLAG.search(log):
            raise UsageError(f"`flags`: nvcc refuses them: {log}")
        if not (other := _OTHER_ERROR.search(log)):
            raise MachineError(f"nvcc failed without naming an error.\n{log}")
        return CompileError(other[0], None, log)

    def _locate_assembler_error(self, log: str, source: str, arch: str, folder: Path) -> CompileError:
        self._nvcc(source, arch, folder / PTX, "-ptx", "-lineinfo", *self._flags)
        summary, line = assembler_error(assemble(self._toolchain, folder, arch) or log)
        location = ptx.ptx_source_line(read_source(folder / PTX), line) if line else None
        return CompileError(summary, location and location.removeprefix(f"{self._root}/"), log)
