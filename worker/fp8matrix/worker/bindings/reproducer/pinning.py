"""The part of a reproducer that leaves an autotuner no choice."""

from fp8matrix.core.results.result import Result

_PIN = """\
import triton

# It fails in the first of these configurations, whichever the autotuner would find fastest.
PINNED = [
{pins}]

def pinned(tuner, kwargs, prune=triton.runtime.Autotuner.prune_configs):
    def rank(config):
        options = ", ".join(f"{{k}}={{v}}" for k, v in config.all_kwargs().items())
        key = (tuner.base_fn.__name__, options)
        return PINNED.index(key) if key in PINNED else len(PINNED)
    tuner.cache_results = False
    return [min(prune(tuner, kwargs), key=rank)]

triton.runtime.Autotuner.prune_configs = pinned"""


def pinning(result: Result) -> list[str]:
    """A paragraph, if it has autotuned kernels. Each other kernel gets the first of its own that can run."""
    firsts = {each.kernel: each for each in reversed(result.configurations) if not each.skipped}
    pins = "".join(
        f"    {(each.kernel, each.options)!r},\n" for each in result.configurations if each in firsts.values()
    )
    return [_PIN.format(pins=pins)] if pins else []
