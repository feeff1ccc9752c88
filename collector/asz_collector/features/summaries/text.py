"""How answers on digests and briefs read in a terminal and to a model."""

from collections.abc import Mapping
from typing import Any

import click

from asz_collector.core import figures
from asz_collector.features.code.text import commit_line, print_session
from asz_collector.features.summaries.types import (
    Brief,
    Digest,
    Worked,
)
from asz_collector.queries.client import Client
from asz_collector.queries.types import Json
from asz_collector.rendering import terminal
from asz_collector.rendering.model_text import cite, few_totals, quoted
from asz_collector.rendering.terminal import print_text

BRIEF_CHARACTERS = 24_000
DIGEST_SESSIONS = 20


def print_digest(found: Digest) -> None:
    for project in found["projects"]:
        totals = project["totals"]
        failed = figures.counted(totals["tool_errors"] - totals["tool_rejections"], "failed call")
        counts = f"{figures.counted(totals['talks'], 'request')}, {failed}, estimated cost {figures.cost(totals)}"
        print_text(f"== {project['project'] or 'No project'}: {counts}")
        for session in project["sessions"]:
            _print_worked(session)
        click.echo()
    if not found["projects"]:
        terminal.note("No session was active in that period.")
    if found["has_more"]:
        shown = sum(len(it["sessions"]) for it in found["projects"])
        terminal.note(f"Showing the latest {shown} sessions. The totals cover all of them.")


def _print_worked(it: Worked) -> None:
    print_session(it)
    lines = [("asked", each["step"], each["text"]) for each in it["asked"]]
    lines += [("asked", "", f"and {it['asked_left_out']} more")] * bool(it["asked_left_out"])
    lines += [("changed", each["step"], each["path"]) for each in it["files"]]
    lines += [("commit", each["step"], commit_line(each)) for each in it["commits"]]
    lines += [("opened", each["step"], each["url"]) for each in it["pull_requests"]]
    lines += [("failed", each["step"], each["text"]) for each in it["failed"]]
    lines += [("open", each["step"], each["text"]) for each in it["left_open"]]
    for kind, step, text in lines:
        print_text(f"{kind:<8}{step:<16}{text}", "  ")


def print_brief(found: Brief) -> None:
    print_text(found["markdown"])


def describe_digest(found: Digest, client: Client) -> Json:
    projects = found["projects"][:DIGEST_SESSIONS]
    each = max(DIGEST_SESSIONS // (len(projects) or 1), 1)
    return {
        "totals": few_totals(found["totals"]),
        "projects": [
            {
                **few_totals(it["totals"]),
                **quoted(project=it["project"]),
                "sessions": [_worked(client, session) for session in it["sessions"][-each:]],
                "earlier_sessions_left_out": len(it["sessions"][:-each]) or None,
            }
            for it in projects
        ],
        "projects_left_out": len(found["projects"][DIGEST_SESSIONS:]) or None,
    }


def describe_brief(found: Brief, client: Client) -> Json:
    return {**cite(client, found["link_id"]), **quoted(BRIEF_CHARACTERS, markdown=found["markdown"])}


def _worked(client: Client, it: Mapping[str, Any]) -> Json:
    told = {
        name: "\n".join(f"[{each['step']}] {each['text']}" for each in it[name])
        for name in ("asked", "failed", "left_open")
    }
    changed = ", ".join(f"[{each['step']}] {each['path']}" for each in it["files"])
    made = ", ".join(
        f"[{each['step']}] {each.get('sha') or each['url']}" for each in it["commits"] + it["pull_requests"]
    )
    return {**cite(client, it["link_id"]), **quoted(400, title=it["title"], **told, files=changed, commits=made)}
