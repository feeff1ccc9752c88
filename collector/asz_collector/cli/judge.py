"""Declares the `asz judge` command."""

from typing import Any

import click

from asz_collector.cli import common
from asz_collector.cli.common import settings_options
from asz_collector.rendering import terminal


@click.command()
@click.argument("session_ids", metavar="[ID]...", nargs=-1)
@settings_options
@common.url_option
@common.filter_options
@click.option("--judge-model", metavar="NAME", help="The model that judges. (--model is a filter.)")
@click.option(
    "--base-url", metavar="URL", help="Its endpoint, such as http://127.0.0.1:8080/v1. [default: its provider's]"
)
@click.option(
    "--provider",
    type=click.Choice(["openai", "anthropic", "claude-code", "codex"]),
    help="The endpoint's protocol, or the signed-in client to ask in place of an endpoint.",
)
@click.option(
    "--rubric", "rubrics", multiple=True, help="task-done, claim-backed, wasted-effort or a YAML file. Repeatable."
)
@click.option("--context-tokens", type=int, help="What the model can read. A longer session is shortened.")
@click.option("--output-tokens", type=int, help="The limit on one answer, with its reasoning. [default: by the model]")
@click.option("--limit", "-n", type=click.IntRange(1), help="Ask for no more verdicts than this.")
@click.option("--dry-run", is_flag=True, help="Print what would be sent and its estimated cost, and send nothing.")
@click.option("--agreement", is_flag=True, help="Judge nothing, and say how often people agree with the verdicts.")
@common.as_json
def judge(
    session_ids: tuple[str, ...], limit: int | None, dry_run: bool, agreement: bool, as_json: bool, **given: Any
) -> None:
    """Has a model score whole sessions by a rubric.

    Its verdicts are stored as scores. Nothing is sent until you name a model or a client. A session is judged again
    only if it has grown or the rubric has changed.
    """
    import msgspec

    from asz_collector.core.settings.judge import JudgeSettings
    from asz_collector.features.judge import batch, text
    from asz_collector.features.judge.questions import get_judge
    from asz_collector.features.judge.runner import Judge
    from asz_collector.store import open_store

    filter_options = click.get_current_context().meta["filters"]
    filter_options["session"] = (*filter_options["session"], *session_ids)
    settings = common.settings()
    given["model"] = given.pop("judge_model")
    overrides = {name: value for name, value in given.items() if value not in (None, ())}
    try:
        merged = msgspec.structs.asdict(settings.judge) | overrides
        settings = msgspec.structs.replace(settings, judge=msgspec.convert(merged, JudgeSettings))
    except msgspec.ValidationError as error:
        raise common.CommandLineError(str(error)) from None
    if not (settings.judge.name or dry_run or agreement):
        raise common.CommandLineError(
            "nothing is sent until you name a model, with --judge-model or under `judge` in the settings, "
            "or a signed-in client, with --provider claude-code or --provider codex"
        )
    if agreement:
        with common.client() as client:
            common.explain_filters(client, common.given_filters())
            (terminal.print_json if as_json else text.print_report)(client.ask(get_judge, common.given_filters()))
        return
    with common.reading() as view:
        due = Judge(view.store, settings).due_under(view, common.filters(view))
    with open_store(settings.store, read_only=dry_run) as store:
        runner = Judge(store, settings)
        (batch.dry_run if dry_run else batch.judge_all)(runner, runner.cases(due[:limit]), as_json)


COMMANDS = (judge,)
