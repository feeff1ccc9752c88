"""`asz stats`."""

from typing import TYPE_CHECKING

import click

from asz_collector.cli import common, output
from asz_collector.cli.output import print_table
from asz_collector.core import figures

if TYPE_CHECKING:
    from asz_collector.queries.parameters import Filters
    from asz_collector.queries.view import Json, View

_TITLE_COLUMNS = 60
_SUMS = (">TALKS", ">ACTIVE", ">CALLS", ">TOOLS", ">FAILED", ">REFUSED", ">TOKENS", ">CACHED", ">EST. COST")


@click.command()
@common.settings_options
@common.filter_options
@click.option(
    "--by",
    metavar="WHAT",
    help="Also give groups: day, project, branch, model, tool, runtime, owner, host, session, talk, attr:KEY, "
    "or token for the dollars of each kind of token.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--format", "chosen", type=click.Choice(["table", "json", "csv"], case_sensitive=False))
@common.as_json
def stats(by: str | None, as_csv: bool, chosen: str | None, as_json: bool) -> None:
    """Adds up calls, tokens, errors and estimated cost."""
    from asz_collector.exports.tables import stats_csv
    from asz_collector.queries.stats import stats

    with common.reading() as view:
        totals = stats(view, filters := common.filters(view), by)
        if as_json or chosen == "json":
            output.print_json(totals)
        elif as_csv or chosen == "csv":
            click.echo(stats_csv(totals), nl=False)
        else:
            with output.paged():
                _print(totals)
            _say_what_is_missing(view, filters, totals)


def _print(totals: "Json") -> None:
    by = totals.get("by")
    if by is None:
        print_table(("MEASURE", ">TOTAL"), (_total_row(name, totals) for name in totals))
    elif by == "token":
        rows = [_kind_row(it, totals) for it in totals["groups"]]
        whole = ("total", figures.token_sum(totals), figures.cost(totals), "")
        print_table(("TOKEN", ">TOKENS", ">EST. COST", ">SHARE"), (*rows, whole))
    elif by in ("session", "talk"):
        named = [
            (*_names(it, by), *_sums(it), figures.one_line(it["title"], _TITLE_COLUMNS)) for it in totals["groups"]
        ]
        headings = ("SESSION", "TALK", *_SUMS, "PROMPT") if by == "talk" else ("SESSION", *_SUMS, "TITLE")
        print_table(headings, (*named, ("total", *[""] * (by == "talk"), *_sums(totals), "")))
    elif by == "tool":  # Tokens, time and cost are those of model calls.
        tools = [(it["key"], it["sessions_involved"], *_outcomes(it)) for it in totals["groups"] if it["tool_calls"]]
        every = ("total", totals["sessions"], *_outcomes(totals))
        print_table(("TOOL", ">SESSIONS", ">CALLS", ">FAILED", ">REFUSED"), (*tools, every))
    else:
        groups = [(it["key"] or "(none)", it["sessions_involved"], *_sums(it)) for it in totals["groups"]]
        print_table((by.upper(), ">SESSIONS", *_SUMS), (*groups, ("total", totals["sessions"], *_sums(totals))))


def _names(it: "Json", by: str) -> tuple[object, ...]:
    """A child agent's Talk has no number in the outline, so its id is given."""
    if by == "session":
        return (it["link_id"],)
    return it["link_id"] or "(outside Talks)", it["talk"] if it["stream"] == "main" else it["talk_id"]


def _outcomes(it: "Json") -> list[str]:
    return [f"{number:,}" for number in (it["tool_calls"], figures.failures(it), it["tool_rejections"])]


def _sums(it: "Json") -> tuple[object, ...]:
    use = (figures.token_sum(it), figures.percent(it["cache_hit_rate"]), figures.cost(it))
    return it["talks"], figures.duration(it["active_ms"]), f"{it['llm_calls']:,}", *_outcomes(it), *use


def _kind_row(it: "Json", totals: "Json") -> tuple[object, ...]:
    share = it["cost_usd"] / totals["cost_usd"] if totals["cost_usd"] else None
    tokens = None if it["tokens"] is None else figures.compact(it["tokens"])
    return it["key"].replace("_", " "), tokens, figures.dollars(it["cost_usd"]), figures.percent(share)


def _total_row(name: str, totals: "Json") -> tuple[str, str]:
    if name == "cost_usd":
        return "cost (an estimate)", figures.cost(totals)
    if name == "active_ms":
        return "active time", figures.duration(totals[name])
    if name.endswith(("_rate", "_share")):
        return name.replace("_", " "), figures.percent(totals[name])
    return name.replace("_", " "), f"{totals[name]:,}" + "+" * (
        name in figures.TOKEN_KINDS and figures.is_lower_bound(totals)
    )


def _say_what_is_missing(view: "View", filters: "Filters", totals: "Json") -> None:
    from asz_collector.projections.rules import stored_rules
    from asz_collector.queries.stats import stats
    from asz_collector.queries.totals.prices import cache_warning

    rules = stored_rules(view.connection)
    for it in stats(view, filters, "model")["groups"] if totals["calls_without_price"] or rules.prices else ():
        if it["calls_without_price"]:
            calls = figures.counted(it["calls_without_price"], "call")
            output.note(
                f"The cost leaves out {calls} of {it['key'] or 'an unknown model'}, with no price: see `asz prices`."
            )
        if it["key"] and (warning := cache_warning(rules.pricer, it)):
            output.note(warning)
    if figures.is_lower_bound(totals):
        calls = figures.counted(totals["calls_without_usage"] + totals["calls_with_incomplete_usage"], "call")
        output.note(f"Tokens and cost are lower bounds (+): the usage of {calls} is missing or incomplete.")
    if "failed_sessions" in totals:
        failed = figures.counted(totals["failed_sessions"], "session")
        output.note(f"The totals are partial: {failed} could not be assembled. `asz status` says why.")


COMMANDS = (stats,)
