"""The shapes of a matmul at which kernels change their tiles, their loops and their configuration."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from fp8matrix.core.results.cases import EMPTY, FULL, LARGE, SIZE
from fp8matrix.suites.inputs import extents
from fp8matrix.suites.inputs.extents import RACES, TALL, WIDTHS, with_rounder
from fp8matrix.suites.inputs.shapes import Drafter
from fp8matrix.suites.storage.repeats import Repeat
from fp8matrix.suites.storage.views import Shape

DEPTHS = sorted({tile * count for tile in (32, 64, 128, 256) for count in range(1, 17)})
BUCKETS = (16, 32, 64, 128, 256, 512, 1024)
# Inside each bucket that libraries dispatch on, and on both sides of its end. Many take `n` only in sixteens.
M_SIZES = (1, 2, 3, 4, 5, 8, 9, *(m for end in BUCKETS for m in (end * 3 // 4, end - 1, end, end + 1)))
N_SIZES = sorted({*M_SIZES, *(end + 16 for end in BUCKETS)})
# An `m` and an `n` from each of several buckets, since each bucket may have tiles of its own along `k`.
CONFIGURATIONS = ((1, 1024), (24, 4096), (48, 272), (96, 128), (200, 528), (1024, 1024))


def _quick() -> Iterator[tuple[str, Shape]]:
    yield EMPTY, (0, 128, 128)
    yield from ((f"{SIZE}/k", (16, 16, k)) for k in DEPTHS)
    yield from ((f"{SIZE}/k", (4, 16, k)) for k in WIDTHS)
    yield from ((f"{SIZE}/m", (m, 16, 256 if m <= 257 else 64)) for m in M_SIZES)
    yield from ((f"{SIZE}/n", (5, n, 256 if n <= 272 else 128)) for n in N_SIZES)
    yield from ((f"{SIZE}/m", (m, 528, 64)) for m in (8, 24, 48, 96, 200))
    yield from ((f"{SIZE}/wide", (1, n, 128)) for n in WIDTHS)
    yield f"{SIZE}/tall", (TALL, 16, 16)


def _full() -> Iterator[tuple[str, Shape]]:
    yield from (
        (f"{FULL}/k", (m, n, k))
        for k in (*DEPTHS, *WIDTHS)
        for m, n in CONFIGURATIONS
        if k <= 4096 or m < 100
    )
    yield from ((f"{FULL}/m", (m, n, 512)) for m in M_SIZES for n in (128, 1040, 4096))
    yield from ((f"{FULL}/n", (m, n, 512)) for n in N_SIZES for m in (100, 1024))
    yield from ((f"{FULL}/wide", (m, n, 512)) for n in WIDTHS for m in (1, 130))
    yield f"{FULL}/tall", (TALL, 256, 256)


def repeats(make: Callable[[str, Shape], Repeat], drafter: Drafter, is_full: bool) -> Iterator[Repeat]:
    def cases(kind: str, shape: Shape, *, essential: bool = False, runs: int = 1) -> Iterator[Repeat]:
        for repeat in with_rounder(partial(make, kind), shape):
            yield replace(repeat, essential=essential, runs=runs)

    for kind, shape in _quick():
        yield from cases(kind, shape, essential=kind == EMPTY)
    yield from cases(f"{SIZE}/k", (33, 48, 768), essential=not is_full)
    if not is_full:
        return
    yield from cases(RACES, (4100, 2048, 768), essential=True, runs=extents.RUNS)
    for kind, shape in _full():
        yield from cases(kind, shape)
    n, k = drafter.capped("n", WIDTHS[-1]), drafter.capped("k", WIDTHS[0])
    yield from cases(LARGE, (-(-extents.PAST_2_31 // n), n, 128), essential=True)
    rows = extents.rounded_up(-(-extents.PAST_2_31 // k), extents.ROUND)
    yield from cases(f"{LARGE}/a", (rows, 16, k))
    yield from cases(f"{LARGE}/b", (16, rows, k))
