"""`asz annotate`: titles, stars, tags, notes and scores."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from asz_collector.cli import common, output

if TYPE_CHECKING:
    from asz_collector.annotations.drafts import Draft
    from asz_collector.queries.lookup import Session


@click.command()
@click.argument("session_id", metavar="ID")
@common.settings_options
@click.option("--step", help="Annotate this step, and not the whole session.")
@click.option("--title", help="Show this title in place of its own. An empty one brings its own back.")
@click.option("--star/--no-star", default=None, help="Give it a star, or take that away.")
@click.option("--tag", "tags", multiple=True, help="Add this tag. Repeatable.")
@click.option("--untag", "untags", multiple=True, metavar="TAG", help="Take this tag away. Repeatable.")
@click.option("--note", "notes", multiple=True, help="Add this note. Repeatable.")
@click.option("--score", "scores", multiple=True, metavar="NAME=VALUE", help="A number or a label. Repeatable.")
@click.option("--remove", "removed", multiple=True, metavar="ANNOTATION", help="Remove one by its id. Repeatable.")
@click.option("--author", default="", help="Whose they are. [default: local]")
@common.zone_option
@common.as_json
def annotate(session_id: str, step: str | None, author: str, as_json: bool, **asked: Any) -> None:
    """Adds a title, a star, tags, notes or scores to a session.

    It then lists the session's annotations, and with no option does only that.
    """
    from asz_collector.access.tokens import check_name
    from asz_collector.features.annotations import editing
    from asz_collector.queries.annotations import in_words, list_annotations
    from asz_collector.queries.view import viewing

    if any(it not in (None, ()) for it in asked.values()):
        wanted, by = list(_drafts(asked, step)), editing.Author(author and check_name("--author", author))
        with common.writing() as (store, settings), viewing(store, settings) as view:
            session = common.session(view, session_id)
            editing.edit(session, by, wanted, [*asked["removed"], *_taken_away(session, asked, step)])
    with common.reading() as view:
        found = list_annotations(common.session(view, session_id))
    if as_json:
        output.print_json(found)
    elif not found["annotations"]:
        output.note("No annotations.")
    else:
        rows = (
            (it["id"], it["kind"], it["step"], it["author"], output.local_time(it["time"]), in_words(it))
            for it in found["annotations"]
        )
        output.print_table(("ID", "KIND", "STEP", "AUTHOR", "TIME", "VALUE"), rows)


def _drafts(asked: dict[str, Any], step: str | None) -> Iterator["Draft"]:
    from asz_collector.annotations.drafts import Draft

    if asked["title"]:
        yield Draft(kind="title", value=asked["title"], step=step)
    if asked["star"]:
        yield Draft(kind="star", step=step)
    yield from (Draft(kind="tag", name=it, step=step) for it in asked["tags"])
    yield from (Draft(kind="note", value=it, step=step) for it in asked["notes"])
    for name, sign, value in (it.partition("=") for it in asked["scores"]):
        if not sign:
            raise click.UsageError("--score: expected NAME=VALUE, such as task-done=1")
        yield Draft(kind="score", name=name, value=value, step=step)


def _taken_away(session: "Session", asked: dict[str, Any], step: str | None) -> list[str]:
    from asz_collector.annotations import drafts, storage

    unwanted = {("tag", drafts.one_line(it)) for it in asked["untags"]}
    unwanted |= {("star", "")} if asked["star"] is False else set()
    unwanted |= {("title", "")} if asked["title"] == "" else set()
    place, held = session.step(step).id if step else "", storage.of(session.view.connection, session.key)
    return [it.id for it in held if it.step == place and (it.kind, it.name) in unwanted]


COMMANDS = (annotate,)
