"""Reads a question such as `gather e5m2 4090` as ops, architectures and targets."""

import fnmatch
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches

from fp8matrix.core.archs import CARDS, in_order, parse_arch
from fp8matrix.core.cells import EVERYDAY_OPS, FORMATS
from fp8matrix.core.dtypes import DTYPES, F32, find_dtype, parse_dtype
from fp8matrix.core.errors import UsageError
from fp8matrix.core.protocol import BUNDLED
from fp8matrix.service.filters import is_pattern
from fp8matrix.service.query.explorer import CAST
from fp8matrix.suites import catalog

_PARTS = {op: op.split(".") for op in catalog.OPS}
_OP_WORDS = {word for parts in _PARTS.values() for word in parts if not find_dtype(word)}
_FILLER = re.compile(
    r"an?|and|any|are|can|card|correct(ly)?|do(es)?|eager|f(p|loat)?8|for|from|gpu|i|in(to)?|is|it|kernels?|my|"
    r"nvidia|of|on|ops?|or|right|runs?|support(s|ed)?|the|to|under|use|using|what|which|will|with|works?|"
)
_SYNONYMS = {
    "pytorch": "torch",
    "torch.compile": "torch-compile",
    "torch_compile": "torch-compile",
    "inductor": "torch-compile",
    "cutlass": "cute",
    "ml_dtypes": "numpy",
    "casts": "cast",
    "casting": "cast",
    "convert": "cast",
    "conversion": "cast",
    "astype": "cast",
    "index_select": "select",
    "index_add": "index add",
    "cat": "concat",
    "max": "maximum",
    "min": "minimum",
    "gelu": "gelu_erf",
    "dlpack": "interop",
    "from_dlpack": "interop",
    "gemm": "matmul",
    "scaled_mm": "matmul",
    "_scaled_mm": "matmul",
}
_LONGEST_CARD = 4  # In words.


@dataclass
class Question:
    ops: list[str] = field(default_factory=list)
    archs: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    related: list[str] = field(default_factory=list)


def read(text: str, targets: Collection[str]) -> Question:
    """`targets` are those that the asker may see. No word is dropped in silence."""
    question, names, dtypes, patterns = Question(), list[str](), list[tuple[str, str]](), list[str]()
    words = list(_words(text, targets))
    strays: list[list[str]] = [[]]
    for before, word in zip(["", *words], words, strict=False):
        is_producer = word in _OP_WORDS and before in ("from", "interop") and "interop" in words
        if (word in targets or word in BUNDLED) and not is_producer:
            question.targets.append(word)
        elif word in _OP_WORDS:
            names.append(word)
        elif find_dtype(word):
            dtypes.append((before, parse_dtype(word).name))
        elif is_pattern(word) or word.partition(".")[0] in catalog.SUITES:
            patterns.append(word)
        elif not _FILLER.fullmatch(word):
            strays[-1].append(word)
            continue
        strays.append([])
    for run in strays:
        _read_archs(run, question, targets)
    question.archs = in_order(question.archs)
    if patterns:
        question.ops = _having(
            [op.id for op in catalog.select(patterns)], [*names, *(name for _, name in dtypes)]
        )
    elif names or dtypes or ((question.archs or question.targets) and not question.notes):
        _read_ops(names, dtypes, question)
    if not question.ops and (asked := [*patterns, *names, *(name for _, name in dtypes)]):
        question.notes.append(f"No op has all of {', '.join(f'`{word}`' for word in asked)}.")
    return question


def _words(text: str, targets: Collection[str]) -> Iterator[str]:
    for typed in re.split(r"[\s,;?!()`'\"]+", re.sub(r"->|→", " to ", text.lower())):
        word = typed.rstrip(".:")
        bare = re.sub(r"^(torch|jnp|np|tl)\.", "", word)
        if word in targets or word in _SYNONYMS or (bare not in _OP_WORDS and bare not in _SYNONYMS):
            bare = word
        yield from [bare] if bare in targets else _SYNONYMS.get(bare, bare).split()


def _read_archs(words: Sequence[str], question: Question, targets: Collection[str]) -> None:
    """A card's name may be several words."""
    start = 0
    while start < len(words):
        for stop in range(min(start + _LONGEST_CARD, len(words)), start, -1):
            with suppress(UsageError):
                question.archs.append(parse_arch(" ".join(words[start:stop])))
                break
        else:
            cards = (card.lower() for each in CARDS.values() for card in each)
            known = [*_OP_WORDS, *map(str, DTYPES), *targets, *CARDS, *cards]
            nearest = "".join(
                f" Did you mean `{word}`?" for word in get_close_matches(words[start], known, 1, 0.7)
            )
            question.notes.append(f"`{words[start]}` was not understood, and is left out.{nearest}")
        start = stop


def _having(ops: Collection[str], words: Sequence[str]) -> list[str]:
    return [op for op in ops if all(word in _PARTS[op] for word in words)]


def _read_ops(names: Sequence[str], dtypes: Sequence[tuple[str, str]], question: Question) -> None:
    """Each dtype comes with the word before it. With no op named, the everyday cast stands for the rest."""
    types = [name for _, name in dtypes]
    if set(names) - {CAST}:
        question.ops = _having(_PARTS, [*names, *types])
        # `add` is also a part of `index.add`, which is a different op.
        plainest = min((len(_PARTS[op]) for op in question.ops), default=0)
        if len({_PARTS[op][0] for op in question.ops}) > 1:
            question.ops = [op for op in question.ops if len(_PARTS[op]) == plainest]
        return
    if len(types) == 2:
        is_reversed = dtypes[1][0] == "from" or (dtypes[0][0] in ("to", "into") and dtypes[1][0] != "to")
        casts = [f"{CAST}.{'.'.join(types[::-1] if is_reversed else types)}"]
    elif len(types) == 1 and types[0] in FORMATS:
        casts = [f"{CAST}.{types[0]}.{F32}" if dtypes[0][0] == "from" else f"{CAST}.{F32}.{types[0]}"]
    elif len(types) == 1:
        casts = [op.replace(f".{F32}.", f".{types[0]}.") for op in EVERYDAY_OPS]
    else:
        casts = [] if types else list(EVERYDAY_OPS)
    question.ops = [op for op in casts if op in catalog.OPS]
    if question.ops and len(types) < 2:
        scope = f"{CAST}." if names else ""
        wider = [f"{scope}*.{types[0]}", f"{CAST if names else '*'}.{types[0]}.*"] if types else [f"{scope}*"]
        question.related = [pattern for pattern in wider if fnmatch.filter(catalog.OPS, pattern)]
