"""Checks one interop cell: every layout, which side failed, and whether uint8 gets around it."""

import re
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from fp8matrix.core.errors import MachineError, UntestedError
from fp8matrix.core.formats.dtypes import FP8, U8, Format
from fp8matrix.core.manifest.bundled import is_bundled
from fp8matrix.core.results.result import (
    HONEST_LIMITS,
    Cause,
    Depth,
    Result,
    Skipped,
    Verdict,
    in_cause_order,
)
from fp8matrix.suites.op import Exchange, Op
from fp8matrix.suites.ops.interop import DENSE, LAYOUTS, PRODUCERS, Flaw, Layout, flaws, is_format
from fp8matrix.worker.bindings.functions import FunctionBinding
from fp8matrix.worker.child.exchange import Consumer, Producer, RefusedError, Step, send
from fp8matrix.worker.child.interop_script import refusal_script, wrong_script
from fp8matrix.worker.child.loading import load_file, load_function
from fp8matrix.worker.child.origin import Origin, is_own, origin, steps

_DEVICES = {"cpu": "host", "cuda": "GPU"}
_REQUIREMENTS = {"cupy": "'fp8matrix[cuda13]'"}
_NAMES_A_LAYOUT = re.compile(r"strid|layout|contiguous|compact|offset", re.IGNORECASE)
_NO_DECODING = "the consumer cannot decode here, so the bytes at its address were checked instead"


@dataclass
class _Trial:
    """Every layout, sent one way."""

    checked: int = 0
    flawed: dict[Layout, list[Flaw]] = field(default_factory=dict)
    skipped: dict[str, list[str]] = field(default_factory=dict)  # Cases, by reason.
    refusal: RefusedError | None = None

    def skip(self, case: str, reason: str) -> None:
        self.skipped.setdefault(reason, []).append(case)

    @property
    def complaint(self) -> str:
        layout, found = next(iter(self.flawed.items()))
        return f"the {layout.id} tensor {', and '.join(flaw.text for flaw in found)}"


def _library(name: str) -> ModuleType:
    try:
        return import_module(f"fp8matrix.worker.bundled.{name}.interop")
    except ModuleNotFoundError:
        install = f"pip install {_REQUIREMENTS.get(name, name)}"
        raise UntestedError(f"{name} is not installed. To test its tensors: {install}") from None


def _refused(cell: Result, refusal: RefusedError, cause: Cause, message: str) -> Result:
    verdict = Verdict.CRASHED if cause is Cause.FAULT else Verdict.UNREACHABLE
    return replace(
        cell, verdict=verdict, causes=(cause,), message=message, error=refusal.whole, case=refusal.layout.id
    )


def _refused_by_producer(cell: Result, refusal: RefusedError, producer: Producer, fmt: Format) -> Result:
    action = "make a tensor of" if refusal.step is Step.HOLD else "export"
    message = f"The producer refuses: {producer.name} cannot {action} {fmt}, and raised {_sentence(refusal)}"
    return replace(
        _refused(cell, refusal, Cause.DTYPE_REJECTED, message),
        reproducer=refusal_script(producer, None, refusal, fmt),
    )


def _sentence(text: object) -> str:
    return f"{str(text).rstrip('.')}."


