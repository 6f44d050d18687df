"""The closed list of behaviours on which standards differ."""

from dataclasses import dataclass

from fp8matrix.core.dtypes import Format


@dataclass(frozen=True)
class Dialect:
    """One choice on each axis. The defaults are IEEE's where it has one."""

    overflow: str = "nonfinite"
    inf: str = "nonfinite"
    rounding: str = "nearest"
    zero: str = "smallest"
    underflow: str = "smallest"
    negative: str = "magnitude"
    minmax_nan: str = "propagate"
    minmax_zero: str = "ordered"
    round_ties: str = "even"
    sign_nan: str = "nan"
    relu_nan: str = "nan"
    integer_range: str = "saturate"
    integer_nan: str = "zero"

    @property
    def coherent(self) -> bool:
        """No standard saturates inf while it lets a finite number overflow."""
        return self.inf != "saturate" or self.overflow == "saturate"


def choices(fmt: Format) -> dict[str, tuple[str, ...]]:
    """Each axis that a format has. `either` and `other` accept anything, so they come last."""
    too_large = ("saturate", "inf" if fmt.has_inf else "nan")
    axes: dict[str, tuple[str, ...]] = {
        "overflow": too_large,
        "inf": too_large,
        "minmax_nan": ("propagate", "drop"),
        "integer_range": ("saturate", "wrap", "other"),
        "integer_nan": ("zero", "lowest", "highest", "other"),
    }
    if fmt.signed:
        return axes | {
            "minmax_zero": ("ordered", "first", "second", "either"),
            "round_ties": ("even", "away"),
            "sign_nan": ("nan", "zero"),
            "relu_nan": ("nan", "zero"),
        }
    return axes | {
        "rounding": ("up", "down", "nearest"),
        "zero": ("smallest", "nan"),
        "underflow": ("smallest", "nan"),
        "negative": ("magnitude", "nan"),
    }
