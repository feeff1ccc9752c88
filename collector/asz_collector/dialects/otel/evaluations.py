"""The results of an application's own evaluations, which come as log records or as events of a span."""

import math

from msgspec import Struct

from asz_assembler.records import Ref, Score
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.loose import as_text
from asz_collector.dialects.telemetry import Event

EVALUATION = "gen_ai.evaluation.result"


class Evaluation(Struct, frozen=True, gc=False):
    score: Score
    time_ns: int
    span: str | None
    response_id: str | None  # It may stand in for the span.


def evaluation_of(event: Event, span: str | None, explanation: Ref) -> Evaluation | None:
    get = event.attributes.get
    name, verdict = label(get("gen_ai.evaluation.name")), label(get("gen_ai.evaluation.score.label"))
    value = _number(get("gen_ai.evaluation.score.value"))
    if event.name != EVALUATION or name is None or (value is None and verdict is None):
        return None
    score = Score(name, value, verdict, explanation if explanation_in(event) else None)
    return Evaluation(score, event.time_ns, span, label(get("gen_ai.response.id")))


def explanation_in(event: Event) -> str | None:
    return as_text(event.attributes.get("gen_ai.evaluation.explanation")) or None


def _number(value: object) -> float | None:
    try:
        number = float(value) if isinstance(value, int | float | str) else math.nan
    except ValueError:
        return None
    return number if math.isfinite(number) else None
