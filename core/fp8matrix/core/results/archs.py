"""Architectures: their names, the cards that have them, and what a GPU can show about each."""

import re
from collections.abc import Iterable
from functools import lru_cache

from fp8matrix.core.errors import UsageError, unknown
from fp8matrix.core.results.result import Evidence

CPU = "cpu"
NATIVE = "native"  # Stands for the architectures of the GPUs in the machine that runs the target.
DEFAULT_ARCHS = ("sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120")

CARDS: dict[str, tuple[str, ...]] = {
    "sm_50": ("GTX 750",),
    "sm_52": ("M40", "GTX 980"),
    "sm_53": ("Jetson Nano",),
    "sm_60": ("P100",),
    "sm_61": ("P40", "P4", "GTX 1080", "GTX 1070", "GTX 1060"),
    "sm_62": ("Jetson TX2",),
    "sm_70": ("V100", "Titan V"),
    "sm_72": ("Jetson Xavier",),
    "sm_75": ("T4", "RTX 2080", "RTX 2070", "RTX 2060", "GTX 1660", "GTX 1650"),
    "sm_80": ("A100", "A30", "A800"),
    "sm_86": ("A10", "RTX 3090", "A10G", "A40", "A16", "A2", "RTX A6000", "RTX 3080", "RTX 3070", "RTX 3060"),
    "sm_87": ("Jetson Orin",),
    "sm_88": (),
    "sm_89": ("L4", "RTX 4090", "L40", "L40S", "RTX 6000 Ada", "RTX 4080", "RTX 4070", "RTX 4060"),
    "sm_90": ("H100", "H200", "GH200", "H800", "H20"),
    "sm_100": ("B200", "GB200"),
    "sm_103": ("B300", "GB300"),
    "sm_107": (),
    "sm_110": ("Jetson Thor",),
    "sm_120": ("RTX 5090", "RTX PRO 6000", "RTX 5080", "RTX 5070", "RTX 5060"),
    "sm_121": ("DGX Spark", "GB10"),
}

GENERATIONS: dict[str, tuple[str, ...]] = {
    "Maxwell": ("sm_50", "sm_52", "sm_53"),
    "Pascal": ("sm_60", "sm_61", "sm_62"),
    "Volta": ("sm_70", "sm_72"),
    "Turing": ("sm_75",),
    "Ampere": ("sm_80", "sm_86", "sm_87"),
    "Ada": ("sm_89",),
    "Hopper": ("sm_90",),
    "Blackwell": ("sm_100", "sm_103", "sm_110", "sm_120", "sm_121"),
}

# The first sm number that has each suffix: `a` is for one chip, `f` for its family.
_SUFFIX_SINCE = {"": 0, "a": 90, "f": 100}
_LONGEST_NAME = 80
_TYPED = re.compile(r"(?:sm|compute|cc)?[_\- ]?(\d{1,2})\.?(\d)([af]?)")


# What `nvidia-smi` and the shops add after a card's name: its form, its memory, its edition.
_TRIMMINGS = re.compile(
    r"([\s_\-]+(sxm\d?|pcie|nvl|\d+ ?gb?|hbm\de?|laptop|gpu|generation|blackwell|workstation|server|edition)"
    r"|[\s_\-]*(ti|super))+$"
)


def _card_key(name: str) -> str:
    return re.sub(r"nvidia|geforce|tesla|rtx|gtx|[\s_\-]", "", _TRIMMINGS.sub("", name.lower()))


_BY_CARD = {_card_key(card): arch for arch, cards in CARDS.items() for card in cards}
_BY_GENERATION = {name.lower(): archs for name, archs in GENERATIONS.items()}
_BY_GENERATION |= dict.fromkeys(("lovelace", "adalovelace"), GENERATIONS["Ada"])


def number(arch: str) -> int:
    """86 for `sm_86`; 0 for `cpu`."""
    return 0 if arch == CPU else int(arch[3:].rstrip("af"))


def suffix(arch: str) -> str:
    return arch[-1] if arch[-1] in "af" else ""


def variants(arch: str) -> list[str]:
    """A plain architecture with its `a` and `f` forms, where it has them."""
    return [arch + letter for letter, since in _SUFFIX_SINCE.items() if number(arch) >= since]


def in_order(archs: Iterable[str]) -> list[str]:
    """Each once, oldest first, with `cpu` in front."""
    return sorted(set(archs), key=lambda arch: (number(arch), arch))


def find_archs(text: str) -> tuple[str, ...]:
    """What the name of an architecture, a card or a generation stands for. Any other text gives nothing."""
    if (typed := text.strip().lower()) == CPU:
        return (CPU,)
    if len(typed) > _LONGEST_NAME:
        return ()
    if (key := _card_key(typed)) in _BY_CARD:
        return (_BY_CARD[key],)
    if match := _TYPED.fullmatch(typed):
        plain = f"sm_{int(match[1] + match[2])}"
        return (plain + match[3],) if plain in CARDS and plain + match[3] in variants(plain) else ()
    return _BY_GENERATION.get(re.sub(r"nvidia|[\s_\-]", "", typed), ())


@lru_cache(maxsize=256)
def parse_archs(text: str) -> tuple[str, ...]:
    """Several only for a generation."""
    if archs := find_archs(text):
        return archs
    if (typed := text.strip().lower()) == NATIVE:
        raise UsageError(
            f"`{text}` names no one architecture. Only `fp8matrix run --arch` and a manifest's `archs` "
            "take `native`. Name one, such as `sm_90`."
        )
    if match := _TYPED.fullmatch(typed):
        nearest = min(CARDS, key=lambda known: abs(number(known) - int(match[1] + match[2])))
        raise UsageError(f"unknown architecture `{text}`. Did you mean `{nearest}`?")
    cards = (card.lower() for cards in CARDS.values() for card in cards)
    raise unknown("architecture", text, [CPU, *list(CARDS)[8:], *cards, *_BY_GENERATION])


def parse_arch(text: str) -> str:
    if len(archs := parse_archs(text)) > 1:
        raise UsageError(f"`{text}` is several architectures: {', '.join(archs)}. Name one, or a card.")
    return archs[0]


def evidence_on(gpu_arch: str, arch: str) -> Evidence:
    """The strongest evidence about `arch` that a GPU of `gpu_arch` can give."""
    have, want = number(gpu_arch), number(arch)
    if have == want:
        return Evidence.NATIVE
    forwards = {"": True, "a": False, "f": have // 10 == want // 10}[suffix(arch)]
    return Evidence.FORWARDED if forwards and want < have else Evidence.COMPILED
