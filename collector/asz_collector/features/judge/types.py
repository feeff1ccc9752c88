"""The results of the judge."""

from typing import TypedDict

from asz_collector.queries.types import DescribedAnnotation, JudgedShare


class JudgedSession(TypedDict):
    session_id: str
    link_id: str
    title: str | None


class Disagreement(JudgedSession):
    judge: float
    person: float


class RubricSummary(TypedDict):
    rubric: str
    rubric_version: str
    model: str
    verdicts: int
    stale: int
    mean: float
    compared: int  # People's scores that have a current verdict beside them.
    agreed: int
    mean_difference: float | None
    disagreements: list[Disagreement]


class RecordedFailure(JudgedSession):
    rubric: str
    model: str
    error: str


class JudgeReport(TypedDict):
    rubrics: list[RubricSummary]
    failures: list[RecordedFailure]


class PlannedRequest(TypedDict):
    session_id: str
    rubric: str
    estimated_input_tokens: int
    system: str
    message: str
    seen: JudgedShare


class NewVerdict(DescribedAnnotation):
    session_id: str


class FailedVerdict(TypedDict):
    session_id: str
    rubric: str
    error: str
