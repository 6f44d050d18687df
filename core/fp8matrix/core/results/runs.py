"""What a run is asked to do, and what it reports."""

from dataclasses import dataclass, field

from fp8matrix.core.results.result import Depth, Evidence, Result

DEFAULT_SEED = 8
DEFAULT_TIMEOUT_S = 20.0
DEFAULT_DEADLINE_S = 6 * 3600

# Raised whenever a change to the suites could change a result.
SUITE_VERSION = 6


@dataclass(frozen=True)
class Request:
    target: str  # A bundled target's name, or the path of a kernel set.
    archs: tuple[str, ...] = ()  # Empty: the target's own.
    ops: tuple[str, ...] = ()  # Op ids and patterns. Empty: all.
    suites: tuple[str, ...] = ()
    depth: Depth | None = None  # None: `full` on a GPU, `quick` on the host.
    seed: int = DEFAULT_SEED
    min_evidence: Evidence = Evidence.COMPILED
    large: bool = True  # Whether full depth includes the cases past 2^31 elements.
    timeout_s: float = DEFAULT_TIMEOUT_S
    cuda: str | None = None  # Such as `12` or `12.9`. None: the newest that knows each architecture.
    reuse: bool = False  # Whether a kernel's earlier pass on this GPU may stand, if its code is unchanged.


@dataclass(frozen=True)
class Progress:
    stage: str  # Such as `building` or `checking`.
    done: int
    total: int
    passed: int = 0  # Cells, of those that are done.


@dataclass(frozen=True)
class Environment:
    suite_version: int
    seed: int
    gpu: str | None = None
    gpu_arch: str | None = None
    gpu_uuid: str | None = None
    driver: str | None = None
    compiler: str | None = None
    packages: dict[str, str] = field(default_factory=dict)
    cuda: dict[str, str] = field(default_factory=dict)  # By architecture, the release that built its kernels.


@dataclass(frozen=True)
class Untested:
    """What was asked for on an architecture and has no results."""

    arch: str
    reason: str
    ops: tuple[str, ...] = ()  # A variant as `op@variant`. Empty: all of them.


@dataclass(frozen=True)
class Unreached:
    """An FP8 kernel that is declared, and that no name of the host reaches."""

    module: str
    symbol: str


@dataclass(frozen=True)
class OpDescription:
    """An op that a manifest defines, for readers who have neither that nor its code."""

    reference: str
    inputs: dict[str, str]  # Each one's type and shape.
    outputs: dict[str, str]
    relative_error: float = 0
    absolute_error: float = 0


@dataclass(frozen=True)
class Report:
    target: str
    version: str
    environment: Environment
    results: tuple[Result, ...]
    untested: tuple[Untested, ...] = ()
    unreached: tuple[Unreached, ...] = ()
    notes: tuple[str, ...] = ()
    agrees_with: str | None = None  # The target that should give the same bits, as eager torch for compiled.
    installed: bool = True
    ops: dict[str, OpDescription] = field(default_factory=dict)  # Its own, by id.
