"""Says whether a name can be reached on an architecture, and if not, why."""

from dataclasses import dataclass, replace

from fp8matrix.core.errors import UsageError
from fp8matrix.core.formats.cpp import is_cpp
from fp8matrix.core.formats.symbols import is_mangled, source_name
from fp8matrix.core.results.cells import listed
from fp8matrix.core.results.result import Cause, Result, Verdict
from fp8matrix.suites.op import Computed, Op
from fp8matrix.worker.bindings.kernels import KernelBinding
from fp8matrix.worker.build.record import Build
from fp8matrix.worker.diagnosis import cpp_names
from fp8matrix.worker.diagnosis.conditionals import Guard
from fp8matrix.worker.diagnosis.parameters import mismatch
from fp8matrix.worker.diagnosis.search import Found, Limit, Search


@dataclass(frozen=True)
class Diagnosis:
    result: Result  # As far as builds can tell.
    runnable: Found | None = None  # The kernel itself, or its near miss, by its symbol.
    absent: bool = False  # The module loads, and the driver will not find the name in it.
    empty: Result | None = None  # What the runnable kernel is, unrun, when its code writes nothing.


def describe_limit(arch: str, limit: Limit, *, empty: bool) -> str:
    state = f"has an empty body on {arch}" if empty else f"is not built for {arch}"
    archs = ", ".join(limit.exists_on)
    there = f"exists on {archs}" if limit.compiles else f"is declared for {archs}, where it does not compile"
    where = f" The guard is `{limit.guard.text}` at {limit.guard.location}." if limit.guard else ""
    where += f" The build takes {limit.swapped} there." if limit.swapped else ""
    where += f" The build gives {arch} its code for {limit.compiled_for}." if limit.compiled_for else ""
    return f"{state}; it {there}.{where}"


def describe_no_image(arch: str, build: Build) -> str:
    return (
        f"has no image that {arch} can load, only for {', '.join(build.built_for)}. "
        f"To run there, build it for {arch} too."
    )


def describe_dormant(guards: list[Guard]) -> str:
    under = " and ".join(f"`{guard.text}` at {guard.location}" for guard in guards)
    return f"{under}: check that, and the manifest's `flags`."


def _mangling(found: Found, arch: str, search: Search) -> str:
    definitions = search.definitions(found.module, source_name(found.symbol), arch)
    name = search.spelled(found.module, found.symbol, arch)
    if kind := cpp_names.kind_of(found.symbol, next(iter(definitions), None)):
        return f"That is {kind}: ask for `{name}`, or wrap its code in a kernel with the host's name."
    return f'That is a mangled C++ name: declare it `extern "C"`. If C++ launches it, ask for `{name}`.'


def _not_a_symbol(cell: Result, binding: KernelBinding, found: Found | None, search: Search) -> Result | None:
    """An error, where the manifest names something that is there, and is not a kernel of that name."""
    name, is_plain = source_name(binding.symbol), not is_cpp(binding.symbol)
    if is_mangled(binding.symbol) or (
        found and (source_name(found.symbol) != name or not is_mangled(found.symbol))
    ):
        return None
    for module in [found.module] if found else dict.fromkeys((binding.module, *search.mentioning(name))):
        definition = next(iter(search.definitions(module, name, cell.arch)), None)
        kernels = {*search.build(module, cell.arch).kernels} if definition or module == binding.module else ()
        symbols = sorted(
            each for each in {*kernels, *([found.symbol] if found else [])} if source_name(each) == name
        )
        said = None
        if symbols and is_plain and (kind := cpp_names.kind_of(symbols[0], definition)):
            said = cpp_names.built(kind, [search.spelled(module, each, cell.arch) for each in symbols])
        elif definition and not symbols and (is_plain or "__global__" not in definition.words):
            said = cpp_names.unbuilt(name, definition)
        if said:
            location = f"{definition.file}:{definition.first}" if definition else None
            message = (
                f"`{binding.place}` names `{binding.symbol}`, which is {said[0]}, "
                f"{f'at {location} ' if location else ''}in module `{module}`. {said[1]}"
            )
            return replace(cell.as_error(message), location=location)
    return None


