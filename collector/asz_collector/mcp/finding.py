"""The tools that look across sessions."""

from typing import Annotated, Literal

from pydantic import Field

from asz_collector.mcp.tools import MAX_ITEMS, Cursor, History, Limit, Project, Since, Until, few_totals, quoted, tool
from asz_collector.queries.stats import By
from asz_collector.queries.view import Json

Tool = Annotated[str | None, Field(description="A tool's name, such as Bash.")]


@tool
def search(
    history: History,
    query: Annotated[str, Field(description='Words or their starts, all in one step. "Quotes" make a phrase.')] = "",
    project: Project = None,
    session: str | None = None,
    since: Since = None,
    until: Until = None,
    tool: Tool = None,
    kind: Annotated[str | None, Field(description="input (what a person typed), text, thinking or tool.")] = None,
    failed: Annotated[bool, Field(description="Only steps that failed. The query can then be empty.")] = False,
    any_word: Annotated[bool, Field(description="One of the words is enough.")] = False,
    without: Annotated[str | None, Field(description="Words that a step must not hold.")] = None,
    sort: Literal["newest", "relevance"] = "newest",
    mode: Annotated[Literal["words", "meaning"], Field(description="meaning finds Talks in other words.")] = "words",
    limit: Limit = 10,
    cursor: Cursor = None,
) -> Json:
    """Finds text in past prompts, replies, thinking, tool calls and their output. Has this been seen before?"""
    filters = {"project": project, "session": session, "since": since, "until": until, "tool": tool}
    asked = {"q": query, "kind": kind, "failed": failed, "any": any_word, "without": without, "sort": sort}
    found = history.get("search", **filters, **asked, mode=mode, limit=limit, cursor=cursor)
    hits = [
        {
            **history.cite(it["link_id"], it["step"]),
            **{name: it[name] for name in ("talk", "time", "kind", "failed")},
            **quoted(name=it["name"], snippet=it["snippet"], title=it["title"], project=it["project"]),
        }
        for it in found["hits"]
    ]
    indexed = found.get("indexed")
    return {
        "hits": hits,
        "next": found["next"],
        "suggestions": [it["q"] for it in found.get("suggestions", ())] or None,
        "indexed": indexed,
        "advice": "Not every Talk is indexed yet: ask again." if indexed and indexed["talks"] < indexed["of"] else None,
        "filters": None if hits else history.why_none(filters),
    }


@tool
def errors(
    history: History,
    project: Project = None,
    since: Since = None,
    until: Until = None,
    tool: Tool = None,
    limit: Limit = 10,
    cursor: Cursor = None,
) -> Json:
    """Failed tool calls grouped by their message, the most frequent first, and what the person refused."""
    filters = {"project": project, "since": since, "until": until, "tool": tool}
    found = history.get("errors", **filters, steps=3, limit=limit, cursor=cursor)

    def group(it: Json) -> Json:
        return {
            **{name: it[name] for name in ("count", "sessions", "denied", "first_at", "last_at")},
            "steps": [history.cite(one["link_id"], one["step"]) | quoted(reason=one["reason"]) for one in it["steps"]],
            **quoted(message=it["message"], tools=", ".join(it["tools"][:5])),
        }

    return {
        "groups": list(map(group, found["groups"])),
        "refusals": list(map(group, found["refusals"][:limit])) or None,
        "next": found["next"],
        "filters": None if found["groups"] else history.why_none(filters),
    }


@tool
def stats(
    history: History,
    by: By | None = None,
    project: Project = None,
    session: str | None = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 20,
    skip: Annotated[int, Field(ge=0, description="The `next_skip` of the answer before.")] = 0,
) -> Json:
    """Talks, calls, tokens, errors and estimated cost: in all, and with `by` in groups, the costliest first."""
    filters = {"project": project, "session": session, "since": since, "until": until}
    found = history.get("stats", **filters, by=by)
    groups, end = found.pop("groups", []), skip + min(limit, MAX_ITEMS)
    return {
        "totals": {name: it for name, it in found.items() if it and name != "by"},
        "groups": groups
        if by == "token"
        else [
            {
                **(history.cite(it["link_id"]) if it.get("link_id") else {}),
                "talk": it.get("talk"),
                "stream": it.get("stream"),
                "sessions": it["sessions_involved"],
                **few_totals(it),
                **quoted(key=it["key"], title=it.get("title")),
            }
            for it in groups[skip:end]
        ]
        or None,
        "next_skip": end if len(groups) > end else None,
        "filters": history.why_none(filters),
    }
