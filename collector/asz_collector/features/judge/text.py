"""Prints the judge's results in a terminal."""

from asz_collector.core.figures import counted
from asz_collector.features.judge.types import FailedVerdict, JudgeReport, NewVerdict, PlannedRequest, RecordedFailure
from asz_collector.rendering import terminal
from asz_collector.rendering.plain import in_words


def print_report(report: JudgeReport) -> None:
    rows = (
        (
            it["rubric"],
            it["rubric_version"],
            it["model"],
            it["verdicts"],
            it["stale"],
            f"{it['mean']:.2f}",
            f"{it['agreed']} of {it['compared']}" if it["compared"] else None,
        )
        for it in report["rubrics"]
    )
    terminal.print_table(("RUBRIC", "VERSION", "MODEL", ">VERDICTS", ">STALE", ">MEAN", "PEOPLE AGREE"), rows)
    for failure in report["failures"]:
        note_failure(failure)


def print_request(request: PlannedRequest) -> None:
    heading = f"=== {request['session_id']}, {request['rubric']}: about {request['estimated_input_tokens']} tokens"
    terminal.print_text(f"{heading}\n{request['system']}\n\n{request['message']}\n")


def note_plan(requests: int, input_tokens: int, cost_usd: float | None) -> None:
    plan = f"Would send {counted(requests, 'request')} of about {input_tokens} tokens."
    terminal.note(f"{plan} {_cost(cost_usd)} Nothing was sent.")


def print_verdict(verdict: NewVerdict) -> None:
    terminal.print_text(f"{verdict['session_id']}  {in_words(verdict)}")


def note_failure(failure: FailedVerdict | RecordedFailure) -> None:
    terminal.note(f"{failure['session_id']}: no verdict on {failure['rubric']}: {failure['error']}")


def note_stop() -> None:
    terminal.note("Stopped here. Run the command again to judge the rest.")


def note_total(verdicts: int, model: str, input_tokens: int, cost_usd: float | None) -> None:
    total = f"{counted(verdicts, 'new verdict')} by {model}."
    terminal.note(f"{total} {_cost(cost_usd)}" if input_tokens else total)


def _cost(usd: float | None) -> str:
    return "The cost is unknown, because the model has no price." if usd is None else f"Estimated cost: ${usd:.4f}."