@dataclass(frozen=True)
class _Check:
    cell: Result
    fmt: Format
    producer: Producer
    consumer: Consumer
    contiguous_only: bool

    def _send(self, trial: _Trial, layout: Layout, as_bytes: bool) -> None:
        arrival = send(self.producer, self.consumer, layout, self.fmt, as_bytes=as_bytes)
        if found := flaws(self.fmt, arrival):
            trial.flawed[layout] = found
        elif arrival.decoded is None:
            if is_format(name := arrival.taken.element_type, self.fmt) is None:
                raise MachineError(
                    f"`describe` calls the element type `{name}`, which fp8matrix does not know. "
                    f"Return a name such as `{self.fmt.array_name}`, or add `decode`."
                )
            trial.skip(f"{layout.id}/decoding", _NO_DECODING)
        trial.checked += arrival.stored.size

    def _try(self, *, as_bytes: bool) -> _Trial:
        trial = _Trial()
        for layout in LAYOUTS:
            if self.contiguous_only and not layout.codes.flags.c_contiguous:
                trial.skip(layout.id, "it requires contiguous operands")
            elif not self.producer.has(layout):
                trial.skip(layout.id, f"{self.producer.name} has no such view, and makes a dense copy")
            else:
                try:
                    self._send(trial, layout, as_bytes)
                except RefusedError as refusal:
                    if layout is DENSE or not self._refuses_layout(refusal.error):
                        trial.refusal = refusal
                        break
                    trial.skip(layout.id, f"the layout is refused, with {refusal}")
        return trial

    def _refuses_layout(self, error: BaseException) -> bool:
        who = origin(error, self.consumer.root)
        return who is Origin.CHECK or (who is Origin.FRAMEWORK and bool(_NAMES_A_LAYOUT.search(str(error))))

    def _cause(self, refusal: RefusedError) -> Cause:
        error, root = refusal.error, self.consumer.root
        who, at_once = origin(error, root), refusal.step is Step.TAKE and refusal.layout is DENSE
        is_slip = who is Origin.ACCIDENT and is_own(steps(error)[-1].tb_frame, root) and not is_bundled(root)
        if at_once and not is_slip and self._takes_another_dtype():
            return Cause.DTYPE_REJECTED
        if who is not Origin.CHECK:
            return Cause.FAULT
        if isinstance(error, NotImplementedError):
            return Cause.NOT_IMPLEMENTED
        raise MachineError(
            f"The consumer refuses every dtype, so this may be a limit or a wrong call: {_sentence(refusal)} "
            f"Correct it, or mark the op `unsupported`.\n{refusal.whole}"
        )

    def _takes_another_dtype(self) -> bool:
        """Libraries word a refusal in any way, even as an AttributeError. A control tells it from a bug."""
        for dtype in (U8, *FP8):
            try:
                send(self.producer, self.consumer, DENSE, dtype, as_bytes=False)
            except RefusedError:
                continue
            return True
        return False

    def _mislabelled(self) -> str | None:
        try:
            code = self.producer.export(self.producer.make(DENSE, self.fmt), DENSE)
        except RefusedError:
            return None
        if code == (right := self.fmt.dlpack_code):
            return None
        what = f"{self.producer.name} exports {self.fmt} with DLPack type code {code}, not {right}"
        return f"The producer is the cause: {what}."

    def _refusal(self, cell: Result, refusal: RefusedError) -> Result:
        if refusal.step in (Step.HOLD, Step.EXPORT):
            return _refused_by_producer(cell, refusal, self.producer, self.fmt)
        cause = self._cause(refusal)
        lead = "The consumer refuses:" if cause in HONEST_LIMITS else "The consumer fails:"
        given = f"{self.producer.name}'s {refusal.layout.id} {self.fmt} tensor"
        message = f"{self._mislabelled() or lead} `{cell.target}`, given {given}, raised {_sentence(refusal)}"
        script = refusal_script(self.producer, self.consumer, refusal, self.fmt)
        return replace(_refused(cell, refusal, cause, message), reproducer=script)

    def _wrong(self, cell: Result, trial: _Trial) -> Result:
        found = [flaw for each in trial.flawed.values() for flaw in each]
        layout, first = next(iter(trial.flawed.items()))
        message = f"Taken from {self.producer.name} as {self.fmt}, {trial.complaint}."
        return replace(
            cell,
            verdict=Verdict.WRONG,
            causes=in_cause_order(flaw.cause for flaw in found),
            message=" ".join(filter(None, (message, self._mislabelled()))),
            mismatches=sum(flaw.mismatches for flaw in found),
            examples=next((flaw.examples for flaw in found if flaw.examples), ()),
            reproducer=wrong_script(self.producer, self.consumer, layout, self.fmt, first[0]),
        )

    def _with_workaround(self, failed: Result) -> Result:
        if failed.verdict is Verdict.CRASHED or not self.consumer.has("reinterpret"):
            return failed
        trial = self._try(as_bytes=True)
        if trial.refusal or trial.flawed:
            why = trial.complaint if trial.flawed else f"it raises {trial.refusal}"
            return replace(failed, message=f"{failed.message} As uint8 it fails too: {_sentence(why)}")
        workaround = "Send the tensor as uint8, and set the element type after taking it."
        if _NO_DECODING in trial.skipped:
            workaround += " The bytes were checked; their decoding was not."
        return replace(failed, message=f"{failed.message} This works: {workaround}", workaround=workaround)

    def run(self) -> Result:
        trial = self._try(as_bytes=False)
        skipped = tuple(Skipped(tuple(cases), reason) for reason, cases in trial.skipped.items())
        cell = replace(self.cell, checked=trial.checked, skipped=skipped)
        if trial.flawed:
            return self._with_workaround(self._wrong(cell, trial))
        if trial.refusal:
            return self._with_workaround(self._refusal(cell, trial.refusal))
        return replace(cell, verdict=Verdict.PASS)


def check_interop(op: Op, binding: FunctionBinding, root: Path, cell: Result, *, on_gpu: bool) -> Result:
    device, cell = "cuda" if on_gpu else "cpu", replace(cell, depth=Depth.FULL)
    takes_on = _library(binding.arrays).devices() if binding.arrays in PRODUCERS else set(_DEVICES)
    if device not in takes_on:
        raise UntestedError(f"The installed {binding.arrays} has no {_DEVICES[device]} tensors.")
    assert isinstance(op.rule, Exchange)
    library = _library(name := op.rule.producer)
    if device not in (makes_on := library.devices()):
        # Two libraries that share no device have no other cell in which the producer's refusal would show.
        for own in makes_on if makes_on.isdisjoint(takes_on) else ():
            alone = Producer(name, library, own)
            try:
                alone.export(alone.make(DENSE, op.format), DENSE)
            except RefusedError as refusal:
                return _refused_by_producer(cell, refusal, alone, op.format)
        raise UntestedError(f"The installed {name} has no {_DEVICES[device]} tensors to send.")
    for function in (binding.function, "describe"):
        load_function(root, binding.file, function)
    consumer = Consumer(load_file(root, binding.file), binding.function, root)
    return _Check(cell, op.format, Producer(name, library, device), consumer, binding.needs.contiguous).run()
