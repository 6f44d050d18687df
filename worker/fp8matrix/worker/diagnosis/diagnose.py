"""Says whether a name can be reached on an architecture, and if not, why."""

from dataclasses import dataclass, replace

from fp8matrix.core.errors import UsageError
from fp8matrix.core.formats.symbols import is_mangled, source_name
from fp8matrix.core.results.result import Cause, Result, Verdict
from fp8matrix.suites.op import Computed, Op
from fp8matrix.worker.bindings.kernels import KernelBinding
from fp8matrix.worker.build.lines import Definition
from fp8matrix.worker.build.record import Build
from fp8matrix.worker.diagnosis import cpp_names
from fp8matrix.worker.diagnosis.conditionals import Guard
from fp8matrix.worker.diagnosis.parameters import mismatch
from fp8matrix.worker.diagnosis.search import Found, Limit, Search


@dataclass(frozen=True)
class Diagnosis:
    result: Result  # As far as builds can tell.
    runnable: Found | None = None  # The kernel itself, or its near miss.
    absent: bool = False  # The module loads, and the driver will not find the name in it.
    empty: Result | None = None  # What the runnable kernel is, unrun, when its code writes nothing.


def _limit(arch: str, limit: Limit, *, empty: bool) -> str:
    state = f"has an empty body on {arch}" if empty else f"is not built for {arch}"
    archs = ", ".join(limit.exists_on)
    there = f"exists on {archs}" if limit.compiles else f"is declared for {archs}, where it does not compile"
    where = f" The guard is `{limit.guard.text}` at {limit.guard.location}." if limit.guard else ""
    return f"{state}; it {there}.{where}"


def _no_image(arch: str, build: Build) -> str:
    return (
        f"has no image that {arch} can load, only for {', '.join(build.built_for)}. "
        f"To run there, build it for {arch} too."
    )


def _check(guards: list[Guard]) -> str:
    under = " and ".join(f"`{guard.text}` at {guard.location}" for guard in guards)
    return f"{under}: check that, and the manifest's `flags`."


def _mangling(symbol: str, definitions: list[Definition]) -> str:
    if kind := cpp_names.kind_of(symbol, next(iter(definitions), None)):
        return f"That is {kind}: ask for it by that name, or wrap its code in a kernel with the host's."
    return 'That is a mangled C++ name: declare the kernel `extern "C"`.'


def _not_a_symbol(cell: Result, binding: KernelBinding, found: Found | None, search: Search) -> Result | None:
    """An error, where the manifest gives the C++ name of something that is there and has no such symbol."""
    name = cpp_names.bare(binding.symbol)
    if is_mangled(name) or (found and (source_name(found.symbol) != name or not is_mangled(found.symbol))):
        return None
    for module in [found.module] if found else dict.fromkeys((binding.module, *search.mentioning(name))):
        definition = next(iter(search.definitions(module, name, cell.arch)), None)
        kernels = {*search.build(module, cell.arch).kernels} if definition or module == binding.module else ()
        symbols = sorted(
            each for each in {*kernels, *([found.symbol] if found else [])} if source_name(each) == name
        )
        if symbols:
            kind = cpp_names.kind_of(symbols[0], definition) or (name != binding.symbol and "a kernel")
            said = cpp_names.built(kind, symbols) if kind else None
        else:
            said = cpp_names.unbuilt(definition) if definition else None
        if said:
            location = f"{definition.file}:{definition.first}" if definition else None
            message = (
                f"`{binding.place}` names `{binding.symbol}`, which is {said[0]}, "
                f"{f'at {location} ' if location else ''}in module `{module}`. "
                f"fp8matrix binds only a kernel, by its exported name. {said[1]}"
            )
            return replace(cell.as_error(message), location=location)
    return None


def _near_miss(
    binding: KernelBinding, found: Found, mangling: str | None, limit: str | None, problem: str | None
) -> str:
    holder = "the module" if found.module == binding.module else f"module `{found.module}`"
    held, differs = ("it", "module") if found.symbol == binding.symbol else (f"`{found.symbol}`", "name")
    sentences = [
        f"kernel `{binding.symbol}` is not in module `{binding.module}`; {holder} has {held}.",
        f"The {differs} differs"
        + (f", and that kernel {limit}" if limit else "; this is not an architecture limit."),
    ]
    if mangling:
        sentences.append(mangling)
    if found.rivals:
        sentences.append(f"It is one of {found.rivals + 1} overloads, so none was run.")
    if problem:
        sentences.append(f"It was not run: {problem}.")
    return " ".join(sentences)


def diagnose(cell: Result, op: Op | None, binding: KernelBinding, search: Search) -> Diagnosis:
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
        message = f"{named} cannot be reached: {module} {_no_image(arch, build)}"
        exists_on = hidden.exists_on if found and (hidden := search.limit(found, arch)) else ()
        return Diagnosis(replace(unreachable(message, Cause.NO_IMAGE), exists_on=exists_on))
    if error_cell := _not_a_symbol(cell, binding, found, search):
        return Diagnosis(error_cell)
    if found is None:
        advice = "This is not an architecture limit: write the kernel, or mark the op `unsupported`."
        if guards := search.dormant(binding, arch):
            advice = f"The source has the name under {_check(guards)}"
        elif build.built_for:
            advice = f"Its images are for {', '.join(build.built_for)}; a guard may keep it for others."
        message = f"{named} is not in {module}, and no module declares it under any spelling. {advice}"
        return Diagnosis(unreachable(message, Cause.NOT_DECLARED), absent=absent)

    hidden = search.limit(found, arch)
    kernel = (holder := search.build(found.module, arch)).kernels.get(found.symbol)
    limit = _limit(arch, hidden, empty=kernel is not None) if hidden else None
    limit = limit if holder.has_code else _no_image(arch, holder)
    # Operands of several types are easily mixed up. Elsewhere a wrong type is the kernel's own fault.
    dtypes = op.as_called(binding.needs.traits).dtypes if op and isinstance(op.rule, Computed) else {}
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
    empty = None  # Every op changes its output, even in place. A name with no op has none.
    if not limit and kernel and kernel.inert and binding.signature:
        said = (
            f"kernel `{found.symbol}` in module `{found.module}` writes no global memory on any architecture"
        )
        guards = search.emptied_by(found, arch)
        if guards and not misses:
            return Diagnosis(unreachable(f"{said}. Its body is under {_check(guards)}", Cause.NOT_DECLARED))
        message = f"{said}, so it cannot give its output. Write its body, or mark the op `unsupported`."
        empty = replace(cell, verdict=Verdict.WRONG, causes=(Cause.UNWRITTEN,), message=message)
        empty = replace(empty, location=search.location(found, arch))
    if not misses and not limit:
        return Diagnosis(cell, found, empty=empty)

    guarded = (Cause.ARCH_GUARD if holder.has_code else Cause.NO_IMAGE,) if limit else ()
    mangling = None
    if is_mangled(found.symbol) and not is_mangled(binding.symbol):
        mangling = _mangling(found.symbol, search.definitions(found.module, source_name(found.symbol), arch))
    message = (
        _near_miss(binding, found, mangling, limit, problem) if misses else f"{named} in {module} {limit}"
    )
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
    return Diagnosis(replace(result, if_renamed=Verdict.REACHABLE), found, absent, empty)
