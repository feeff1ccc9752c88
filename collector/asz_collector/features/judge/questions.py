"""The questions on the judge."""

from typing import TYPE_CHECKING

from asz_collector.features.judge.types import JudgeReport
from asz_collector.queries.declarations import question
from asz_collector.queries.parameters import Filters

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


@question("/api/judge")
def get_judge(request: "Request", filters: Filters) -> JudgeReport:
    """Reports the verdicts by rubric and model, how often people agree with them, and what could not be judged."""
    from asz_collector.features.judge.report import report

    return report(request.view, filters)
