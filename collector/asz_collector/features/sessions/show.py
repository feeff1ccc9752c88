"""`asz show`: a session, its outline, one of its Talks or one step."""

from collections.abc import Iterable
from typing import Annotated, cast

import click

from asz_agent.terminal import without_colours
from asz_assembler.records import MAIN
from asz_collector.core import figures
from asz_collector.core.errors import BadRequest
from asz_collector.core.figures import counted
from asz_collector.features.annotations.questions import get_annotations
from asz_collector.features.sessions.reading import get_outline, get_session, get_step, get_talk, get_talks
from asz_collector.queries.arguments import about
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import SessionId
from asz_collector.queries.session import results
from asz_collector.rendering import plain, terminal
from asz_collector.rendering.terminal import local_time, print_table, print_text

_PROMPT_COLUMNS = 70
_INDENT = "    "

Shown = results.SessionDetail | results.Outline | results.TalkDetail | results.Step


class Part(SessionId, frozen=True, kw_only=True):
    outline: Annotated[bool, about("A line for each Talk: its prompt, time, cost, errors and ending.")] = False
    talk: Annotated[str | None, about("One Talk with all its steps, by its number or its id.", metavar="N")] = None
    step: Annotated[str | None, about("One step, whole.", metavar="STEP")] = None
    stream: Annotated[str, about("Show this sub-agent, by its id.")] = MAIN
    steps: Annotated[bool, about("Also show every step, with its id and content.")] = False


def fetch(client: Client, part: Part) -> Shown:
    if part.outline + (part.talk is not None) + (part.step is not None) > 1:
        raise BadRequest("give one of --outline, --talk and --step")
    if part.step is not None:
        return client.ask(get_step, id=part.id, step=part.step, whole=True)
    if part.talk is not None:
        return _whole_talk(client, id=part.id, talk=part.talk, stream=part.stream)
    return _whole_outline(client, part) if part.outline else client.ask(get_session, id=part.id)


def print_shown(shown: Shown, client: Client, part: Part) -> None:
    if part.step is not None:
        _print_lone_step(client, part, cast(results.Step, shown))
    elif part.talk is not None:
        talk = cast(results.TalkDetail, shown)
        outline = client.ask(get_outline, id=part.id, stream=talk["stream"], first=talk["number"] + 1, limit=1)
        _print_talk_head(outline["talks"][0])
        _print_steps(talk["runs"])
    elif part.outline:
        _print_head(client, session := client.ask(get_session, id=part.id))
        click.echo()
        headings = (">TALK", "STARTED", ">ACTIVE", ">EST. COST", ">FAILURES", ">REFUSED", "ENDED", "FINDINGS", "PROMPT")
        print_table(headings, map(_outline_row, cast(results.Outline, shown)["talks"]))
        if session["child_streams"]:
            terminal.print_line("A Talk's figures leave out its sub-agents, which are listed above.")
    else:
        _print_session(client, part, cast(results.SessionDetail, shown))


def _whole_outline(client: Client, part: Part) -> results.Outline:
    pages = list(client.pages(get_outline, id=part.id, stream=part.stream))
    return {**pages[-1], "talks": [line for page in pages for line in page["talks"]]}


def _whole_talk(client: Client, **wanted: str) -> results.TalkDetail:
    runs: dict[str, results.Run] = {}
    for page in client.pages(get_talk, whole=True, **wanted):
        for run in page["runs"]:
            runs.setdefault(run["id"], {**run, "steps": []})["steps"] += run["steps"]
    return {**page, "runs": list(runs.values())}


def _outline_row(line: results.Line) -> tuple[object, ...]:
    sums = line["totals"]
    return (
        line["talk"],
        local_time(line["started_at"]),
        figures.duration(sums["active_ms"]) if sums["active_ms"] else None,
        "inherited" if line["inherited"] else figures.cost(sums),
        sums["failures"] or None,
        sums["tool_rejections"] or None,
        line["ending"] + " (rewound)" * line["rewound"],
        ", ".join(dict.fromkeys(line["findings"])) or None,
        figures.one_line(line["prompt"], _PROMPT_COLUMNS),
    )


