"""Reads a command line of nvcc: what it builds for, and the flags that bear on the code."""

import re
from collections.abc import Callable, Iterator, Sequence
from os.path import normpath

from fp8matrix.core.errors import UsageError
from fp8matrix.core.kernelset.images import INSTALLED, Command, Image

# Each option that takes a value, under the one name by which it is kept. Those under "" say where a
# build's files go, or which programs of its machine it used.
_OPTIONS = {
    "-I": "-I --include-path",
    "-isystem": "-isystem --system-include",
    "-include": "-include --pre-include",
    "-D": "-D --define-macro",
    "-U": "-U --undefine-macro",
    "-x": "-x --x",
    "-Xcompiler": "-Xcompiler --compiler-options",
    "-Xptxas": "-Xptxas --ptxas-options",
    "-Xcudafe": "-Xcudafe",
    "-gencode": "-gencode --generate-code",
    "-arch": "-arch --gpu-architecture",
    "-code": "-code --gpu-code",
    "-optf": "-optf --options-file",
    "": "-o --output-file -odir --output-directory -MF --dependency-output -MT --dependency-target-name"
    " -ccbin --compiler-bindir -keep-dir --keep-dir -t --threads -Xlinker --linker-options -Xfatbin",
}
_NAMES = {spelling: name for name, spellings in _OPTIONS.items() for spelling in spellings.split()}
_STEP = re.compile(
    r"-(c|-compile|ptx|-ptx|cubin|-cubin|fatbin|-fatbin|M?MD|MP|-generate-\w*-?dependencies-with-compile"
    r"|v|-verbose|-?keep|-?save-temps|dlto|-dlink-time-opt|t\d+)"
)
_ARCH = re.compile(r"(sm|compute|lto)_(\d{2,3}[af]?)")
_MAJORS = "sm_75,sm_80,sm_90,sm_100,sm_110,sm_120,compute_120"
_MOST_NESTED = 8


def _options(
    words: Sequence[str], read: Callable[[str], list[str]], depth: int = 0
) -> Iterator[tuple[str, str]]:
    """Each option and its value, with those of response files. Any other word comes as ("word", itself)."""
    if depth > _MOST_NESTED:
        raise UsageError("its response files name each other without end.")
    for word in (rest := iter(words)):
        spelling, equals, value = word.partition("=")
        if spelling in _NAMES:
            name, value = _NAMES[spelling], value if equals else next(rest, "")
        elif joined := re.fullmatch(r"(-[IDU]|-isystem|@)(.+)", word, re.DOTALL):
            name, value = joined[1].replace("@", "-optf"), joined[2]
        else:
            name, value = "word", word
        if name == "-optf":
            for file in value.split(","):
                yield from _options(read(file), read, depth + 1)
        elif name:
            yield name, value


def _images(arch: str, code: str) -> list[tuple[Image, str]]:
    """As `-arch` and `-code` give them. `-arch=sm_90` alone is short for a cubin and its PTX."""
    if arch in ("native", "all"):
        return []
    virtual = _ARCH.fullmatch(arch)
    if not virtual and arch != "all-major":
        raise UsageError(f"`{arch[:80]}` is not an architecture of nvcc's.")
    if not code:
        code = f"{arch},compute_{virtual[2]},compute_{virtual[2].rstrip('af')}" if virtual else _MAJORS
        code, virtual = (arch if arch.startswith("compute") else code), None
    return [
        (Image(f"sm_{sm}", kind == "compute"), f"sm_{virtual[2] if virtual else sm}")
        for kind, sm in _ARCH.findall(code)
    ]


def read_command(
    file: str, words: Sequence[str], place: Callable[[str], str], read: Callable[[str], list[str]]
) -> Command | None:
    """None for host code. `words` start at nvcc, and `place` gives a path as the target's builds see it."""
    toolkit = re.escape(words[0].rpartition("/bin/")[0] or "/usr")
    of_toolkit = re.compile(rf"({toolkit}|/usr|/usr/local/cuda[^/]*)/(targets/.*|include(/cccl)?)/?")
    flags, installed, images, last = list[str](), list[str](), list[tuple[Image, str]](), dict[str, str]()
    for name, value in _options(words[1:], read):
        if name in ("-x", "-arch", "-code"):
            last[name] = value
        elif name == "-gencode":
            arch, _, code = value.removeprefix("arch=").partition(",code=")
            images += _images(arch, code)
        elif name in ("-I", "-isystem", "-include"):
            for path in (each for each in value.split(",") if each and not of_toolkit.fullmatch(each)):
                if name != "-include" and INSTALLED.fullmatch(normpath(path)):
                    installed.append(normpath(path))
                else:
                    flags.append(f"{name}={place(path)}")
        elif name in ("-D", "-U"):
            flags.append(name + value)
        elif name != "word":
            flags.append(f"{name}={value.strip(chr(39))}")  # PyTorch's builds quote these twice.
        elif value in ("-dc", "--device-c"):
            flags.append("-rdc=true")
        elif not _STEP.fullmatch(value) and (value.startswith("-") or place(value) != file):
            flags.append(value)
    if last.get("-x", file.rpartition(".")[2]) != "cu":
        return None
    images += _images(last["-arch"], last.get("-code", "")) if "-arch" in last else []
    flags += [] if file.endswith(".cu") else ["-x=cu"]
    return Command(file, tuple(flags), tuple(installed), tuple(dict.fromkeys(images)))


def command_words(command: Command) -> list[str]:
    """The same command, with nothing of the machine that ran it."""
    codes = (
        f"-gencode=arch=compute_{virtual[3:]},code={'compute' if image.is_ptx else 'sm'}_{image.arch[3:]}"
        for image, virtual in command.images
    )
    return [
        "nvcc",
        *command.flags,
        *(f"-isystem={folder}" for folder in command.portable),
        *codes,
        command.file,
    ]
