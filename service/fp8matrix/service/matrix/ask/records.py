"""The records of a question and its answers."""

from enum import StrEnum

from pydantic import BaseModel, Field, field_validator

from fp8matrix.core.report.view import Count
from fp8matrix.service.common.schemas import MOST_NAMES, CellSummary
from fp8matrix.service.matrix.records import Alternative

LONGEST_TEXT = 200_000


class Picks(BaseModel):
    """What the page's pickers hold. These alone decide what is answered."""

    target: list[str] = Field(default=[], max_length=MOST_NAMES, description="Default: every library.")
    op: list[str] = Field(
        default=[], max_length=MOST_NAMES, description="Ids and patterns. Default: `cast.f32.*`."
    )
    format: list[str] = Field(default=[], max_length=MOST_NAMES, description="FP8 formats.")
    arch: list[str] = Field(
        default=[],
        max_length=MOST_NAMES,
        description="Architectures, cards or generations. Default: each that was tested.",
    )

    @property
    def given(self) -> dict[str, list[str]]:
        """The pickers that are not empty, by their names in a URL."""
        return {name: values for name in Picks.model_fields if (values := getattr(self, name))}


class Question(Picks):
    q: str = Field(
        default="",
        description="Words that fill the pickers which are left empty, or an error to search for.",
        examples=["fp8e4nv T4"],
    )

    @field_validator("q")
    @classmethod
    def _its_end(cls, text: str) -> str:
        """A long log has its error at the end."""
        return text[-LONGEST_TEXT:].strip()


class Reading(BaseModel):
    """One thing that a doubtful text may have meant."""

    label: str
    question: Question = Field(description="Ask this for its answer.")


class Stance(StrEnum):
    """Answers are listed in this order."""

    YES = "yes"
    WHERE_TESTED = "yes_where_tested"
    FALLBACK = "through_fallback"
    PARTLY = "partly"
    NO = "no"
    NO_WHERE_TESTED = "no_where_tested"
    BUILDS = "builds"
    UNTESTED = "untested"

    @property
    def label(self) -> str:
        spelled = {
            Stance.WHERE_TESTED: "Yes, where tested",
            Stance.NO_WHERE_TESTED: "No, where tested",
            Stance.FALLBACK: "By fallback",
        }
        return spelled.get(self, self.capitalize())


class Conclusion(BaseModel):
    target: str
    version: str
    tag: str | None = Field(
        default=None, description="The version's latest, if it is a project's and has any."
    )
    archs: list[str] = Field(description="It holds for each of these.")
    ops: list[str] = Field(default=[], description="All that it is about, faults first.")
    stance: Stance
    sentence: str
    diagnosis: str | None = Field(
        description="The message of the first of `cells`, or why there is none. "
        "Of several ops, a line for each way in which they fail, with the op that it is about."
    )
    caveats: list[str] = Field(
        default=[],
        description="What goes wrong in the places that `diagnosis` or an alternative names.",
    )
    count: Count = Field(description="On each of `archs`.")
    cells: list[CellSummary] = Field(description="Faults first. At most 24.")
    alternatives: list[Alternative]

    @property
    def is_limit(self) -> bool:
        """Whether it is a no, and yet nothing is at fault."""
        is_no = self.stance in (Stance.NO, Stance.NO_WHERE_TESTED)
        return is_no and not any(tally.fault for tally in self.count.tallies)


class ErrorMatch(BaseModel):
    """A stored error that the text holds, or is a part of."""

    error: str
    answers: list[Conclusion] = Field(description="Of the cells that hold it, and of no others.")


class Answers(BaseModel):
    picks: Picks = Field(default=Picks(), description="How the text was read.")
    ops: list[str] = Field(description="What `answers` are about. Empty: no question was answered.")
    archs: list[str]
    targets: list[str]
    notes: list[str] = Field(description="What was assumed, or why there is no verdict.")
    related: list[str] = Field(description="Patterns for the wider set of ops, if a cast stood for it.")
    value: str | None = Field(
        default=None, description="The number in `what does 465 become`. Pass it as `x`."
    )
    readings: list[Reading] = Field(default=[], description="Offered in place of a verdict, when in doubt.")
    errors: list[ErrorMatch] = []
    excerpt: str = Field(default="", description="Of a pasted text: a short `q` that finds the same.")
    answers: list[Conclusion]
