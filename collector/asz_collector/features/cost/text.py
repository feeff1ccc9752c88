"""Presents answers about cost in a terminal and to a model."""

from collections.abc import Mapping
from typing import Any

import click

from asz_collector.core import figures
from asz_collector.features.cost.types import Bill, CitedStep, CostlyItem, CostReport
from asz_collector.queries.client import Client
from asz_collector.queries.types import Json
from asz_collector.rendering import terminal
from asz_collector.rendering.model_text import cite, picked, quoted
from asz_collector.rendering.terminal import local_time, print_table

LISTED = 10


def print_report(report: CostReport) -> None:
    terminal.print_text(" ".join(filter(None, (report["summary"], report["change"]))))
    if not report["parts"]:
        return
    _print_parts(report)
    if prompts := report["prompts"]:
        click.echo()
        rows = ((figures.dollars(it["cost_usd"]), _place(it), it["text"]) for it in prompts)
        print_table((">COST", "SESSION AND STEP", "COSTLIEST PROMPTS"), rows)
    _print_items("COSTLIEST FILES", ">READS", report["files"])
    _print_items("COSTLIEST COMMANDS", ">RUNS", report["commands"])
    click.echo()
    if not report["advice"]:
        click.echo("Nothing stands out that would be worth changing.")
        return
    terminal.print_heading("What to change. The savings are estimates, and they overlap, so do not add them up.")
    for number, advice in enumerate(report["advice"], 1):
        terminal.print_text(f"\n{number}. {advice['finding']}")
        saving = f"Estimated saving: {figures.dollars(advice['saving_usd'])}, if {advice['assumption']}."
        example = "".join(f"Example: asz show {it['link_id']} --step {it['step']}" for it in advice["steps"][:1])
        terminal.print_text(f"{advice['action']}\n{saving}\n{example}", "   ")


def _print_parts(report: CostReport) -> None:
    parts, bill, has_previous = report["parts"], report["cost_usd"] or 0, report["change"] is not None
    rows = [(it["label"], it["cost_usd"], it["in_sub_agents_usd"], it["previous_cost_usd"] or 0) for it in parts]
    if len(rows) > LISTED + 1:
        _, costs, in_sub_agents, earlier = zip(*rows[LISTED:], strict=True)
        rows[LISTED:] = [(f"{len(costs)} smaller parts", sum(costs), sum(in_sub_agents), sum(earlier))]
    click.echo()
    dollars, lines = figures.dollars, []
    for label, cost, delegated, before in rows:
        previous = [dollars(before)] if has_previous else []
        lines.append((dollars(cost), figures.percent(cost / bill), dollars(delegated), *previous, label))
    previous_heading = [">BEFORE"] if has_previous else []
    print_table((">COST", ">SHARE", ">IN SUB-AGENTS", *previous_heading, "PART (THE SPLIT IS AN ESTIMATE)"), lines)


def _print_items(heading: str, count_heading: str, items: list[CostlyItem]) -> None:
    if items:
        click.echo()
        rows = (
            (figures.dollars(it["cost_usd"]), it["count"], figures.compact(it["tokens"]), it["name"]) for it in items
        )
        print_table((">COST", count_heading, ">TOKENS", heading), rows)


def _place(step: CitedStep) -> str:
    return f"{step['link_id']} {step['step']}"


def describe_report(report: CostReport, client: Client) -> Json:
    def cited(steps: list[CitedStep]) -> Json:
        return cite(client, steps[0]["link_id"], steps[0]["step"]) if steps else {}

    def items(found: list[CostlyItem]) -> list[Json]:
        return [{**cited(it["steps"]), "count": it["count"], **_size(it), **quoted(name=it["name"])} for it in found]

    return {
        **quoted(summary=report["summary"], change=report["change"]),
        **picked(report, "sessions", "cost_usd", "is_lower_bound", "qualification"),
        "parts": [{**_size(it), **quoted(part=it["label"])} for it in report["parts"][:LISTED]],
        "prompts": [{**cited([it]), "cost_usd": it["cost_usd"], **quoted(text=it["text"])} for it in report["prompts"]],
        "files": items(report["files"]),
        "commands": items(report["commands"]),
        "advice": [
            {
                **cited(it["steps"]),
                **picked(it, "action", "saving_usd", "assumption"),
                **quoted(500, finding=it["finding"]),
            }
            for it in report["advice"]
        ],
    }


def print_bill(bill: Bill) -> None:
    if not bill["tokens"]:
        terminal.note("No call of this session recorded its input tokens.")
        return
    dollars, whole = figures.dollars, bill["tokens"]
    cost = figures.cost({**bill, "calls_with_incomplete_usage": 0})
    click.echo(f"{whole:,} input tokens are recorded, at an estimated {cost}. Their split is an estimate.\n")
    print_table(
        (">TOKENS", ">SHARE", ">COST", "PART"),
        (
            (f"{it['tokens']:,}", figures.percent(it["tokens"] / whole), dollars(it["cost_usd"]), it["label"])
            for it in bill["parts"]
        ),
    )
    if steps := bill["costliest_steps"]:
        click.echo()
        print_table(
            ("COSTLIEST STEP", ">SIZE", ">CALLS", ">COST", "PART", "WHAT"),
            (
                (it["step"], f"{it['size']:,}", it["calls"], dollars(it["cost_usd"]), it["key"], it["text"])
                for it in steps
            ),
        )
    if misses := bill["cache_misses"]:
        click.echo()
        print_table(
            ("CACHE MISS", "TIME", ">TOKENS", ">EXTRA COST", "LIKELY CAUSE"),
            (
                (it["step"], local_time(it["time"]), f"{it['tokens']:,}", dollars(it["cost_usd"]), it["likely_cause"])
                for it in misses
            ),
        )


def describe_bill(found: Bill, client: Client) -> Json:
    misses = sorted(found["cache_misses"], key=lambda it: -it["tokens"])
    return {
        **cite(client, found["link_id"]),
        **picked(found, "tokens", "cost_usd", "calls_without_price", "qualification"),
        "parts": [{**_size(it), **quoted(part=it["label"])} for it in found["parts"][: 3 * LISTED]],
        "costliest_steps": [
            {"step": it["step"], **_size(it), **quoted(text=it["text"])} for it in found["costliest_steps"]
        ],
        "cache_misses": len(misses),
        "largest_misses": [
            {"step": it["step"], **_size(it), "likely_cause": it["likely_cause"]} for it in misses[:LISTED]
        ],
    }


def _size(it: Mapping[str, Any]) -> Json:
    return {"tokens": it["tokens"], "estimated_cost": figures.dollars(it["cost_usd"])}
