"""How answers on failures and findings read in a terminal and to a model."""

import click

from asz_collector.core.figures import counted
from asz_collector.features.failures.types import ErrorGroups, ErrorListing, Findings, Group
from asz_collector.queries.client import Client
from asz_collector.queries.parameters import Paging
from asz_collector.queries.types import Json
from asz_collector.rendering import terminal
from asz_collector.rendering.model_text import cite, picked, quoted
from asz_collector.rendering.terminal import local_time, print_table


def print_errors(page: ErrorGroups, listing: ErrorListing) -> None:
    terminal.print_page({**page, "errors": page["groups"] + page["refusals"]}, "errors", lambda _: _print(page))
    if listing.group and not page["groups"] and not page["refusals"]:
        terminal.note("No group has an id that begins with that, under these filters. `asz errors` lists the groups.")


def _print(page: ErrorGroups) -> None:
    for group in page["groups"]:
        _print_group(group)
    if page["refusals"]:
        terminal.print_heading("Refusals, which are no failures of the agent:")
        click.echo()
    for group in page["refusals"]:
        _print_group(group)


def _print_group(group: Group) -> None:
    terminal.print_heading(group["message"] + " (denied by a rule)" * group["denied"])
    period = " to ".join(dict.fromkeys(filter(None, map(local_time, (group["first_at"], group["last_at"])))))
    often = f"{counted(group['count'], 'time')} in {counted(group['sessions'], 'session')}"
    terminal.print_line("  " + "; ".join(filter(None, (often, ", ".join(group["tools"]), period))))
    for it in group["steps"]:
        told = (it["link_id"], it["step"], local_time(it["time"]), it["reason"])
        terminal.print_line("    " + "  ".join(filter(None, told)))
    if more := group["count"] - len(group["steps"]):
        terminal.print_line(f"    and {more:,} more: asz errors {group['id']}")
    click.echo()


def print_findings(found: Findings) -> None:
    rows = (
        (it["link_id"], local_time(it["time"]), it["rule"], it["message"], " ".join(it["steps"][:3]))
        for it in found["findings"]
    )
    terminal.print_page(found, "findings", lambda _: print_table(("SESSION", "TIME", "RULE", "FINDING", "STEPS"), rows))


def describe_errors(found: ErrorGroups, client: Client, paging: Paging) -> Json:
    def group(it: Group) -> Json:
        return {
            **picked(it, "count", "sessions", "denied", "first_at", "last_at"),
            "steps": [cite(client, one["link_id"], one["step"]) | quoted(reason=one["reason"]) for one in it["steps"]],
            **quoted(message=it["message"], tools=", ".join(it["tools"][:5])),
        }

    return {
        "groups": list(map(group, found["groups"])),
        "refusals": list(map(group, found["refusals"][: paging.limit])) or None,
        "next": found["next"],
    }
