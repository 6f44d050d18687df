"""The command that runs stored cells again."""

import shlex
from collections.abc import Sequence

from fp8matrix.core.archs import in_order
from fp8matrix.core.results import Result
from fp8matrix.core.runs import DEFAULT_SEED


def run_command(results: Sequence[Result], seed: int, is_project: bool) -> str:
    """For cells of one op. A project is named by its folder, which the service does not know."""
    first = results[0]
    targets = ["."] if is_project else dict.fromkeys(result.target for result in results)
    words = ["fp8matrix", "run", *targets, "--arch", ",".join(in_order(each.arch for each in results))]
    words += ["--op", first.op]
    words += ["--depth", first.depth] if first.depth else []
    words += ["--seed", str(seed)] if seed != DEFAULT_SEED else []
    return shlex.join(words)
