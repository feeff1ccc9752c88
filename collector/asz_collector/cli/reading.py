"""The commands that show in a terminal what the routes return."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from asz_collector.cli import common, output
from asz_collector.cli.common import F, filter_options, settings_options
from asz_collector.cli.output import local_time, print_json, print_table, print_text
from asz_collector.core import figures

if TYPE_CHECKING:
    from asz_collector.queries.view import Json

_GROUPINGS = ("day", "project", "branch", "model", "tool", "runtime", "owner", "host")


def _paging_options(function: F) -> F:
    return common.together(
        click.option("--limit", "-n", type=click.IntRange(1, 1000), default=50, show_default=True),
        click.option("--cursor", help="Go on where an earlier call stopped."),
    )(function)


def _print_page(page: "Json", name: str, as_json: bool, show: Callable[[list["Json"]], None]) -> None:
    if as_json:
        print_json(page)
    elif not page[name]:
        output.note(f"No {name}.")
    else:
        show(page[name])
        if page["next"]:
            output.note(f"There are more: add --cursor {page['next']}")


@click.command("list")
@settings_options
@filter_options
@_paging_options
@click.option("--all", is_flag=True, help="Also sessions with neither a prompt nor a child agent.")
@click.option(
    "--sort", help="activity, started, title, project, talks, steps, active, tokens, errors, cost or findings."
)
@click.option("--order", type=click.Choice(["asc", "desc"]))
@common.as_json
def list_(as_json: bool, **options: Any) -> None:
    """Lists sessions, newest activity first."""
    from asz_collector.queries.parameters import Paging, parse
    from asz_collector.queries.sessions import Listing, list_sessions

    def row(it: "Json") -> tuple[object, ...]:
        sums = (it["talks"], figures.compact(figures.tokens(it)), figures.cost(it))
        return (
            it["link_id"],
            local_time(it["updated_at"]),
            it["runtime"],
            figures.last_part(it["project"]),
            *sums,
            it["title"],
        )

    with common.reading() as view:
        page = list_sessions(view, common.filters(view), parse(Listing, options), parse(Paging, options))
    headings = ("ID", "LAST ACTIVITY", "RUNTIME", "PROJECT", ">TALKS", ">TOKENS", ">EST. COST", "TITLE")
    _print_page(page, "sessions", as_json, lambda found: print_table(headings, map(row, found)))


@click.command()
@click.argument("session_id", metavar="ID")
@settings_options
@click.option("--stream", help="Show this child stream.")
@click.option("--steps", is_flag=True, help="Also show every step, with its content.")
@common.as_json
def show(session_id: str, stream: str | None, steps: bool, as_json: bool) -> None:
    """Shows one session. The start of its id is enough."""
    from asz_collector.exports.markdown import session_markdown
    from asz_collector.queries.structure import describe_session

    with common.reading() as view:
        session = common.session(view, session_id)
        if as_json:
            print_json(describe_session(session))
            return
        for piece in session_markdown(session, only_stream=stream or "main", with_steps=steps):
            print_text(piece)


@click.command()
@click.argument("text", nargs=-1, required=True)
@settings_options
@filter_options
@_paging_options
@click.option("--kind", help="Only steps of this kind, such as input, text, thinking or tool.")
@click.option("--failed", is_flag=True, help="Only steps that failed.")
@common.as_json
def search(text: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Finds text in inputs, replies, thinking, tool calls and their output. Double quotes make a phrase."""
    from asz_collector.queries import search
    from asz_collector.queries.parameters import Paging, parse

    def show_hits(hits: list["Json"]) -> None:
        for hit in hits:
            print_text(
                f"{hit['link_id']}  {local_time(hit['time']) or ''}  {hit['name'] or hit['kind']}  {hit['title'] or ''}"
            )
            print_text(hit["snippet"], "    ")

    with common.reading() as view:
        query = parse(search.Search, {**options, "q": " ".join(text)})
        page = search.search(view, query, common.filters(view), parse(Paging, options))
    _print_page(page, "hits", as_json, show_hits)


