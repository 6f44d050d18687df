"""What a case's id tells of it. Its words go from general to particular, as in `size/wide/3x7168`."""

VALUES = "values"  # Starts the ids of the cases that check values. The others check shapes and layouts.

# The families of cases that run once the small ones have passed.
EDGE = "edge"  # A small case, with its operands against unmapped pages.
SIZE = "size"  # The sizes that models use.
FULL = "full"  # More of those, at full depth.
LARGE = "large"  # Past 2^31 elements, at full depth.
SWEEP = "sweep"  # Every input of 32 bits, at full depth.

EMPTY = f"{SIZE}/empty"


def family(case: str) -> str:
    return case.partition("/")[0]


def is_long(case: str) -> bool:
    """Whether only full depth runs it. An option or a lack of memory may leave such a case out."""
    return family(case) in (FULL, LARGE, SWEEP)


def may_be_slow(case: str) -> bool:
    return is_long(case) or family(case) == SIZE


def is_extreme(case: str) -> bool:
    return family(case) in (EDGE, SIZE, FULL, LARGE)


def kind(case: str) -> str:
    """The cases that are much like this one, such as `offset` or `size/wide`."""
    if case in ("length/0", "empty"):
        return EMPTY
    return "/".join(case.split("/")[:2]) if is_extreme(case) else family(case)


def as_skipped(case: str) -> str:
    """Extreme cases are many, so a result lists only the kinds of which it skipped some."""
    return kind(case) if is_extreme(case) else case
