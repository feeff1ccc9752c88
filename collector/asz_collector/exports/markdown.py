"""Exports a session as a Markdown document, for example for a pull request."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, tzinfo

from asz_assembler.records import MAIN
from asz_collector.core import figures
from asz_collector.exports.formats import Detail
from asz_collector.exports.full_session import stream_talks, talk_runs
from asz_collector.exports.markdown_text import as_typed, as_written, code_span, fenced, inline
from asz_collector.queries import talks
from asz_collector.queries.lookup import Session
from asz_collector.queries.totals.measures import MEASURES
from asz_collector.queries.types import Json
from asz_collector.rendering import markup
from asz_collector.rendering.plain import in_words
from asz_collector.rendering.replay import Replay

FAILURE_LINES = 20
_ORIGINS = {"continues": "Continues", "forked_from": "Forked from", "cleared_from": "Began with /clear after"}
_EVENTS = {"boundary": "The context was compacted", "interrupt": "Interrupted", "api_error": "API error"}
_BACKGROUND = {"injected": "injected context", "thinking": "thinking", "summary": "compaction summaries"}


def session_markdown(
    session: Session,
    detail: Detail = "full",
    zone: tzinfo | None = None,
    talk_id: str | None = None,
) -> Iterator[str]:
    """Yields the Markdown of the whole session, or of one of its Talks."""
    document = _Document(Replay(session, offline=True), detail, zone)
    if talk_id is None:
        return document.write()
    return document.write_talk(talks.describe_talks(session, [session.talk(talk_id)])[0])


class _Document:
    def __init__(self, replay: Replay, detail: Detail, zone: tzinfo | None) -> None:
        self._replay, self._detail, self._zone = replay, detail, zone
        self._left_out: Counter[str] = Counter()
        children = (it for it in replay.streams if it != MAIN)
        self._numbers = {stream: number for number, stream in enumerate(children, 1)}

    def write_talk(self, talk: Json) -> Iterator[str]:
        self._numbers = {}  # Its sub-agents are not in this document, so nothing links to them.
        yield "\n".join(self._talk(talk))

    def write(self) -> Iterator[str]:
        replay, about = self._replay, self._replay.about
        yield f"# {inline(about['title'] or about['id'])}\n\n"
        yield from (f"- {name}: {inline(value)}\n" for name, value in self._facts().items() if value)
        yield from map(_annotation, replay.annotations[None])
        for stream in replay.streams.values():
            if stream["kind"] == "auxiliary" and self._detail != "full":
                self._left_out["background calls"] += 1
                continue
            if stream["id"] != MAIN:
                yield f"\n## Sub-agent {self._numbers[stream['id']]}\n\n**{inline(stream['name'])}**"
                yield f" (id {code_span(stream['id'])})\n"
            for talk in stream_talks(replay.session, stream["id"]):
                yield from (f"\n{block}" for block in self._talk(talk))
        if left_out := {name: count for name, count in self._left_out.items() if count > 0}:
            listed = ", ".join(f"{name} ({count:,})" for name, count in sorted(left_out.items()))
            fuller = "" if self._detail == "full" else " `--detail full` has all the text."
            yield f"\n---\n\nLeft out: {listed}.{fuller} The HTML export has everything.\n"

    def _facts(self) -> dict[str, str | None]:
        about, link = self._replay.about, self._replay.came_from
        counts = {"talks": "Talk", "llm_calls": "model call", "tool_calls": "tool call", "tool_errors": "tool error"}
        facts = {"Session": about["id"], "Runtime": about["runtime"], "Project": about["project"]}
        started = about["started_at"] and datetime.fromisoformat(about["started_at"]).astimezone(self._zone)
        if link:
            title = (link["session"] or {}).get("title")
            parent = (link["parent"] or "a session that is not known") + (f" ({title})" if title else "")
            facts[_ORIGINS[link["relation"]]] = f"{parent} (a guess)" if link["guess"] else parent
        return facts | {
            "Branch": about["branch"],
            "Machine": about["host"],
            "Started": started.isoformat(timespec="seconds") if started else None,
            "Totals": ", ".join(figures.counted(about[name], noun) for name, noun in counts.items()),
            "Tokens": MEASURES["tokens"].text(about),
            "Estimated cost": MEASURES["cost"].text(about),
        }

    def _talk(self, talk: Json) -> Iterator[str]:
        if talk["stream"] == MAIN:
            marks = [name for name in ("inherited", "rewound") if talk[name]]
            if talk["ending"] not in (None, "finished"):
                marks.append(talk["ending"])
            yield f"## Talk {talk['number'] + 1}" + (f" ({', '.join(marks)})" if marks else "") + "\n"
        steps = [step for run in talk_runs(self._replay.session, talk["id"]) for step in run["steps"]]
        if self._detail != "talks":
            blocks = [block for step in steps for block in (*self._step(step), *self._annotations(step))]
            # A graph's result is a reply that no step has.
            if talk["reply"] and all((step["content"] or {}).get("text") != talk["reply"] for step in steps):
                blocks += ["**Reply**\n", as_written(talk["reply"])]
            yield from blocks
            return
        if talk["input"]:
            yield from ("**Prompt**\n", as_typed(talk["input"]))
        yield from (f"{link}\n" for step in steps for link in self._children(step))
        if talk["reply"]:
            yield from ("**Reply**\n", as_written(talk["reply"]))
        self._left_out["steps"] += len(steps) - bool(talk["input"]) - bool(talk["reply"])

    def _step(self, step: Json) -> Iterator[str]:
        kind, text = step["kind"], (step["content"] or {}).get("text")
        self._left_out["images"] += sum(len((step[it] or {}).get("images", ())) for it in ("content", "result"))
        if kind in ("tool", "agent_call"):
            yield from self._request(step)
            if step["ran"]:
                yield from _arguments("It ran with other arguments:", step["ran"])
            yield from self._result(step)
        elif kind == "node" or (kind == "synthetic" and step["outcome"]):
            yield _node_title(step) if kind == "node" else f"**{inline(step['name'] or kind)}**\n"
            if text:
                yield fenced(text)
        elif kind in ("input", "command") and text:
            yield from (f"**{'Prompt' if kind == 'input' else 'Command'}**\n", as_typed(text))
        elif kind in ("text", "agent_output") and text:
            yield from ("**Reply**\n", as_written(text))
        elif kind in _EVENTS:
            yield f"*{_EVENTS[kind]}*" + (f": {inline(markup.first_line(text))}\n" if step["failed"] else "\n")
        elif text and self._detail == "full":
            yield from (f"**{inline(': '.join(filter(None, (_words(kind), step['name']))))}**\n", fenced(text))
        elif text:
            self._left_out[_BACKGROUND.get(kind, "notices")] += 1

    def _annotations(self, step: Json) -> Iterator[str]:
        if found := self._replay.annotations[step["id"]]:
            yield "".join(map(_annotation, found))

    def _request(self, step: Json) -> Iterator[str]:
        content, refusal = step["content"] or {}, step["refusal"]
        outcome = "failed" if step["failed"] else None
        if refusal:
            verb = "refused" if refusal["by"] == "person" else "denied"
            outcome = f"{verb}, inferred" if refusal["inferred"] else verb
        title = f"**{inline(step['name'] or 'Tool')}**" + (f" ({outcome})" if outcome else "")
        title += f": {inline(content['description'])}" if content.get("description") else ""
        if command := content.get("command"):
            yield from (f"{title}\n", fenced(command, content.get("language") or "sh"))
        elif edits := content.get("edits"):
            for edit in edits:
                yield f"{title} {code_span(edit['path'])}\n"
                yield fenced("\n".join(line for _, line in markup.diff_lines(edit)), "diff")
        elif todos := content.get("todos"):
            yield f"{title}\n"
            yield "".join(f"- [{'x' if it['status'] == 'completed' else ' '}] {inline(it['text'])}\n" for it in todos)
        elif children := self._children(step):
            yield f"{title}. {' '.join(children)}\n"
        else:
            yield from _arguments(title, content)
        if refusal and refusal["reason"]:
            yield as_typed(refusal["reason"])

    def _result(self, step: Json) -> Iterator[str]:
        text = (step["result"] or {}).get("text")
        saved = [it["text"] for it in step["attachments"] if it["text"]]
        if self._detail == "full":
            if text:
                yield from ("Result:\n", fenced(text))
            for output in saved:
                yield from ("Output saved beside the transcript:\n", fenced(output))
            return
        self._left_out["outputs saved beside the transcript"] += len(saved)
        if text and step["failed"]:
            lines = text.splitlines()
            if len(lines) > FAILURE_LINES:
                lines[FAILURE_LINES:] = [f"… and {len(lines) - FAILURE_LINES:,} more lines"]
            yield fenced("\n".join(lines))
        elif text:
            self._left_out["results of tools that did not fail"] += 1

    def _children(self, step: Json) -> list[str]:
        """Returns a sentence, with a link, for each sub-agent in this document that the step started."""
        sentences = []
        for relation in self._replay.relations.get(step["id"], ()):
            child = relation["to"]
            if relation["kind"] == "starts" and child and (number := self._numbers.get(child["id"])):
                verb = "Started" if relation["resolution"] == "exact_unique" else "Probably started"
                name = inline(self._replay.streams[child["id"]]["name"])
                sentences.append(f"{verb} [sub-agent {number}: {name}](#sub-agent-{number}).")
        return sentences


def _node_title(step: Json) -> str:
    title = f"**Node {inline(step['name'] or 'node')}**"
    if step["outcome"] == "ok":
        return f"{title}\n"
    return f"{title} ({'failed' if step['failed'] else step['outcome']})\n"


def _arguments(title: str, content: Json) -> Iterator[str]:
    arguments = content.get("arguments")
    if isinstance(arguments, dict):
        named = [f"{name}: {value}" for name, value in arguments.items() if isinstance(value, str | int | float)]
        if len(named) == len(arguments) and all(len(it) <= 200 and "\n" not in it for it in named):
            yield " ".join([title, *map(code_span, named)]) + "\n"
            return
    yield f"{title}\n"
    if arguments is not None or content.get("text"):
        yield fenced(content["text"]) if arguments is None else fenced(markup.indented_json(arguments), "json")


def _words(kind: str) -> str:
    return kind.replace("_", " ").capitalize()


def _annotation(annotation: Json) -> str:
    return f"- {annotation['kind'].capitalize()} by {inline(annotation['author'])}: {inline(in_words(annotation))}\n"
