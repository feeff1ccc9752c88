"""`asz judge`: a model's verdicts on whole sessions."""

import contextlib
from typing import TYPE_CHECKING, Any

import click

from asz_collector.cli import common
from asz_collector.cli.common import settings_options
from asz_collector.core.errors import NotFound
from asz_collector.core.figures import counted
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from collections.abc import Iterable

    from asz_collector.features.judge.runner import Case, Judge
    from asz_collector.queries.types import Json

FAILURES_IN_A_ROW = 5


@click.command()
@click.argument("session_ids", metavar="[ID]...", nargs=-1)
@settings_options
@common.url_option
@common.filter_options
@click.option("--judge-model", metavar="NAME", help="The model that judges. (--model is a filter.)")
@click.option(
    "--base-url", metavar="URL", help="Its endpoint, such as http://127.0.0.1:8080/v1. [default: its provider's]"
)
@click.option("--provider", type=click.Choice(["openai", "anthropic"]), help="The endpoint's protocol.")
@click.option(
    "--rubric", "rubrics", multiple=True, help="task-done, claim-backed, wasted-effort or a YAML file. Repeatable."
)
@click.option("--context-tokens", type=int, help="What the model can read. A longer session is shortened.")
@click.option("--limit", "-n", type=click.IntRange(1), help="Ask for no more verdicts than this.")
@click.option("--dry-run", is_flag=True, help="Print what would be sent and its estimated cost, and send nothing.")
@click.option("--agreement", is_flag=True, help="Judge nothing, and say how often people agree with the verdicts.")
@common.as_json
def judge(
    session_ids: tuple[str, ...], limit: int | None, dry_run: bool, agreement: bool, as_json: bool, **given: Any
) -> None:
    """Has a model score whole sessions by a rubric.

    Its verdicts are stored as scores. Nothing is sent until you name a model, and the same is never judged twice.
    """
    import msgspec

    from asz_collector.core.settings.judge import JudgeSettings
    from asz_collector.features.judge.questions import get_judge
    from asz_collector.features.judge.runner import Judge
    from asz_collector.queries.lookup import activity_conditions, session_conditions
    from asz_collector.store import open_store
    from asz_collector.store.schema.structure import sessions

    chosen = click.get_current_context().meta.setdefault("filters", {})
    chosen["session"] = (*chosen["session"], *session_ids)
    settings, given["model"] = common.settings(), given.pop("judge_model")
    try:
        merged = msgspec.structs.asdict(settings.judge) | {
            name: it for name, it in given.items() if it not in (None, ())
        }
        settings = msgspec.structs.replace(settings, judge=msgspec.convert(merged, JudgeSettings))
    except msgspec.ValidationError as error:
        raise common.WrongCall(str(error)) from None
    if not (settings.judge.model or dry_run or agreement):
        raise common.WrongCall(
            "nothing is sent until you name a model, with --judge-model or under `judge` in the settings"
        )
    if agreement:
        with common.client() as client:
            common.explain_filters(client, common.given_filters())
            _print_agreement(client.ask(get_judge, common.given_filters()), as_json)
        return
    with common.reading() as view:
        filters = common.filters(view)
        listed = [] if filters.session else [sessions.c.listed]
        due = Judge(view.store, settings).due(
            view, *listed, *session_conditions(view, filters), *activity_conditions(filters)
        )
    with open_store(settings.store, read_only=dry_run) as store:
        the_judge = Judge(store, settings)
        (_print_cases if dry_run else _decide)(the_judge, the_judge.cases(due[:limit]), as_json)


def _print_cases(the_judge: "Judge", cases: "Iterable[Case]", as_json: bool) -> None:
    from asz_collector.core.counters import NANO

    requests, count, tokens, costs = [], 0, 0, []
    for case in cases:
        count, tokens = count + 1, tokens + case.input_tokens
        costs.append(the_judge.cost(case.input_tokens))
        name, rubric, question = case.session.native_id, case.question.rubric.name, case.question
        if as_json:
            sent = {"system": question.system, "message": question.message, "seen": case.seen}
            requests.append({"session_id": name, "rubric": rubric, "estimated_input_tokens": case.input_tokens, **sent})
        else:
            terminal.print_text(
                f"=== {name}, {rubric}: about {case.input_tokens} tokens\n{question.system}\n\n{question.message}\n"
            )
    cost = None if None in costs else sum(filter(None, costs)) / NANO
    if as_json:
        terminal.print_json({"requests": requests, "estimated_input_tokens": tokens, "estimated_cost_usd": cost})
    terminal.note(
        f"Would send {counted(count, 'request')} of about {tokens} tokens. {_cost_in_words(cost)}. Nothing was sent."
    )


def _decide(the_judge: "Judge", cases: "Iterable[Case]", as_json: bool) -> None:
    from asz_collector.core.counters import NANO
    from asz_collector.features.judge.models import Model, NoVerdict, Unusable
    from asz_collector.queries.annotations import describe
    from asz_collector.rendering.plain import in_words

    verdicts, failures, in_a_row = [], [], 0
    with contextlib.closing(Model(the_judge.settings.judge)) as model:
        for case in cases:
            name, rubric = case.session.native_id, case.question.rubric.name
            try:
                if verdict := the_judge.decide(model, case):
                    verdicts.append({"session_id": name, **describe(verdict, case.session)})
                    terminal.print_text(None if as_json else f"{name}  {in_words(verdicts[-1])}")
                in_a_row = 0
            except (NoVerdict, NotFound) as error:
                failures.append({"session_id": name, "rubric": rubric, "error": str(error)})
                terminal.note(f"{name}: no verdict on {rubric}: {error}")
                if isinstance(error, Unusable) or (in_a_row := in_a_row + 1) >= FAILURES_IN_A_ROW:
                    terminal.note("Stopped here. Run it again to go on with the rest.")
                    break
    if as_json:
        terminal.print_json({"verdicts": verdicts, "failures": failures})
    nano = the_judge.cost(model.input_tokens, model.output_tokens)
    spent = f" {_cost_in_words(None if nano is None else nano / NANO)}." if model.input_tokens else ""
    terminal.note(f"{counted(len(verdicts), 'new verdict')} by {model.name}.{spent}")
    if failures:
        raise click.ClickException(f"{counted(len(failures), 'verdict')} could not be had")


def _cost_in_words(usd: float | None) -> str:
    return "The cost is unknown, as no model with a price is named" if usd is None else f"Estimated cost: ${usd:.4f}"


def _print_agreement(report: "Json", as_json: bool) -> None:
    if as_json:
        terminal.print_json(report)
        return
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
    for it in report["failures"]:
        terminal.note(f"{it['session_id']}: no verdict on {it['rubric']}: {it['error']}")


COMMANDS = (judge,)
