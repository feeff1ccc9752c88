"""A session as Markdown. Transcript text stands in code fences, so that no viewer takes it for markup."""

import re
from collections.abc import Iterator

from asz_agent.terminal import printable
from asz_collector.core import figures
from asz_collector.core.errors import NotFound
from asz_collector.exports.whole import stream_talks, talk_runs
from asz_collector.queries.lookup import Session
from asz_collector.queries.structure import describe_session
from asz_collector.queries.view import Json
from asz_collector.store.search_text import without_colours

_MARKUP = re.compile(r"[\\`*\[\]<>&~|]|(?<![^\W_])_|:(?=//)")


def session_markdown(session: Session, only_stream: str | None = None, with_steps: bool = True) -> Iterator[str]:
    described = describe_session(session)
    streams = [it for it in described["streams"] if only_stream in (None, it["id"])]
    if not streams and only_stream != "main":
        raise NotFound("stream not found")
    yield f"# {_inline(described['title'] or described['id'])}\n\n"
    yield from (f"- {name}: {_inline(value)}\n" for name, value in _facts(described).items() if value)
    for stream in described["streams"]:
        if stream["id"] != "main":
            yield f"- Stream {_inline(stream['id'])}: {_inline(stream['label'] or stream['kind'])}\n"
    for stream in streams:
        if stream["id"] != "main":
            yield f"\n# Stream {_inline(stream['id'])}\n"
        for talk in stream_talks(session, stream["id"]):
            marks = [talk["kind"], *(name for name in ("inherited", "rewound") if talk[name]), talk["started_at"]]
            yield f"\n## Talk {talk['number'] + 1} ({', '.join(filter(None, marks))})\n"
            if with_steps:
                yield from (_step(step) for run in talk_runs(session, talk["id"]) for step in run["steps"])
            else:
                yield _fenced("Input", talk["input"]) + _fenced("Reply", talk["reply"])


def _facts(session: Json) -> dict[str, str | None]:
    counts = (
        ("talks", "talk"),
        ("llm_calls", "model call"),
        ("tool_calls", "tool call"),
        ("tool_errors", "tool error"),
    )
    return {
        "Session": session["id"],
        "Runtime": session["runtime"],
        "Project": session["project"],
        "Host": session["host"],
        "Started": session["started_at"],
        "Totals": ", ".join(figures.counted(session[name], noun) for name, noun in counts),
        "Tokens": f"{figures.tokens(session):,}",
        "Estimated cost": figures.cost(session),
    }


def _step(step: Json) -> str:
    content, result = step["content"] or {}, step["result"] or {}
    title = " ".join(filter(None, (step["kind"].replace("_", " ").capitalize(), step["name"])))
    title += " (failed)" * step["failed"]
    if step["kind"] == "model_call":
        return ""
    text = content.get("command") or content.get("text")
    return (_fenced(title, text) or f"\n**{_inline(title)}**\n") + _fenced("Result", result.get("text"))


def _inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _fenced(title: str, text: str | None) -> str:
    if not text:
        return ""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    lines = "\n".join(map(printable, without_colours(text).splitlines()))
    return f"\n**{_inline(title)}**\n\n{fence}\n{lines}\n{fence}\n"
