"""A result in the making: what was known before anything ran, and what children added."""

from dataclasses import dataclass, replace

from fp8matrix.core.results.result import RAN, Result, Verdict
from fp8matrix.worker.processes.pool import Group
from fp8matrix.worker.processes.process import Outcome


@dataclass(frozen=True)
class Ticket:
    group: Group
    place: int | Result  # In the group, or else what an earlier run found.

    @property
    def outcome(self) -> Outcome:
        return self.place if isinstance(self.place, Result) else self.group.outcomes[self.place]


@dataclass
class PendingResult:
    known: Result
    run: Ticket | None = None
    look_up: Ticket | None = None  # For the driver's own word on a missing name.
    unrun: Result | None = None  # The verdict of the kernel's code, which only a run can replace.

    def outcome(self) -> Outcome:
        known = self.known
        ran, looked = (ticket.outcome if ticket else None for ticket in (self.run, self.look_up))
        if isinstance(ran, Result):  # The run may be that of another architecture with the same code.
            ran = replace(ran, arch=known.arch)
        if self.unrun and not (isinstance(ran, Result) and ran.verdict in RAN):
            ran = self.unrun
        if known.verdict is Verdict.REACHABLE:
            return known if ran is None else ran
        if isinstance(looked, Result) and looked.verdict is not Verdict.ERROR:
            known = replace(known, evidence=looked.evidence, error=looked.error)
        return _behind_a_name(known, ran) if isinstance(ran, Result) else known


def _behind_a_name(known: Result, near_miss: Result) -> Result:
    if near_miss.verdict is Verdict.ERROR:
        return replace(known, message=f"{known.message} The near miss could not be run: {near_miss.message}")
    outcome = {Verdict.PASS: "it passes.", Verdict.REACHABLE: "it resolves."}.get(near_miss.verdict)
    return replace(
        near_miss,
        verdict=known.verdict,
        causes=known.causes,
        message=f"{known.message} Once it is reached, {outcome or f'it fails. {near_miss.message}'}",
        error="\n".join(filter(None, (known.error, near_miss.error))),
        near_miss=known.near_miss,
        if_renamed=near_miss.verdict,
        if_renamed_causes=near_miss.causes,
    )
