"""Helps a feature to describe a result to a model, in the answer of an MCP tool."""

from collections.abc import Mapping
from typing import Any

from asz_collector.core import figures
from asz_collector.queries.client import Client
from asz_collector.queries.types import Json

MAX_ITEMS = 50  # In one page of a tool's answer.


def cite(client: Client, session: str, step: str | None = None) -> Json:
    return {
        "session": session,
        "step": step,
        "link": client.link("sessions", session, *(("steps", step) if step else ())),
    }


def picked(result: Mapping[str, Any], *names: str) -> Json:
    """Copies these keys of a result. Use it only for values that hold no transcript text."""
    return {name: result[name] for name in names}


def quoted(length: int = 300, **texts: str | None) -> Json:
    """Marks and shortens transcript text.

    All of it, titles too, must go through this: `{..., **quoted(title=title)}`.
    """
    cut = {name: text[:length] + "…" * (len(text) > length) for name, text in texts.items() if text}
    return {"quoted": cut}


def few_totals(totals: Mapping[str, Any]) -> Json:
    counts = {
        "talks": totals["talks"],
        "tool_calls": totals["tool_calls"],
        "errors": totals["failures"],
        "refusals": totals["tool_rejections"],
        "tokens": figures.tokens(totals),
    }
    return {**{name: it for name, it in counts.items() if it}, "estimated_cost": figures.cost(totals)}
