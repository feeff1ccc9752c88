"""The tools that tell what sessions did: to files, to repositories and to their context."""

from itertools import groupby
from typing import Annotated

from pydantic import Field

from asz_collector.core import figures
from asz_collector.core.errors import BadRequest
from asz_collector.features.code.working_copy import blamed_lines
from asz_collector.mcp.tools import (
    Cursor,
    History,
    Limit,
    Project,
    SessionId,
    Since,
    Until,
    few_totals,
    quoted,
    tool,
)
from asz_collector.queries.view import Json

DIFF_CHARACTERS = 24_000  # Shared among the files.
LISTED = 10
MAX_FILES = 40
MAX_LINES = 20
DIGEST_SESSIONS = 20

Ending = Annotated[str, Field(min_length=1, description="The end of a file's path, such as src/cart.py.")]


@tool
def files(history: History, path: Ending, project: Project = None, limit: Limit = 10, cursor: Cursor = None) -> Json:
    """The sessions whose edits changed a file, the latest first, with the prompts behind their last edits."""
    found = history.get("files", path=path, prompts=True, project=project, limit=limit, cursor=cursor)
    return {"sessions": [_editor(history, it) for it in found["sessions"]], "next": found["next"]}


@tool
def diff(history: History, session: SessionId, path: Ending | None = None) -> Json:
    """What a session did to each file, as a unified diff. A partial file shows its edits in order."""
    found = history.get("sessions", session, "diff", path=path)
    shown = found["files"][:MAX_FILES]
    return {
        **history.cite(found["link_id"]),
        "files": [
            {
                "qualification": it["qualification"],
                "reasons": it["reasons"] or None,
                "steps": it["steps"][-LISTED:],
                **quoted(DIFF_CHARACTERS // len(shown) + 200, path=it["path"], diff=it["diff"]),
            }
            for it in shown
        ],
        "files_left_out": len(found["files"][MAX_FILES:]) or None,
    }


@tool
def commit(history: History, sha: Annotated[str, Field(description="A commit's hash, or its start.")]) -> Json:
    """The session, the step and the prompt that made a commit. Steps that only showed its hash are apart."""
    found = history.get("commits", sha=sha)
    return {
        "commits": [
            {"sha": it["sha"], "qualification": it["qualification"], **_cited(history, it, it, subject=it["subject"])}
            for it in found["commits"][:LISTED]
        ],
        "mentions": [
            {**history.cite(it["link_id"], it["step"]), **quoted(text=it["snippet"])} for it in found["mentions"]
        ],
    }


@tool
def blame(
    history: History,
    place: Annotated[str, Field(description="FILE:LINE or FILE:FIRST-LAST, of a file in a git working copy.")],
) -> Json:
    """The step and the prompt that wrote some lines of a file, or that no agent did."""
    if len(lines := blamed_lines(place)) > MAX_LINES:
        raise BadRequest(f"place: give at most {MAX_LINES} lines, as FILE:FIRST-LAST")
    # A long line would not fit into an address.
    asked = ({name: it[:1000] if isinstance(it, str) else it for name, it in line.items()} for line in lines)
    blamed = [history.get("blame", **line)["lines"][0] for line in asked]
    return {
        "lines": [
            {
                **{name: it[name] for name in ("line", "sha", "qualification", "basis")},
                **(_cited(history, author, author) if (author := it["written_by"]) else {}),
            }
            for it in blamed
        ]
    }


@tool
def context(history: History, session: SessionId) -> Json:
    """Where a session's input tokens and their cost went. The sums are recorded; the split is an estimate."""
    found = history.get("sessions", session, "context")
    misses = sorted(found["cache_misses"], key=lambda it: -it["tokens"])
    return {
        **history.cite(found["link_id"]),
        **{name: found[name] for name in ("tokens", "cost_usd", "calls_without_price", "qualification")},
        "parts": [{**_size(it), **quoted(part=it["label"])} for it in found["parts"][: 3 * LISTED]],
        "costliest_steps": [
            {"step": it["step"], **_size(it), **quoted(text=it["text"])} for it in found["costliest_steps"]
        ],
        "cache_misses": len(misses),
        "largest_misses": [
            {"step": it["step"], **_size(it), "likely_cause": it["likely_cause"]} for it in misses[:LISTED]
        ],
    }


@tool
def digest(history: History, since: Since = "1d", until: Until = None, project: Project = None) -> Json:
    """The work of a period, by project: what was asked, the files and commits, the cost, and what failed or is open."""
    found = history.get("digest", since=since, until=until, project=project)
    projects = found["projects"][:DIGEST_SESSIONS]
    each = max(DIGEST_SESSIONS // (len(projects) or 1), 1)
    return {
        "totals": few_totals(found["totals"]),
        "projects": [
            {
                **few_totals(it["totals"]),
                **quoted(project=it["project"]),
                "sessions": [_worked(history, session) for session in it["sessions"][-each:]],
                "earlier_sessions_left_out": len(it["sessions"][:-each]) or None,
            }
            for it in projects
        ],
        "projects_left_out": len(found["projects"][DIGEST_SESSIONS:]) or None,
    }


@tool
def brief(history: History, session: SessionId) -> Json:
    """One page for taking a session over: its requests, task list, files, last commands and last reply."""
    found = history.get("sessions", session, "brief")
    return {**history.cite(found["link_id"]), **quoted(DIFF_CHARACTERS, markdown=found["markdown"])}


def _editor(history: History, session: Json) -> Json:
    last = [list(edits)[-1] for _, edits in groupby(session["edits"], lambda it: it["prompt"])]
    return {
        "edits": len(session["edits"]),
        "qualification": session["qualification"],
        "last_edits": [_cited(history, session, it) for it in last[-2:]],
        **quoted(120, title=session["title"], path=session["edits"][-1]["path"]),
    }


def _cited(history: History, session: Json, step: Json, **texts: str | None) -> Json:
    prompt = step["prompt"] or {}
    return {
        **history.cite(session["link_id"], step["step"]),
        "time": step["time"],
        "prompt_is": prompt.get("qualification"),
        **quoted(200, prompt=prompt.get("text"), **texts),
    }


def _size(it: Json) -> Json:
    return {"tokens": it["tokens"], "estimated_cost": figures.dollars(it["cost_usd"])}


def _worked(history: History, it: Json) -> Json:
    told = {
        name: "\n".join(f"[{each['step']}] {each['text']}" for each in it[name])
        for name in ("asked", "failed", "left_open")
    }
    changed = ", ".join(f"[{each['step']}] {each['path']}" for each in it["files"])
    made = ", ".join(
        f"[{each['step']}] {each.get('sha') or each['url']}" for each in it["commits"] + it["pull_requests"]
    )
    return {**history.cite(it["link_id"]), **quoted(400, title=it["title"], **told, files=changed, commits=made)}
