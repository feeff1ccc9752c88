"""Presents totals and prices in a terminal and to a model."""

import click

from asz_collector.core import figures
from asz_collector.exports.tables import stats_csv
from asz_collector.features.totals.types import GroupWindow, Layout
from asz_collector.queries.client import Client
from asz_collector.queries.totals.types import Prices, RunFigures
from asz_collector.queries.types import Json
from asz_collector.rendering import terminal
from asz_collector.rendering.model_text import MAX_ITEMS, cite, few_totals, picked, quoted
from asz_collector.rendering.terminal import print_table

_TITLE_COLUMNS = 60


_SUMS = (">TALKS", ">ACTIVE", ">CALLS", ">TOOLS", ">FAILED", ">REFUSED", ">TOKENS", ">CACHED", ">EST. COST")


_KINDS = ("input", "output", "cache_read", "cache_write")
# The counter that makes each of these a lower bound.
_GAPS = {
    **dict.fromkeys(("llm_calls", "tool_calls"), "missing_children"),
    **dict.fromkeys(("test_runs", "failed_test_runs"), "commands_without_text"),
}
_PLAIN_NAMES = {
    "child_streams": "sub-agents",
    "child_tokens": "tokens in sub-agents",
    "missing_children": "sub-agents without a full record",
    "llm_calls": "model calls",
    "api_errors": "failed model requests",
    "inner_calls": "calls inside scripts",
    "tool_failures": "failed tool calls",
    "node_failures": "failed nodes",
}


def print_stats(totals: Json, layout: Layout) -> None:
    notes = totals.pop("notes", [])
    if layout.format == "json":
        terminal.print_json(totals)
    elif layout.csv or layout.format == "csv":
        click.echo(stats_csv(totals), nl=False)
    else:
        _print(totals)
        for note in notes:
            terminal.note(note)


def _print(totals: Json) -> None:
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
    elif by in ("skill", "mcp_server"):
        figure_names = (">USES", ">FAILED", ">USED IN", ">LISTED IN", ">TOKENS ADDED", ">EST. COST")
        print_table((by.upper().replace("_", " "), *figure_names), map(_setup_row, totals["groups"]))
    elif by in ("tool", "model", "node"):
        _print_runs(totals, by)
    else:
        groups = [(it["key"] or "(none)", it["sessions_involved"], *_sums(it)) for it in totals["groups"]]
        print_table((by.upper(), ">SESSIONS", *_SUMS), (*groups, ("total", totals["sessions"], *_sums(totals))))


def _setup_row(it: Json) -> tuple[object, ...]:
    """Builds the row of a skill or an MCP server. Only some clients record which ones they list."""
    sessions = it["sessions_involved"], it["sessions_listed"] or None
    added = figures.compact(it["tokens"]), figures.dollars(it["cost_usd"])
    return it["key"], it["uses"] or "never", it["failures"], *sessions, *added


def _print_runs(totals: Json, by: str) -> None:
    """Prints runs. Tokens and cost belong to model calls, so a tool shows its sessions and refusals instead."""
    headings = (">SESSIONS", ">REFUSED") if by == "tool" else (">TOKENS", ">CACHED", ">EST. COST")

    def row(name: str, runs: Json, sums: Json) -> tuple[object, ...]:
        counts = (f"{runs[it]:,}" if runs["runs"] else None for it in ("runs", "failures", "retries"))
        rest = (
            (sums.get("sessions_involved", sums.get("sessions")), sums["tool_rejections"])
            if by == "tool"
            else _usage(sums)
        )
        return name, *counts, figures.latency(runs["p50_ms"]), figures.latency(runs["p95_ms"]), *rest

    shown = (it for it in totals["groups"] if it["runs"] or (by != "tool" and figures.tokens(it)))
    rows = [*(row(it["key"] or "(none)", it, it) for it in shown), row("whole Talks", totals["talk_runs"], totals)]
    print_table((by.upper(), ">RUNS", ">FAILED", ">RETRIES", ">MEDIAN", ">P95", *headings), rows)