def _print_session(client: Client, part: Part, session: results.SessionDetail) -> None:
    outline = _whole_outline(client, part)
    _print_head(client, session)
    talks = (talk for page in client.pages(get_talks, id=part.id, stream=outline["stream"]) for talk in page["talks"])
    # A live session can gain a Talk between the two questions.
    for line, talk in zip(outline["talks"], talks, strict=False):
        click.echo()
        _print_talk_head(line)
        if path := plain.path(talk):
            terminal.print_line(f"Path: {path}")
        if part.steps:
            _print_steps(_whole_talk(client, id=part.id, talk=talk["id"])["runs"])
            continue
        _print_part("Input", talk["input"])
        _print_part("Reply" if line["ending"] == "replied" else "Last said", talk["reply"])


def _print_head(client: Client, session: results.SessionDetail) -> None:
    counts = {
        "Talk": session["talks"],
        "model call": session["llm_calls"],
        "tool call": session["tool_calls"],
        "failure": session["failures"],
        **({"refusal": session["tool_rejections"]} if session["tool_rejections"] else {}),
    }
    facts = {
        "Session": session["id"],
        "Runtime": session["runtime"],
        "Project": session["project"],
        "Machine": session["host"],
        "Started": local_time(session["started_at"]),
        "Totals": ", ".join(counted(number, noun) for noun, number in counts.items()),
        "Tokens": f"{figures.tokens(session):,}" + "+" * figures.is_lower_bound(session),
        "Estimated cost": figures.cost(session),
        "Tests": (figures.tests(session["tests"]) or "").removeprefix("tests "),
        "Not up to date": session["error"],
        **{f"Attribute {key}": ", ".join(values) for key, values in session["attributes"].items()},
    }
    for stream in session["streams"]:
        if stream["id"] != MAIN:
            facts[f"Sub-agent {stream['id']}"] = (
                f"{stream['label'] or stream['kind']} ({figures.cost(stream['totals'])})"
            )
    terminal.print_heading(f"# {session['title'] or session['id']}")
    for name, value in facts.items():
        if value:
            terminal.print_line(f"- {name}: {value}")
    _print_annotations(client, session["link_id"], None)


def _print_annotations(client: Client, session: str, step: str | None) -> None:
    """Prints a step's annotations, or a session's together with those of its steps."""
    for it in client.ask(get_annotations, id=session)["annotations"]:
        if step in (None, it["step"]):
            place = f" on step {it['step']}" if it["step"] and not step else ""
            terminal.print_line(f"- {it['kind'].capitalize()}{place} by {it['author']}: {plain.in_words(it)}")


def _print_lone_step(client: Client, part: Part, step: results.Step) -> None:
    session = client.ask(get_session, id=part.id)["link_id"]
    stream = "" if step["stream"] == MAIN else f" --stream {step['stream']}"
    terminal.print_line(f"In: asz show {session}{stream} --talk {step['talk'] + 1}")
    _print_annotations(client, session, step["id"])
    _print_step(step)
    for name, amount in (step["usage"] or {}).items():
        if amount is not None:
            terminal.print_line(f"{_INDENT}{name.replace('_', ' ')}: {amount}")
    if step["usage"]:
        plus = "+" * bool(step["usage"] and step["usage"]["incomplete"])
        terminal.print_line(f"{_INDENT}estimated cost: {figures.dollars(step['cost_usd'])}{plus}")


def _print_talk_head(line: results.Line) -> None:
    marks = (line["kind"], line["inherited"] and "inherited", line["rewound"] and "rewound")
    ending = line["ending"] not in ("replied", "command") and f"ended: {line['ending']}"
    told = ", ".join(it for it in (*marks, local_time(line["started_at"]), ending) if it)
    terminal.print_heading(f"## Talk {line['talk']} ({told})")


def _print_steps(runs: Iterable[results.Run]) -> None:
    for step in (step for run in runs for step in run["steps"] if step["kind"] != "model_call"):
        _print_step(step)


def _print_step(step: results.Step) -> None:
    click.echo()
    terminal.print_heading("  ".join(filter(None, (step["id"], local_time(step["time"]), plain.label(step)))))
    for name, text in plain.texts(step).items():
        if name != "text":
            terminal.print_line(f"  {name.capitalize()}:")
        print_text(text, _INDENT)


def _print_part(name: str, text: str | None) -> None:
    if text:
        click.echo(f"\n{name}:")
        print_text(without_colours(text), _INDENT)
