"""What an exception from code under test means."""

import re
import traceback
from dataclasses import replace
from pathlib import Path

from fp8matrix.core.results import Cause, Result, Verdict

_ABOUT_THE_MACHINE = re.compile(
    r"out of memory|RESOURCE_EXHAUSTED|0 active drivers|no NVIDIA driver|No space left"
    r"|No working C\+\+ compiler|Failed to find (C compiler|CUDA headers)|Python\.h: No such file"
    r"|cannot open shared object file|not compiled with CUDA|busy or unavailable|unsupported toolchain"
    r"|driver (version is insufficient|on your system is too old)|No CUDA GPUs",
    re.IGNORECASE,
)
_REFUSES = re.compile(
    r"not supported|unsupported|not support|cannot cast|can't be cast|only support|expected|must (be|have)"
    r"|not accept|not allowed|no available implicit|^KeyError: .*(float8|fp8)",
    re.IGNORECASE,
)
_NAMES_A_DTYPE = re.compile(
    r"dtype|float8|fp8|f8e\d|8-bit|"
    r"int(8|16|32|64)\b(?!\()|bfloat16|\b(Long|Int|Byte|Bool|boolean)\b",
    re.IGNORECASE,
)
_NOT_IMPLEMENTED = re.compile(r"not implemented|unimplemented|NotImplementedError", re.IGNORECASE)
_IN_A_COMPILER = re.compile(
    r"/(triton/(compiler|backends)|torch/_(inductor|dynamo)|cupy/cuda)/\w*(compil|lowering)"
)
_A_COMPILERS_ERROR = re.compile(r"^\w*(Compil|Inductor|Lowering|PTXAS|NVRTC)|failed to legalize|LLVM|ptxas")
_GPU_FAULT = re.compile(
    r"illegal (memory access|instruction|address)|misaligned address|device-side assert"
    r"|ILLEGAL_ADDRESS|launch failure|LAUNCH_FAILED"
)
_NEEDS_ANOTHER_GPU = re.compile(r"compute capability|only supported .*\bsm_?\d|on your device", re.IGNORECASE)
_DEMANDS = re.compile(
    r"divisible|multiple of|(row|col|column)[-_ ]major|contiguous|\balign|scaling configuration"
    r"|(only|not) support.*(scal|stride|shape|layout)|scaling .*(only|not) support|scaling requires"
    r"|CUBLAS_STATUS_(NOT_SUPPORTED|INVALID_VALUE)",
    re.IGNORECASE,
)
_CUBLAS_CALL = re.compile(r"error: (CUBLAS_STATUS_\w+) when calling `\s*(\w+).*")
_ASSERTS_A_LAYOUT = re.compile(r"^assert .*(%|contiguous|stride)")


class CalleeError(Exception):
    """The code under test settled its own verdict, without giving bits to judge."""

    def __init__(
        self,
        verdict: Verdict,
        cause: Cause,
        message: str,
        *,
        error: str | None = None,
        case: str | None = None,
        location: str | None = None,
    ) -> None:
        super().__init__(message)
        self.verdict, self.cause, self.error, self.case, self.location = verdict, cause, error, case, location

    def result(self, cell: Result) -> Result:
        cell = replace(cell, verdict=self.verdict, causes=(self.cause,), message=str(self))
        return replace(cell, error=self.error, case=self.case, location=self.location)


def _chain(error: BaseException) -> list[BaseException]:
    """From the error to its first cause. Compilers wrap theirs, some in `inner_exception`."""
    chain = [error]
    while (inner := getattr(error, "inner_exception", None) or error.__cause__) and inner not in chain:
        chain.append(error := inner)
    return chain


def whole(error: BaseException, root: Path) -> str:
    """The traceback from the target's code on, with paths that are the same on every machine."""
    trace = error.__traceback__.tb_next if error.__traceback__ else None
    text = "".join(traceback.format_exception(type(error), error, trace))
    return stable(text.replace(f"{root}/", ""))


def stable(text: str) -> str:
    """Without the addresses and folders that differ from run to run and from machine to machine."""
    text = re.sub(
        r"(?<![\w.])/[^\s\"']*/(?:(?:site|dist)-packages/|(?=fp8matrix/(?:worker|suites)/))",
        "",
        text.replace("\0", ""),
    )
    text = re.sub(r"\b0x[0-9a-f]{9,16}\b", "0x...", text)
    temporary = r"(?<![\w.])(?:/[\w.+\-]+)*?/(?:torchinductor_cache_dir|tmp\w{6,})(?:/[\w.+\-]+)*"
    return re.sub(temporary, "<temporary>", text).strip()


def _first_cause(error: BaseException) -> str:
    first = _chain(error)[-1]
    # Triton quotes the source and keeps what is wrong apart. Dynamo and C++ compilers bury it.
    text = str(getattr(first, "error_message", None) or first).strip()
    if wrapped := re.search(r"(?:^|: got )(\w+Error)\((['\"])(.*)\2\)$", text, re.MULTILINE):
        return stable(f"{wrapped[1]}: {wrapped[3]}")[:300]
    buried = re.search(r"\berror\s*: .*", text)
    line = buried[0] if buried else text.partition("\n")[0]
    return stable(f"{type(first).__name__}: {line}")[:300].rstrip(": ")


def summary(error: BaseException) -> str:
    """The first cause, in a line. torch quotes a whole cuBLAS call, of which the name is enough."""
    return _CUBLAS_CALL.sub(r"\1 from `\2`", _first_cause(error))


def is_about_the_machine(error: BaseException) -> bool:
    return any(
        isinstance(each, MemoryError | ModuleNotFoundError) or _ABOUT_THE_MACHINE.search(str(each))
        for each in _chain(error)
    )


def from_a_compiler(error: BaseException) -> bool:
    frames = (frame for each in _chain(error) for frame in traceback.extract_tb(each.__traceback__))
    named = any(_A_COMPILERS_ERROR.search(f"{type(each).__name__} {each}"[:200]) for each in _chain(error))
    return named or any(_IN_A_COMPILER.search(frame.filename) for frame in frames)


def is_gpu_fault(message: str) -> bool:
    return bool(_GPU_FAULT.search(message))


def limit_of(error: BaseException) -> Cause | None:
    """Where it refuses a GPU, a shape, a layout or a kind of scale, as the scaled ops of any stack do."""
    line, frames = _first_cause(error), traceback.extract_tb(error.__traceback__)
    if is_gpu_fault(line) or re.search(r"\berror\s*: (?!CUBLAS)", line):  # A compiler's own diagnostic.
        return None
    if _NEEDS_ANOTHER_GPU.search(line):
        return Cause.ARCH_GUARD
    asserted = isinstance(error, AssertionError) and _ASSERTS_A_LAYOUT.search(frames[-1].line or "")
    return Cause.NOT_IMPLEMENTED if asserted or _DEMANDS.search(line) else None


def cause_of(error: BaseException) -> Cause:
    """An honest limit, a compiler's failure, or else a fault."""
    line = _first_cause(error)
    if is_gpu_fault(line):
        return Cause.FAULT
    if "no kernel image" in line:
        return Cause.ARCH_GUARD
    if _NOT_IMPLEMENTED.search(line):
        return Cause.NOT_IMPLEMENTED
    if _REFUSES.search(line) and _NAMES_A_DTYPE.search(line) and not re.search(r"\berror\s*:", line):
        return Cause.DTYPE_REJECTED
    return Cause.COMPILE_ERROR if from_a_compiler(error) else Cause.FAULT