def _names(it: Json, by: str) -> tuple[object, ...]:
    """Returns a group's names. A sub-agent's Talk has no number in the outline, so its id is given."""
    if by == "session":
        return (it["link_id"],)
    return it["link_id"] or "(outside Talks)", it["talk"] if it["stream"] == "main" else it["talk_id"]


def _outcomes(it: Json) -> list[str]:
    return [f"{number:,}" for number in (it["tool_calls"], figures.failures(it), it["tool_rejections"])]


def _sums(it: Json) -> tuple[object, ...]:
    return it["talks"], figures.duration(it["active_ms"]), f"{it['llm_calls']:,}", *_outcomes(it), *_usage(it)


def _usage(it: Json) -> tuple[str, str, str]:
    return figures.token_sum(it), figures.percent(it["cache_hit_rate"]), figures.cost(it)


def _kind_row(it: Json, totals: Json) -> tuple[object, ...]:
    share = it["cost_usd"] / totals["cost_usd"] if totals["cost_usd"] else None
    tokens = None if it["tokens"] is None else figures.compact(it["tokens"]) + "+" * figures.is_lower_bound(totals)
    cost = figures.cost({**totals, "cost_usd": it["cost_usd"]})
    return it["key"].replace("_", " "), tokens, cost, figures.percent(share)


def _total_row(name: str, totals: Json) -> tuple[str, str]:
    if name == "cost_usd":
        return "cost (an estimate)", figures.cost(totals)
    if name == "active_ms":
        return "active time", figures.duration(totals[name])
    if name.endswith(("_rate", "_share")):
        return name.replace("_", " "), figures.percent(totals[name])
    is_tokens = name in (*figures.TOKEN_KINDS, "child_tokens")
    is_partial = figures.is_lower_bound(totals) if is_tokens else name in _GAPS and totals[_GAPS[name]]
    amount = "unavailable" if totals[name] is None else f"{totals[name]:,}" + "+" * bool(is_partial and totals[name])
    return _PLAIN_NAMES.get(name, name.replace("_", " ")), amount


def print_prices(found: Prices) -> None:
    terminal.print_table(
        (
            "MODEL",
            ">CALLS",
            ">UNPRICED",
            ">EST. COST",
            ">INPUT",
            ">OUTPUT",
            ">CACHE READ",
            ">CACHE WRITE",
            "PRICE FROM",
        ),
        (
            (
                *(
                    it["model"],
                    f"{it['calls']:,}",
                    f"{it['calls_without_price']:,}",
                    figures.bounded_dollars(it["cost_usd"], it["cost_is_lower_bound"]),
                ),
                *(f"{rates[kind]:g}" if (rates := it["per_million"]) else None for kind in _KINDS),
                it["source"] or "no price",
            )
            for it in found["models"]
        ),
    )
    terminal.note(f"US dollars for a million tokens. The list is {found['edition']}.")
    for warning in found["warnings"]:
        terminal.note(warning)
    if lines := found["lines_to_add"]:
        click.echo("\nTry --refresh, or put these in asz.yaml with the provider's prices, and run `asz rebuild`:\n")
        terminal.print_text("\n  ".join(["prices:", *lines]))


def describe_stats(found: Json, client: Client, window: GroupWindow) -> Json:
    groups, end = found.get("groups", []), window.skip + min(window.limit, MAX_ITEMS)
    return {
        "totals": {name: it for name, it in found.items() if it and name not in ("by", "groups")},
        "groups": [picked(it, "key", "tokens", "cost_usd") for it in groups]
        if found.get("by") == "token"
        else [_describe_group(client, it) for it in groups[window.skip : end]] or None,
        "next_skip": end if len(groups) > end else None,
    }


def _describe_group(client: Client, group: Json) -> Json:
    return {
        **(cite(client, group["link_id"]) if group.get("link_id") else {}),
        "talk": group.get("talk"),
        "stream": group.get("stream"),
        "sessions": group.get("sessions_involved"),
        **{name: group[name] for name in RunFigures.__annotations__ if "runs" in group},
        **{name: group[name] for name in ("uses", "sessions_listed") if name in group},
        **few_totals(group),
        **quoted(key=group["key"], title=group.get("title")),
    }
