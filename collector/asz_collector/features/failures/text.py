"""Presents failures and findings in a terminal and to a model."""

from collections import defaultdict

import click

from asz_collector.core.figures import counted, one_line
from asz_collector.features.failures.types import CheckReport, ErrorGroups, ErrorListing, Group, Occurrence
from asz_collector.queries.client import Client
from asz_collector.queries.parameters import Paging
from asz_collector.queries.types import Json
from asz_collector.rendering import terminal
from asz_collector.rendering.model_text import cite, picked, quoted
from asz_collector.rendering.terminal import local_time, print_table

KIND_NAMES = {
    "tool": "failed tool call",
    "test": "failed test run",
    "model": "failed model request",
    "node": "failed node",
}
_LINE_COLUMNS = 160


def print_errors(page: ErrorGroups, listing: ErrorListing) -> None:
    terminal.print_page({**page, "errors": page["groups"] + page["refusals"]}, "errors", lambda _: _print(page))
    if listing.group and not page["groups"] and not page["refusals"]:
        terminal.note("No group has an id that begins with that, under these filters. `asz errors` lists the groups.")


def _print(page: ErrorGroups) -> None:
    if counts := [counted(count, KIND_NAMES[kind]) for kind, count in page["counts"].items() if count]:
        terminal.print_line(f"{', '.join(counts).capitalize()}.")
        click.echo()
    for group in page["groups"]:
        _print_group(group)
    if page["unlisted"]["groups"] and not page["next"]:
        terminal.note(
            f"Add --all for {counted(page['unlisted']['groups'], 'more cause')} that one or two sessions had."
        )
    if page["refusals"]:
        terminal.print_heading("Refusals, which do not count as failures of the agent:")
        click.echo()
    for group in page["refusals"]:
        _print_group(group)


def _print_group(group: Group) -> None:
    terminal.print_heading(group["message"] + (" (denied by a rule)" if group["denied"] else ""))
    period = " to ".join(dict.fromkeys(filter(None, map(local_time, (group["first_at"], group["last_at"])))))
    often = f"{counted(group['count'], 'time')} in {counted(group['sessions'], 'session')}"
    terminal.print_line("  " + "; ".join(filter(None, (often, where(group), period))))
    for it in group["steps"]:
        terminal.print_line("    " + "  ".join(filter(None, (it["link_id"], it["step"], local_time(it["time"])))))
        for line in (it["asked"], detail(group, it), it["reason"]):
            if line:
                terminal.print_line(f"      {one_line(line, _LINE_COLUMNS)}")
    if more := group["count"] - len(group["steps"]):
        terminal.print_line(f"    and {more:,} more: asz errors {group['id']}")
    click.echo()


def detail(group: Group, occurrence: Occurrence) -> str | None:
    """Returns the occurrence's own error, unless the group's message already says it."""
    return None if group["message"].endswith(occurrence["error"] or "") else occurrence["error"]


def where(group: Group) -> str:
    """Says where failures happened, such as "tests run by Bash" or "requests to gpt-4o in node generate"."""
    names = ", ".join(group["tools"] or group["models"])
    places = {
        "tool": names,
        "test": f"tests run by {names or 'a person'}",
        "model": f"requests to {names or 'a model'}",
    }
    nodes = f"in node {', '.join(group['nodes'])}" if group["nodes"] and group["kind"] != "node" else ""
    return " ".join(filter(None, (places.get(group["kind"]), nodes)))


def print_report(report: CheckReport) -> None:
    checked = counted(report["checked_sessions"], "session")
    if not report["findings"]:
        terminal.note(f"No findings in {checked}.")
        return
    terminal.print_line(f"{counted(len(report['findings']), 'finding')} in {checked} checked:")
    print_table(
        ("RULE", ">FINDINGS", ">SESSIONS"), ((it["rule"], it["findings"], it["sessions"]) for it in report["rules"])
    )
    for rule in report["rules"]:
        click.echo()
        terminal.print_heading(rule["rule"])
        by_message = defaultdict(list)
        for it in report["findings"]:
            if it["rule"] == rule["rule"]:
                by_message[it["message"]].append(it)
        for message, found in by_message.items():
            terminal.print_line(f"  {message}")
            for it in found:
                place = (it["link_id"], local_time(it["time"]), " ".join(it["steps"][:3]))
                terminal.print_line("    " + "  ".join(filter(None, place)))


def describe_errors(found: ErrorGroups, client: Client, paging: Paging) -> Json:
    def described(group: Group) -> Json:
        return {
            **picked(group, "kind", "count", "sessions", "denied", "first_at", "last_at"),
            "steps": [
                cite(client, one["link_id"], one["step"])
                | quoted(reason=one["reason"], asked=one["asked"], error=one["error"])
                for one in group["steps"]
            ],
            **quoted(message=group["message"], where=where(group)),
        }

    return {
        "groups": list(map(described, found["groups"])),
        "refusals": list(map(described, found["refusals"][: paging.limit])) or None,
        "rare_causes_left_out": found["unlisted"]["groups"] or None,
        "next": found["next"],
    }
