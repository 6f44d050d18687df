"""Runs nvcc and ptxas on one module, and tells a fault of the source from one of the machine."""

import os
import re
import shlex
import shutil
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from pathlib import Path

from fp8matrix.core.errors import MachineError, UsageError
from fp8matrix.core.formats.symbols import is_instance, is_mangled, source_name
from fp8matrix.core.kernelset.files import Module, read_source
from fp8matrix.core.kernelset.flags import host_flags, include_folders
from fp8matrix.core.results.archs import number, suffix
from fp8matrix.worker.build import instances, logs, ptx, trace
from fp8matrix.worker.build.cache import digest
from fp8matrix.worker.build.lines import Lines, Preprocessed, tidy
from fp8matrix.worker.build.names import spelled
from fp8matrix.worker.build.record import CUBIN, PTX, Build, CompileError, Outline
from fp8matrix.worker.build.toolchain import Toolchain, cores, run_tool, scratch_folder
from fp8matrix.worker.system.environ import FLAG_VARIABLES, clean_environment

_CANARY = '#include <cuda_fp8.h>\nextern "C" __global__ void canary(float *x) { *x = 1; }\n'
_IRRELEVANT = re.compile(r"HOME|USER|TMPDIR|LANG|(PYTHON|OPENBLAS|CUDA_(VISIBLE|DEVICE|MPS)).*")
_RELOCATABLE = re.compile(r"(-rdc|--relocatable-device-code)(=true)?")


def assemble(toolchain: Toolchain, folder: Path, arch: str, source: Path | None = None) -> str | None:
    """Makes the folder's cubin from its PTX, or from other PTX. Returns the log if that fails."""
    source = source or folder / PTX
    # The longest module sets the pace when there are many cores, so its kernels are shared out.
    split = [f"--split-compile={max(1, cores() // 4)}"] if toolchain.release >= (13, 0) else []
    options = (f"-arch={arch}", *split, "-o", str(folder / CUBIN))
    done = run_tool(toolchain.tool("ptxas"), *options, source.name, cwd=source.parent)
    return logs.unless_machines_fault(done.stdout.strip()) if done.returncode else None


def code_of(text: str) -> str:
    """A digest of PTX. Its header counts only before Volta, where it keeps a warp's threads together."""
    in_lockstep = (arch := ptx.ptx_arch(text)) and number(arch) < 70
    return digest(ptx.with_header(text, "lockstep" if in_lockstep else "", ""))


def _chip_macros(arch: str) -> list[str]:
    """Those that `nvcc -ptx` defines for an `a` or `f` architecture, and `nvcc -E` leaves out."""
    sm = number(arch)
    family = [f"-D__CUDA_ARCH_FAMILY_SPECIFIC__={sm}0"]
    chip = [f"-D__CUDA_ARCH_FEAT_SM{sm}_ALL", f"-D__CUDA_ARCH_SPECIFIC__={sm}0", *family]
    return {"a": chip, "f": family}.get(suffix(arch), [])


def _question(position: int, condition: str) -> str:
    # Calling a macro that is not defined is an error, which would lose every answer.
    called = set(re.findall(r"\b([A-Za-z_]\w*)\s*\(", condition)) - {"defined", "and", "or", "not"}
    callable_here = " && ".join((*(f"defined({name})" for name in sorted(called)), "1"))
    return f"#if {callable_here}\n#if {condition}\nfp8matrix_holds_{position};\n#endif\n#endif\n"


def _as_declared(kernels: dict[str, ptx.Kernel], lines: Lines) -> dict[str, ptx.Kernel]:
    """Adds each parameter's source text, where it is certain which declaration is the kernel's."""
    for symbol, kernel in kernels.items():
        declarations = lines.kernels.get(source_name(symbol), ())
        if len(declarations) == 1 and len(texts := declarations[0].parameters) == len(kernel.parameters):
            parameters = (
                replace(each, declared=text, kind="pointer" if "*" in text and each.size == 8 else each.kind)
                for each, text in zip(kernel.parameters, texts, strict=True)
            )
            kernels[symbol] = replace(kernel, parameters=tuple(parameters))
    return kernels


def _private_names(text: str, kernels: Iterable[str], lines: Lines) -> dict[str, str]:
    """Kernels that are `static` or in an anonymous namespace, and that the source launches itself.

    No host can be asking for those by an exported name, so a name alone means them.
    """
    found: dict[str, list[str]] = {}
    for symbol in (each for each in kernels if is_mangled(each) and not is_instance(each)):
        name = source_name(symbol)
        if (
            name in lines.launched
            and spelled(symbol) == f"::{name}"
            and f".visible .entry {symbol}" not in text
        ):
            found.setdefault(name, []).append(symbol)
    return {name: symbols[0] for name, symbols in found.items() if len(symbols) == 1}


def _flags_in(variables: Mapping[str, str], name: str) -> list[str]:
    try:
        return shlex.split(variables.get(name, ""))
    except ValueError as error:
        raise UsageError(f"{name} cannot be split into flags: {error}. Correct it or unset it.") from None


