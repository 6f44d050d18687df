"""Says whether a name can be reached on an architecture, and if not, why."""

from dataclasses import dataclass, replace

from fp8matrix.core.errors import UsageError
from fp8matrix.core.results import Cause, Result, Verdict
from fp8matrix.core.symbols import is_mangled
from fp8matrix.suites.catalog import OPS
from fp8matrix.worker.diagnosis.conditionals import Guard
from fp8matrix.worker.diagnosis.parameters import mismatch
from fp8matrix.worker.diagnosis.search import Found, Limit, Search
from fp8matrix.worker.kernelset.target import KernelBinding


@dataclass(frozen=True)
class Diagnosis:
    result: Result  # As far as builds can tell.
    runnable: Found | None = None  # The kernel itself, or its near miss.
    absent: bool = False  # The module loads, and the driver will not find the name in it.


def _limit(arch: str, limit: Limit, *, empty: bool) -> str:
    state = f"has an empty body on {arch}" if empty else f"is not built for {arch}"
    archs = ", ".join(limit.exists_on)
    there = f"exists on {archs}" if limit.compiles else f"is declared for {archs}, where it does not compile"
    where = f" The guard is `{limit.guard.text}` at {limit.guard.location}." if limit.guard else ""
    return f"{state}; it {there}.{where}"


def _check(guards: list[Guard]) -> str:
    under = " and ".join(f"`{guard.text}` at {guard.location}" for guard in guards)
    return f"{under}: check that, and the manifest's `flags`."


def _near_miss(binding: KernelBinding, found: Found, limit: str | None, problem: str | None) -> str:
    holder = "the module" if found.module == binding.module else f"module `{found.module}`"
    held, differs = ("it", "module") if found.symbol == binding.symbol else (f"`{found.symbol}`", "name")
    sentences = [
        f"kernel `{binding.symbol}` is not in module `{binding.module}`; {holder} has {held}.",
        f"The {differs} differs"
        + (f", and that kernel {limit}" if limit else "; this is not an architecture limit."),
    ]
    if is_mangled(found.symbol) and not is_mangled(binding.symbol):
        sentences.append('That is a mangled C++ name: declare the kernel `extern "C"`.')
    if found.rivals:
        sentences.append(f"It is one of {found.rivals + 1} overloads, so none was run.")
    if problem:
        sentences.append(f"It was not run: {problem}.")
    return " ".join(sentences)


def diagnose(cell: Result, binding: KernelBinding, search: Search) -> Diagnosis:
    """Fills in a blank cell."""
    arch, named, module = cell.arch, f"kernel `{binding.symbol}`", f"module `{binding.module}`"
    cell = replace(cell, module=binding.module, symbol=binding.symbol)
    build = search.build(binding.module, arch)
    absent = build.has_code and not build.error and binding.symbol not in build.kernels

    def unreachable(message: str, *causes: Cause) -> Result:
        error = (
            f"no entry named {binding.symbol} in the symbols of module {binding.module}" if absent else None
        )
        return replace(cell, verdict=Verdict.UNREACHABLE, causes=causes, message=message, error=error)

    if error := build.error:
        message = f"{named} cannot be reached: {module} does not compile. {error.placed_summary}"
        result = unreachable(message, Cause.COMPILE_ERROR)
        return Diagnosis(replace(result, location=error.location, error=error.log))
    found = search.find(binding, arch)
    if not build.has_code and (found is None or found == Found(binding.module, binding.symbol)):
        images = ", ".join(build.built_for)
        message = f"{named} cannot be reached: {module} has no image for {arch}, only for {images}."
        exists_on = hidden.exists_on if found and (hidden := search.limit(found, arch)) else ()
        return Diagnosis(replace(unreachable(message, Cause.ARCH_GUARD), exists_on=exists_on))
    if found is None:
        advice = "This is not an architecture limit: write the kernel, or mark the op `unsupported`."
        if guards := search.dormant(binding, arch):
            advice = f"The source has the name under {_check(guards)}"
        elif build.built_for:
            advice = f"Its images are for {', '.join(build.built_for)}; a guard may keep it for others."
        message = f"{named} is not in {module}, and no module declares it under any spelling. {advice}"
        return Diagnosis(unreachable(message, Cause.NOT_DECLARED), absent=absent)

    hidden = search.limit(found, arch)
    kernel = search.build(found.module, arch).kernels.get(found.symbol)
    limit = _limit(arch, hidden, empty=kernel is not None) if hidden else None
    # A scaled op's operands are easily mixed up. Elsewhere a wrong type is the kernel's own fault.
    op = OPS.get(cell.op)
    dtypes = op.as_called(binding.needs.traits).dtypes if op and op.granularity else {}
    problem = (
        mismatch(binding.signature, kernel, dtypes)
        if binding.signature and kernel and not found.rivals
        else None
    )
    renames = {
        Cause.NAME_MISMATCH: found.symbol != binding.symbol,
        Cause.WRONG_MODULE: found.module != binding.module,
    }
    misses = [cause for cause, holds in renames.items() if holds]
    if not misses and problem:
        raise UsageError(
            f"`{binding.place}.args` does not fit {named} in {module}: {problem}. Correct `args`."
        )
    if not misses and not limit and kernel and kernel.inert and binding.signature:
        empty = f"{named} in {module} writes no memory on any architecture."
        if guards := search.emptied_by(found, arch):
            return Diagnosis(unreachable(f"{empty} Its body is under {_check(guards)}", Cause.NOT_DECLARED))
        return Diagnosis(replace(cell, message=empty), found)
    if not misses and not limit:
        return Diagnosis(cell, found)

    guarded = (Cause.ARCH_GUARD,) if limit else ()
    message = _near_miss(binding, found, limit, problem) if misses else f"{named} in {module} {limit}"
    result = replace(
        unreachable(message, *misses, *guarded),
        exists_on=hidden.exists_on if hidden and hidden.compiles else (),
        location=hidden.guard.location if hidden and hidden.guard else None,
    )
    if not misses:
        return Diagnosis(result, absent=absent)
    result = replace(result, near_miss=found.symbol if renames[Cause.NAME_MISMATCH] else None)
    if limit or kernel is None:
        causes = guarded or (Cause.COMPILE_ERROR,)
        return Diagnosis(
            replace(result, if_renamed=Verdict.UNREACHABLE, if_renamed_causes=causes), absent=absent
        )
    if problem or found.rivals:
        return Diagnosis(result, absent=absent)
    return Diagnosis(replace(result, if_renamed=Verdict.REACHABLE), found, absent)