def _instances(binding: KernelBinding, arch: str, search: Search) -> str:
    """Those that a module has of the same template, or its overloads."""
    name, kernels = source_name(binding.symbol), search.build(binding.module, arch).kernels
    names = sorted(
        search.spelled(binding.module, each, arch) for each in kernels if source_name(each) == name
    )
    return f" It has {listed(f'`{each}`' for each in names)}." if names else ""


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
    is_exported = not is_cpp(binding.symbol) and binding.symbol not in build.names
    absent = is_exported and build.has_code and not build.error and binding.symbol not in build.kernels

    def unreachable(message: str, *causes: Cause) -> Result:
        error = (
            f"no entry named {binding.symbol} in the symbols of module {binding.module}" if absent else None
        )
        return replace(cell, verdict=Verdict.UNREACHABLE, causes=causes, message=message, error=error)

    if misfit := build.misfits.get(binding.symbol):
        raise UsageError(
            f"`{binding.place}.symbol`: `{binding.symbol}` does not fit what {module} declares for {arch}: "
            f"{misfit}.{_instances(binding, arch, search)} Correct its template arguments or `tokens`, "
            "or add its parameters in brackets to choose among overloads."
        )
    if error := build.error or build.failed.get(binding.symbol):
        why = (
            f"{module} does not compile" if build.error else f"{module} compiles, but not with this instance"
        )
        message = f"{named} cannot be reached: {why}. {error.placed_summary}"
        result = unreachable(message, Cause.COMPILE_ERROR)
        return Diagnosis(replace(result, location=error.location, error=error.log))
    found = search.find(binding, arch)
    if not build.has_code and (found is None or found == Found(binding.module, binding.symbol)):
        message = f"{named} cannot be reached: {module} {describe_no_image(arch, build)}"
        exists_on = hidden.exists_on if found and (hidden := search.limit(found, arch)) else ()
        return Diagnosis(replace(unreachable(message, Cause.NO_IMAGE), exists_on=exists_on))
    if error_cell := _not_a_symbol(cell, binding, found, search):
        return Diagnosis(error_cell)
    if found is None:
        advice = "This is not an architecture limit: write the kernel, or mark the op `unsupported`."
        if guards := search.dormant(binding, arch):
            advice = f"The source has the name under {describe_dormant(guards)}"
        elif build.built_for:
            advice = f"Its images are for {', '.join(build.built_for)}; a guard may keep it for others."
        message = f"{named} is not in {module}, and no module declares it under any spelling. {advice}"
        message += _instances(binding, arch, search) if is_cpp(binding.symbol) else ""
        return Diagnosis(unreachable(message, Cause.NOT_DECLARED), absent=absent)

    hidden = search.limit(found, arch)
    kernel, holder = search.kernel(found, arch), search.build(found.module, arch)
    runnable = replace(found, symbol=holder.names.get(found.symbol, found.symbol))
    limit = describe_limit(arch, hidden, empty=kernel is not None) if hidden else None
    limit = limit if holder.has_code else describe_no_image(arch, holder)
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
            return Diagnosis(
                unreachable(f"{said}. Its body is under {describe_dormant(guards)}", Cause.NOT_DECLARED)
            )
        message = f"{said}, so it cannot give its output. Write its body, or mark the op `unsupported`."
        empty = replace(cell, verdict=Verdict.WRONG, causes=(Cause.UNWRITTEN,), message=message)
        empty = replace(empty, location=search.location(found, arch))
    if not misses and not limit:
        return Diagnosis(cell, runnable, empty=empty)

    guarded = (Cause.ARCH_GUARD if holder.has_code else Cause.NO_IMAGE,) if limit else ()
    mangling = None
    if is_mangled(found.symbol) and not is_mangled(binding.symbol):
        mangling = _mangling(found, arch, search)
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
    return Diagnosis(replace(result, if_renamed=Verdict.REACHABLE), runnable, absent, empty)
