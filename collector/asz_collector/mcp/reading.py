"""The tools that read one session."""

from typing import Annotated, Literal

from pydantic import Field

from asz_collector.core.errors import NotFound
from asz_collector.exports import plain
from asz_collector.mcp.tools import (
    MAX_ITEMS,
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

TALK_CHARACTERS = 24_000  # Shared among the steps of a page.
STEP_CHARACTERS = 8000

Stream = Annotated[str, Field(description="main, or a child agent's stream as `outline` lists it.")]


@tool
def outline(
    history: History, session: SessionId, stream: Stream = "main", limit: Limit = 30, cursor: Cursor = None
) -> Json:
    """A session in a line for each Talk (a prompt and the work on it): time, cost, errors, findings, how it ended."""
    about = history.get("sessions", session)
    found = history.get("sessions", session, "outline", stream=stream, limit=limit, cursor=cursor)
    children = [it for it in about["streams"] if it["parent"] == found["stream"] and not cursor]
    return {
        **_session(history, about),
        "talks": [
            {
                **{name: it[name] for name in ("talk", "started_at", "ending", "inherited", "rewound")},
                **few_totals({**it["totals"], "talks": 0}),
                "findings": sorted(set(it["findings"])) or None,
                **quoted(prompt=it["prompt"], reply=it["reply"]),
            }
            for it in found["talks"]
        ],
        "child_streams": [{"stream": it["id"], **quoted(80, label=it["label"])} for it in children[:MAX_ITEMS]] or None,
        "next": found["next"],
    }


@tool
def list_sessions(
    history: History,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    runtime: str | None = None,
    title: Annotated[str | None, Field(description="Part of the title.")] = None,
    sort: Literal["activity", "cost", "errors", "tokens", "talks"] = "activity",
    limit: Limit = 20,
    cursor: Cursor = None,
) -> Json:
    """Past sessions, the most recently active first."""
    filters = {"project": project, "since": since, "until": until, "runtime": runtime}
    found = history.get("sessions", **filters, title=title, sort=sort, limit=limit, cursor=cursor)
    listed = [_session(history, it) for it in found["sessions"]]
    return {"sessions": listed, "next": found["next"], "filters": None if listed else history.why_none(filters)}


@tool
def read_talk(
    history: History,
    session: SessionId,
    talk: Annotated[int | str, Field(description="Its number in the outline, or its id.")],
    stream: Stream = "main",
    limit: Limit = 40,
    cursor: Cursor = None,
) -> Json:
    """The steps of one Talk, with the start of each text. `read_step` gives a step whole."""
    if (talk := str(talk)).isdecimal() and len(talk) <= 6:
        lines = history.get("sessions", session, "outline", stream=stream, first=talk, limit=1)["talks"]
        if not lines:
            raise NotFound("talk not found")
        talk = lines[0]["id"]
    session = history.get("sessions", session)["link_id"]
    found = history.get("sessions", session, "talks", talk, limit=limit, cursor=cursor)
    steps = [step for run in found["runs"] for step in run["steps"] if step["kind"] != "model_call"]
    length = min(TALK_CHARACTERS // (2 * len(steps) or 1), 2000)
    return {
        **history.cite(session, steps[0]["id"] if steps else None),
        "talk": found["number"] + 1,
        "started_at": found["started_at"],
        "steps": [{"step": it["id"], "is": plain.label(it), **quoted(length, **plain.texts(it))} for it in steps],
        "next": found["next"],
    }


@tool
def read_step(
    history: History,
    session: SessionId,
    step: Annotated[str, Field(min_length=1, description="A step's id, or its start.")],
    start: Annotated[int, Field(ge=0, description="The `next_start` of the answer before, for a long text.")] = 0,
) -> Json:
    """One step whole: a prompt, a reply, or a tool call with its output."""
    session = history.get("sessions", session)["link_id"]
    found = history.get("sessions", session, "steps", step, whole=True)
    texts, end = plain.texts(found), start + STEP_CHARACTERS
    return {
        **history.cite(session, found["id"]),
        "is": plain.label(found),
        "time": found["time"],
        "stream": found["stream"],
        "talk": found["talk"] + 1,
        **quoted(STEP_CHARACTERS, **{name: text[start:] for name, text in texts.items()}),
        "next_start": end if any(len(text) > end for text in texts.values()) else None,
    }


def _session(history: History, it: Json) -> Json:
    return {
        **history.cite(it["link_id"]),
        **{name: it[name] for name in ("runtime", "owner", "updated_at")},
        **few_totals(it),
        **quoted(title=it["title"], project=it["project"]),
    }
