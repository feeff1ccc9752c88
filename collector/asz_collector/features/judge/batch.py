"""One run of `asz judge`: it judges the chosen sessions, or shows what it would send, and reports as it goes."""

import contextlib
from collections.abc import Iterable

import msgspec

from asz_collector.core.counters import NANO
from asz_collector.core.errors import AszError, NotFound
from asz_collector.core.figures import counted
from asz_collector.features.judge import text
from asz_collector.features.judge.models import NoVerdict, Unusable
from asz_collector.features.judge.runner import Case, Judge, open_model
from asz_collector.features.judge.types import FailedVerdict, NewVerdict, PlannedRequest
from asz_collector.queries.annotations import describe
from asz_collector.rendering import terminal

MAX_FAILURES_IN_A_ROW = 5


def dry_run(judge: Judge, cases: Iterable[Case], as_json: bool) -> None:
    requests: list[PlannedRequest] = []
    tokens, costs = 0, []
    for case in cases:
        request = PlannedRequest(
            session_id=case.session.native_id,
            rubric=case.question.rubric.name,
            estimated_input_tokens=case.input_tokens,
            system=case.question.system,
            message=case.question.message,
            seen=msgspec.to_builtins(case.seen),
        )
        tokens += case.input_tokens
        costs.append(judge.cost(case.input_tokens))
        if as_json:
            requests.append(request)
        else:
            text.print_request(request)
    cost = None if None in costs else sum(filter(None, costs)) / NANO
    if as_json:
        terminal.print_json({"requests": requests, "estimated_input_tokens": tokens, "estimated_cost_usd": cost})
    text.note_plan(len(costs), tokens, cost)


def judge_all(judge: Judge, cases: Iterable[Case], as_json: bool) -> None:
    """Judges every case. Raises AszError at the end if a session got no verdict."""
    verdicts: list[NewVerdict] = []
    failures: list[FailedVerdict] = []
    in_a_row = 0
    with contextlib.closing(open_model(judge.settings.judge)) as model:
        for case in cases:
            session_id = case.session.native_id
            try:
                verdict = judge.decide(model, case)
            except (NoVerdict, NotFound) as error:
                failures.append({"session_id": session_id, "rubric": case.question.rubric.name, "error": str(error)})
                text.note_failure(failures[-1])
                in_a_row += 1
                if isinstance(error, Unusable) or in_a_row >= MAX_FAILURES_IN_A_ROW:
                    text.note_stop()
                    break
                continue
            in_a_row = 0
            if verdict:
                verdicts.append(NewVerdict(session_id=session_id, **describe(verdict, case.session)))
                if not as_json:
                    text.print_verdict(verdicts[-1])
    if as_json:
        terminal.print_json({"verdicts": verdicts, "failures": failures})
    cost = judge.cost(model.input_tokens, model.output_tokens)
    text.note_total(len(verdicts), model.name, model.input_tokens, None if cost is None else cost / NANO)
    if failures:
        raise AszError(f"the judge could not give {counted(len(failures), 'verdict')}")
