"""How answers on cost read in a terminal and to a model."""

from collections.abc import Mapping
from typing import Any

import click

from asz_collector.core import figures
from asz_collector.features.cost.types import Bill
from asz_collector.queries.client import Client
from asz_collector.queries.types import Json
from asz_collector.rendering import terminal
from asz_collector.rendering.model_text import cite, picked, quoted
from asz_collector.rendering.terminal import local_time, print_table

LISTED = 10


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