@click.command()
@settings_options
@filter_options
@click.option("--by", type=click.Choice(_GROUPINGS, case_sensitive=False), help="Also give groups.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--format", "chosen", type=click.Choice(["table", "json", "csv"], case_sensitive=False))
@common.as_json
def stats(by: Any, as_csv: bool, chosen: str | None, as_json: bool) -> None:
    """Adds up calls, tokens, errors and estimated cost."""
    from asz_collector.exports.tables import stats_csv
    from asz_collector.queries.stats import stats

    with common.reading() as view:
        totals = stats(view, common.filters(view), by)
    if as_json or chosen == "json":
        print_json(totals)
    elif as_csv or chosen == "csv":
        click.echo(stats_csv(totals), nl=False)
    elif by:
        groups = ({**it, "key": it["key"] or "(none)"} for it in totals["groups"])
        headings = (
            by.upper(),
            ">SESSIONS",
            ">TALKS",
            ">ACTIVE",
            ">CALLS",
            ">TOOLS",
            ">FAILED",
            ">TOKENS",
            ">CACHED",
            ">EST. COST",
        )
        print_table(headings, map(_group_row, (*groups, {**totals, "key": "total"})))
    else:
        print_table(("MEASURE", ">TOTAL"), (_total_row(name, totals) for name in totals))


def _group_row(it: "Json") -> tuple[object, ...]:
    calls = (f"{it[name]:,}" for name in ("llm_calls", "tool_calls", "tool_errors"))
    use = (figures.compact(figures.tokens(it)), figures.percent(it["cache_hit_rate"]), figures.cost(it))
    return it["key"], it["sessions"], it["talks"], figures.duration(it["active_ms"]), *calls, *use


def _total_row(name: str, totals: "Json") -> tuple[str, str]:
    if name == "cost_usd":
        return "cost (an estimate)", figures.cost(totals)
    if name == "active_ms":
        return "active time", figures.duration(totals[name])
    is_share = name.endswith(("_rate", "_share"))
    return name.replace("_", " "), figures.percent(totals[name]) if is_share else f"{totals[name]:,}"


@click.command()
@click.argument("session_id", metavar="ID")
@settings_options
@click.option("--max-hops", type=click.IntRange(1, 100), default=20, show_default=True)
@common.as_json
def lineage(session_id: str, max_hops: int, as_json: bool) -> None:
    """Shows the sessions that one continues, and those that came from it."""
    from asz_collector.queries.lineage import LineageQuery, lineage_report
    from asz_collector.queries.lookup import qualified_id

    with common.reading() as view:
        whole_id = qualified_id(common.session(view, session_id).row)
        report = lineage_report(view, LineageQuery(session_id=whole_id, max_hops=max_hops))
    if as_json:
        print_json(report)
        return
    members = [
        *report["segments"],
        *([{**report["parent"], "role": "parent"}] if report["parent"] else []),
        *report["children"],
    ]
    rows = (
        (it["role"], it["session_id"], it["relation"], it["resolution"], local_time(it["started_at"]), it["title"])
        for it in members
    )
    print_table(("ROLE", "SESSION", "RELATION", "RESOLUTION", "STARTED", "TITLE"), rows)
    for reason in report["review_reasons"]:
        print_text(f"Needs review: {reason}")


@click.command()
@settings_options
@filter_options
@click.option("--rule", help="Only this rule's findings.")
@common.as_json
def check(rule: str | None, as_json: bool) -> None:
    """Prints what the checks found, and exits 1 if they found anything."""
    from asz_collector.queries.findings import FindingListing, list_findings
    from asz_collector.queries.parameters import everything

    with common.reading() as view:
        filters, listing = common.filters(view), FindingListing(rule=rule)
        found = list(everything(lambda paging: list_findings(view, filters, listing, paging), "findings"))

    def row(it: "Json") -> tuple[object, ...]:
        return it["link_id"], local_time(it["time"]), it["rule"], it["message"], " ".join(it["steps"][:3])

    headings = ("SESSION", "TIME", "RULE", "FINDING", "STEPS")
    _print_page(
        {"findings": found, "next": None}, "findings", as_json, lambda rows: print_table(headings, map(row, rows))
    )
    sys.exit(1 if found else 0)


COMMANDS = (list_, show, search, stats, lineage, check)
