"""The headers of a kernel set that its sources may include, under any guard."""

import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from fp8matrix.core.kernelset.files import read_pieces, read_source
from fp8matrix.core.kernelset.flags import first_headers, include_folders, macros, named_files
from fp8matrix.core.kernelset.tree import OutsideError, Tree

HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tpp", ".def")

_GAP = r"(?:[ \t]|/\*[^*\n]*+\*/)*+"
_DIRECTIVE = re.compile(
    rf"^{_GAP}#{_GAP}(include(?:_next)?|import|embed|define)\b{_GAP}(.{{0,400}})", re.MULTILINE
)
_PROBE = re.compile(r"__has_(?:include(?:_next)?|embed)\s*+\(\s*+([^)\n]{1,400})")
_QUOTED = re.compile(r'["<]([^">\n]+)')
_WORD = re.compile(r"\w*")
_FILE_LIKE = re.compile(r"[\w.+\-/]+")
_BYTES_PER_STEP = 256

# The toolkit's own headers include these, so a vendored copy is reached by no line of the kernel set.
_VENDORED = {"cuda/std": ("cuda/**", "nv/**"), "cub/detail": ("cub/**",), "thrust/detail": ("thrust/**",)}


def _with_named_files(tree: Tree, root: Path, flags: Sequence[str]) -> list[str]:
    """Takes the files that flags name, and adds the flags that they hold. A bundle refuses such flags."""
    flags, done = list(flags), set[str]()
    while tree.boundary is None and (names := sorted(set(named_files(flags)) - done)):
        done.update(names)
        for file in filter(None, (tree.take(root, name) for name in names)):
            with suppress(ValueError):  # nvcc then says what is wrong with it.
                flags += [] if "\0" in (text := read_source(file)) else shlex.split(text)
    return flags


class Headers:
    """Takes sources into a tree, with all that they may include."""

    def __init__(self, tree: Tree, root: Path, flags: Sequence[str]) -> None:
        flags = _with_named_files(tree, root, flags)
        self._tree, self._root, self._flags = tree, root, flags
        named = (
            tree.find(root, each, is_folder=True, keep=True) for each in dict.fromkeys(include_folders(flags))
        )
        self._folders = list(dict.fromkeys(filter(None, named)))
        self._macros: dict[str, set[str]] = {}
        for name, text in macros(flags):
            self._macros.setdefault(name, set()).add(text)
        # Each with the folder that its search starts in, which for a link is the link's own.
        self._seen: set[tuple[Path, Path]] = set()
        self._waiting: list[tuple[Path, Path]] = []
        self._asked: set[tuple[Path, str]] = set()
        self._computed: set[tuple[Path, str]] = set()

    def _add(self, folder: Path, name: str) -> bool:
        if file := self._tree.take(folder, name):
            beside = self._tree.find(folder, str(PurePosixPath(name).parent), is_folder=True) or folder
            if (beside, file) not in self._seen:
                self._seen.add((beside, file))
                self._waiting.append((beside, file))
        return bool(file)

    def _add_all(self, folder: Path, pattern: str, suffixes: tuple[str, ...]) -> None:
        if (folder, pattern) not in self._asked:
            self._asked.add((folder, pattern))
            for name in self._tree.glob(folder, pattern, suffixes, strict=False):
                self._add(folder, name)

    def _search(self, beside: Path, name: str, *, certain: bool = True) -> None:
        """Takes it from every folder that has it, as `#include_next` and `<>` may pass over the first."""
        if (beside, name) in self._asked:
            return
        self._asked.add((beside, name))
        found, outside = False, None
        for folder in (beside, *self._folders):
            try:
                found |= self._add(folder, name)
            except OutsideError as error:
                outside = outside or error
        if outside and certain and not found:
            raise outside
        if certain and not found and (parent := name.rpartition("/")[0]):
            for folder in (beside, *self._folders):  # Its folder shows a worker whose the missing header is.
                self._tree.find(folder, parent, is_folder=True, keep=True)

    def _include(self, beside: Path, operand: str) -> None:
        if name := _QUOTED.match(operand):
            self._search(beside, name[1])
        else:
            self._computed.add((beside, operand))

    def _read(self, beside: Path, file: Path) -> None:
        self._tree.spend(file.stat().st_size // _BYTES_PER_STEP)
        for text in read_pieces(file):
            self._scan(beside, text)

    def _scan(self, beside: Path, text: str) -> None:
        for line in _DIRECTIVE.finditer(text):
            self._tree.spend(1 + len(line[2]) // 64)
            if line[1] != "define":
                self._include(beside, line[2])
            elif name := _WORD.match(line[2]):
                self._macros.setdefault(name[0], set()).add(line[2][name.end() :].strip())
        for probe in _PROBE.finditer(text):
            self._tree.spend()
            self._include(beside, probe[1])

    def _expand(self, beside: Path, operand: str) -> None:
        """Follows a macro to the names that it stands for. One that pastes could name any header."""
        texts, seen, pasted = [operand], {operand}, False
        while texts:
            self._tree.spend(1 + len(text := texts.pop()) // 8)
            if name := _QUOTED.match(text):
                self._search(beside, name[1])
                pasted |= text[0] == "<" and not self._macros.keys().isdisjoint(_WORD.findall(name[1]))
                continue
            pasted |= "(" in text
            for word in _FILE_LIKE.findall(text):
                self._search(beside, word, certain=False)
                self._tree.spend(len(meanings := self._macros.get(word, set())))
                texts += meanings - seen
                seen |= meanings
        for folder in (beside, *self._folders) if pasted else ():
            self._add_all(folder, "**", (*HEADERS, ".cu"))

    def take(self, sources: Iterable[str]) -> None:
        for source in sources:
            self._add(self._root, source)
        for name in first_headers(self._flags):
            self._search(self._root, name)
        for folder in self._folders:
            for sign, patterns in _VENDORED.items():
                for pattern in patterns if self._tree.find(folder, sign, is_folder=True) else ():
                    self._add_all(folder, pattern, ("",))
        while self._waiting:
            while self._waiting:
                self._read(*self._waiting.pop())
            for beside, operand in sorted(self._computed):  # Again, as more macros are known.
                self._expand(beside, operand)
