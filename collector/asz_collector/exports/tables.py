"""Exports totals as CSV."""

import csv
import io
from typing import Any

from asz_agent.terminal import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def stats_csv(totals: dict[str, Any]) -> str:
    """Returns one row for each group or, with no grouping, the one row of totals."""
    names = [name for name in totals if name not in ("by", "groups", "failed_sessions", "talk_runs")]
    grouped = "groups" in totals
    if grouped:
        names = ["tokens", "cost_usd"] if totals["by"] == "token" else [*names, "sessions_involved"]
    if "talk_runs" in totals:
        names += [name for name in totals["talk_runs"] if name not in names]
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow([_as_text(totals["by"]), *names] if grouped else names)
    for row in totals["groups"] if grouped else [totals]:
        writer.writerow(([_as_text(row["key"] or "")] if grouped else []) + [row.get(name) for name in names])
    return file.getvalue()


def _as_text(cell: str) -> str:
    """Escapes a cell that begins like a formula, which a spreadsheet would run."""
    return "'" * cell.lstrip().startswith(_FORMULA_STARTS) + printable(cell)
