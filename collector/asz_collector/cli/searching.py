"""The commands that answer: have I seen this before?"""

import shlex
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import click

from asz_agent.terminal import printable
from asz_collector.cli import common, output
from asz_collector.cli.output import local_time
from asz_collector.core.figures import counted

if TYPE_CHECKING:
    from asz_collector.features.failures.groups import Group
    from asz_collector.queries.view import Json

_FILLING_SECONDS = 20
_STEPS_IN_A_LIST, _STEPS_OF_ONE = 3, 1000


class _TakesDashedWords(click.Command):
    """`rm -rf` is a search. A mistyped --option is still refused."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: it for it in self.get_params(ctx) if isinstance(it, click.Option) for name in it.opts}
        marked, is_value = [], False
        for place, it in enumerate(args):
            if it == "--":
                marked += args[place:]
                break
            is_option = it.startswith("--") or it in options or (it[:2] == "-n" and it[2:].isdecimal())
            marked.append(f" {it}" if it.startswith("-") and not is_option and not is_value else it)
            is_value = not is_value and it in options and not options[it].is_flag
        return super().parse_args(ctx, marked)


@click.command(cls=_TakesDashedWords)
@click.argument("text", nargs=-1)
@common.settings_options
@common.filter_options
@common.paging_options(50)
@click.option("--kind", multiple=True, help="Only steps of this kind, such as input, text, thinking or tool.")
@click.option("--failed", is_flag=True, help="Only steps that failed. It needs no text.")
@click.option("--any", is_flag=True, help="One of the words is enough.")
@click.option("--not", "without", multiple=True, metavar="TEXT", help="No steps that hold this. Repeatable.")
@click.option("--sort", type=click.Choice(["newest", "relevance"], case_sensitive=False))
@click.option(
    "--mode",
    type=click.Choice(["words", "meaning"], case_sensitive=False),
    help="meaning finds Talks that say it in other words, and needs the extra `meaning`.",
)
@common.as_json
def search(text: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Finds words, or their starts, in all that was said and done.

    It covers inputs, replies, thinking, tool calls and their output. Double quotes make an exact phrase:
    asz search '"not found"'. Each hit begins with the two ids that `asz show ID --step STEP` takes.
    """
    from asz_collector.features.search import hits
    from asz_collector.queries.parameters import Paging, parse

    query = parse(hits.Search, {**options, "q": " ".join(it.strip() for it in text)})
    if query.mode == "meaning" and query.q and not options["cursor"]:
        _fill_embeddings()
    with common.reading() as view:
        page = hits.search(view, query, common.filters(view), parse(Paging, options))
    output.print_page(page, "hits", as_json, _print_hits)
    if not as_json:
        for it in page["suggestions"]:
            output.note(f"Try: asz search {shlex.quote(it['q'])}  ({it['why'].replace('_', ' ')})")
        if (indexed := page.get("indexed")) and indexed["talks"] < indexed["of"]:
            output.note(f"Only {indexed['talks']:,} of {counted(indexed['of'], 'Talk')} are indexed by meaning so far.")
            output.note("Each such search indexes more, and `asz view` or `asz serve` does the rest.")


def _fill_embeddings() -> None:
    from asz_collector.projections import embeddings

    with output.progress_bar("Indexing by meaning") as report:
        embeddings.fill_existing(common.settings(), _FILLING_SECONDS, report)


def _print_hits(hits: list["Json"]) -> None:
    for hit in hits:
        what = (hit["name"] or hit["kind"]) + " (failed)" * hit["failed"]
        told = (hit["link_id"], hit["step"], local_time(hit["time"]), what, hit["title"])
        output.print_line("  ".join(filter(None, told)))
        edges = [0, *(edge for span in hit["highlights"] for edge in span), None]
        pieces = (printable(hit["snippet"][start:end]) for start, end in pairwise(edges))
        click.echo("    " + "".join(click.style(it, bold=True) if odd % 2 else it for odd, it in enumerate(pieces)))


@click.command()
@click.argument("group", metavar="[GROUP]", required=False)
@common.settings_options
@common.filter_options
@common.paging_options(20)
@click.option("--steps", type=click.IntRange(1, _STEPS_OF_ONE), help="How many of each group's steps to list.")
@common.as_json
def errors(as_json: bool, steps: int | None, **options: Any) -> None:
    """Groups failed tool calls by their message. The most frequent come first. With a group's id, lists all its steps.

    Each step begins with the two ids that `asz show ID --step STEP` takes.
    """
    from asz_collector.features.failures.groups import ErrorListing, list_errors
    from asz_collector.queries.parameters import Paging, parse

    steps = steps or (_STEPS_OF_ONE if options["group"] else None if as_json else _STEPS_IN_A_LIST)
    with common.reading() as view:
        listing = parse(ErrorListing, {**options, "steps": steps})
        page = list_errors(view, common.filters(view), listing, parse(Paging, options))
    if as_json:
        output.print_json(page)
        return
    output.print_page({**page, "errors": page["groups"] + page["refusals"]}, "errors", False, lambda _: _print(page))
    if options["group"] and not page["groups"] and not page["refusals"]:
        output.note("No group's id begins so, under these filters. `asz errors` lists the groups.")
    if page["upgrade"]:
        output.note(f"{counted(page['upgrade']['behind'], 'session')} may be missing until the upgrade is done.")


def _print(page: "Json") -> None:
    for group in page["groups"]:
        _print_group(group)
    if page["refusals"]:
        output.print_heading("Refusals, which are no failures of the agent:")
        click.echo()
    for group in page["refusals"]:
        _print_group(group)


def _print_group(group: "Group") -> None:
    output.print_heading(group["message"] + " (denied by a rule)" * group["denied"])
    period = " to ".join(dict.fromkeys(filter(None, map(local_time, (group["first_at"], group["last_at"])))))
    often = f"{counted(group['count'], 'time')} in {counted(group['sessions'], 'session')}"
    output.print_line("  " + "; ".join(filter(None, (often, ", ".join(group["tools"]), period))))
    for it in group["steps"]:
        told = (it["link_id"], it["step"], local_time(it["time"]), it["reason"])
        output.print_line("    " + "  ".join(filter(None, told)))
    if more := group["count"] - len(group["steps"]):
        output.print_line(f"    and {more:,} more: asz errors {group['id']}")
    click.echo()


COMMANDS = (search, errors)