def with_variables(flags: Iterable[str], variables: Mapping[str, str]) -> tuple[str, ...]:
    """As nvcc would join them, which leaves our own architecture and output to come last."""
    before, after = (_flags_in(variables, name) for name in FLAG_VARIABLES)
    return (*before, *flags, *after)


class Compiler:
    def __init__(
        self,
        toolchain: Toolchain,
        root: Path,
        flags: Iterable[str],
        includes: Iterable[str],
        variables: Mapping[str, str],
        installed: Iterable[str] = (),
    ) -> None:
        """Headers under `installed` are a package's, and not the kernel set's own."""
        self._toolchain, self._root, self.flags = toolchain, root, with_variables(flags, variables)
        self._flag_variables = [name for name in FLAG_VARIABLES if name in variables]
        self.includes = tuple(sorted(set(map(os.path.normpath, (*includes, *include_folders(self.flags))))))
        self._installed = tuple(installed)
        self.flags += tuple(f"-isystem={folder}" for folder in self._installed)
        last = filter(None, (variables.get("CPLUS_INCLUDE_PATH"), *toolchain.wheel_includes))
        given = {**clean_environment(), **variables, "CPLUS_INCLUDE_PATH": os.pathsep.join(last)}
        self._environment = {
            name: text for name, text in given.items() if text and name not in FLAG_VARIABLES
        }
        relevant = sorted(each for each in self._environment.items() if not _IRRELEVANT.fullmatch(each[0]))
        self.settings = (toolchain.version, str(toolchain.nvcc), self.flags, self.includes, relevant)
        self.check_health = cache(self._check_health)
        self._tracer, self._lock = cache(lambda: trace.tracer(toolchain)), threading.Lock()
        self._assembled: dict[str, tuple[str, Future[bool]]] = {}  # By code: for what, and whether it worked.
        self._kernels: dict[str, dict[str, ptx.Kernel]] = {}  # By code, so that each is read once.

    def nvcc(self, source: str, arch: str | None, output: Path, *flags: str) -> str | None:
        """The log, if it failed. Of two values for an option, nvcc takes the last."""
        (kept := output.with_name("kept")).mkdir(exist_ok=True)
        target = [f"-arch={arch.replace('sm_', 'compute_')}"] if arch else []
        ours = (*target, "--keep-dir", str(kept), "-o", str(output))
        with self._lock:
            environment = trace.traced(self._environment, self._tracer(), output.parent)
        done = run_tool(self._toolchain.nvcc, *flags, *ours, source, cwd=self._root, env=environment)
        if done.returncode:
            return logs.unless_machines_fault(done.stdout.strip())
        return None if output.exists() else "nvcc wrote no output."

    def _is_own(self, file: str) -> bool:
        # The toolkit and the packages may lie in the project's folder.
        if file.startswith((f"{self._toolchain.nvcc.parent}/", *self._installed)) or file == instances.FILE:
            return False
        return not file.startswith(("/", "<")) or file.startswith((f"{self._root}/", *self.includes))

    def _preprocess(self, source: str, arch: str, folder: Path, *flags: str) -> bytes | None:
        flags = ("-E", *_chip_macros(arch), *self.flags, *flags)
        if self.nvcc(source, arch, preprocessed := folder / "module.ii", *flags):
            return None
        output = preprocessed.read_bytes()
        preprocessed.unlink()
        return output

    def survey(self, source: str, arch: str, folder: Path) -> Lines | None:
        """Only preprocesses, which is some fifty times as quick. None if even that fails."""
        output = self._preprocess(source, arch, folder)
        return Preprocessed(output, self._root, self.includes).lines() if output else None

    def outline(self, source: str, arch: str, conditions: Sequence[str], folder: Path) -> Outline | None:
        """Has the preprocessor decide each condition at the module's end."""
        questions = folder / "questions.cu"
        questions.write_text("".join(map(_question, range(len(conditions)), conditions)), encoding="utf-8")
        if not (output := self._preprocess(str(questions), arch, folder, "-include", source)):
            return None
        holding = frozenset(conditions[int(n)] for n in re.findall(rb"fp8matrix_holds_(\d+);", output))
        return Outline(holding, Preprocessed(output, self._root, self.includes).definitions())

    def _assemble(self, code: str, folder: Path, arch: str) -> str | None:
        """Leaves no cubin if the very same code has been assembled for an older architecture.

        PTX is forward compatible, so ptxas then need only check each instruction against this one.
        """
        worked = Future[bool]()
        first, has_worked = self._assembled.setdefault(code, (arch, worked))
        if number(first) < number(arch) and not suffix(first) and has_worked.result():
            options = f"-arch={arch.replace('sm_', 'compute_')}", "-o", str(folder / "kept" / CUBIN)
            if not run_tool(self._toolchain.tool("ptxas"), *options, PTX, cwd=folder).returncode:
                return None
        log: str | None = "It was stopped."
        try:
            return (log := assemble(self._toolchain, folder, arch))
        finally:
            worked.set_result(not log)

    def _attempt(
        self, module: Module, names: Sequence[str], arch: str, folder: Path
    ) -> tuple[Build, Lines | None]:
        source, flags = module.files[0], self.flags
        if names:
            (wrapper := folder / instances.FILE).write_text(instances.source(names, module.launchers))
            source, flags = str(wrapper), (*flags, "-include", source)
        shutil.rmtree(folder / "kept", ignore_errors=True)
        (folder / CUBIN).unlink(missing_ok=True)  # That of an attempt with other names.
        log = self.nvcc(source, arch, folder / PTX, "-ptx", *flags, "--keep")
        # The preprocessor leaves no output when it fails, and then what it read is unknown.
        output = next((folder / "kept").glob("*.cpp1.ii"), None)
        lines = Preprocessed(output.read_bytes(), self._root, self.includes).lines() if output else None
        if log:
            return Build(error=self.source_error(log.replace(f"{folder}/", ""), arch)), lines
        text, symbols = instances.symbols(ptx.with_stable_names(read_source(folder / PTX)), names)
        (folder / PTX).write_text(text, encoding="utf-8")
        # `-ptx` does not assemble, and so accepts instructions that the architecture lacks.
        if log := self._assemble(code := code_of(text), folder, arch):
            error = self._assembler_error(log, module, source, flags, arch, folder)
            refused = ptx.routines_at(text, {*logs.lines_with(log, error.summary)})
            return Build(
                error=error, failed={n: error for n, each in symbols.items() if each in refused}
            ), lines
        if code not in self._kernels:
            self._kernels[code] = ptx.ptx_kernels(text)
        kernels = _as_declared(dict(self._kernels[code]), lines or Lines())
        symbols |= _private_names(text, kernels, lines or Lines())
        found = {name: each for name, each in symbols.items() if each in kernels}
        return Build(kernels, code=code, names=found), lines

    def compile(self, module: Module, arch: str, folder: Path) -> tuple[Build, Lines | None]:
        """With the C++ names that are asked of it. One that fails is set aside, and spoils no other."""
        names, refused = [*module.kernels, *module.launchers], dict[str, CompileError]()
        while True:
            build, lines = self._attempt(module, names, arch, folder)
            if not (build.error and names and lines):
                break
            errors = instances.errors(build.error.log, names)
            if absent := instances.undeclared(errors, names):  # Other errors may only follow from these.
                names = [name for name in names if name not in absent]
                continue
            blamed = build.failed | {name: self.source_error(log, arch) for name, log in errors.items()}
            if not blamed:  # The source itself fails, or ptxas refuses a function that an instance calls.
                if (plain := self._attempt(module, (), arch, folder))[0].error:
                    return plain
                alone = {name: self._attempt(module, [name], arch, folder)[0].error for name in names}
                blamed = {name: e for name, e in alone.items() if e} or dict.fromkeys(names, build.error)
            refused |= blamed
            names = [name for name in names if name not in blamed]
        misfits = {name: e.summary for name, e in refused.items() if instances.is_about_the_name(e.log)}
        failed = {name: error for name, error in refused.items() if name not in misfits}
        return replace(build, arch=arch, failed=failed, misfits=misfits), lines

    def _check_health(self, arch: str) -> None:
        """A compiler or flags that cannot build a trivial kernel must not blame anyone's."""
        with scratch_folder() as folder:
            (source := folder / "canary.cu").write_text(_CANARY)

            def build(*flags: str) -> str | None:
                log = self.nvcc(str(source), arch, folder / PTX, "-ptx", *flags)
                return log or assemble(self._toolchain, folder, arch)

            if not (refusal := build(*self.flags)):
                return
            if log := build(*host_flags(self.flags)):
                raise MachineError(
                    f"nvcc cannot build a trivial kernel here. Repair its set-up first.\n{log}"
                )
            if not logs.names_own_file(refusal, self._is_own):  # As it can, through `-include`.
                whose = " and ".join(("`flags`", *self._flag_variables))
                raise UsageError(f"{whose}: nvcc cannot build any kernel with them. Correct them.\n{refusal}")

    def _location(self, place: tuple[str, str] | None) -> str | None:
        return f"{tidy(self._root, place[0].removeprefix(f'{self._root}/'))}:{place[1]}" if place else None

    def source_error(self, log: str, arch: str) -> CompileError:
        self.check_health(arch)
        summary, place = logs.source_error(log, self._is_own)
        return CompileError(summary, self._location(place), log)

    def _assembler_error(
        self, log: str, module: Module, source: str, flags: Sequence[str], arch: str, folder: Path
    ) -> CompileError:
        self.check_health(arch)
        if "Unresolved extern" in log and any(map(_RELOCATABLE.fullmatch, self.flags)):
            raise UsageError(
                f"`flags`: `{module.files[0]}` needs device linking, which is not done. "
                "List your build's linked .cubin or .fatbin in `sources` instead."
            )
        self.nvcc(source, arch, folder / PTX, "-ptx", "-lineinfo", *flags)
        summary, line = logs.assembler_error(assemble(self._toolchain, folder, arch) or log)
        places = ptx.source_lines(read_source(folder / PTX), line) if line else []
        own = (place for place in places if self._is_own(place[0]))
        return CompileError(summary, self._location(next(own, None)), log)
