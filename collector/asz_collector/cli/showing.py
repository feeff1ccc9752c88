"""`asz show`: a session, its outline, one of its Talks or one step."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from asz_collector.cli import common, output
from asz_collector.cli.output import local_time, print_json, print_table, print_text
from asz_collector.core import figures

if TYPE_CHECKING:
    from asz_collector.queries.lookup import Session
    from asz_collector.queries.session.outline import Line
    from asz_collector.queries.view import Json

_PROMPT_COLUMNS = 70
_INDENT = "    "


@click.command()
@click.argument("session_id", metavar="ID")
@common.settings_options
@click.option("--outline", is_flag=True, help="A line for each Talk: its prompt, time, cost, errors and ending.")
@click.option("--talk", metavar="N", help="One Talk with all its steps, by its number or its id.")
@click.option("--step", metavar="STEP", help="One step, whole.")
@click.option("--stream", default="main", help="Show this child stream.")
@click.option("--steps", is_flag=True, help="Also show every step, with its id and content.")
@common.zone_option
@common.as_json
def show(
    session_id: str, outline: bool, talk: str | None, step: str | None, stream: str, steps: bool, as_json: bool
) -> None:
    """Shows one session. The start of any id is enough."""
    from asz_collector.queries.session.structure import describe_session
    from asz_collector.queries.talks import describe_step

    if outline + (talk is not None) + (step is not None) > 1:
        raise click.UsageError("give one of --outline, --talk and --step")
    with common.reading() as view, output.paged():
        session = common.session(view, session_id)
        if step is not None:
            described = describe_step(session, common.step(session, step), None)
            print_json(described) if as_json else _print_lone_step(session, described)
        elif talk is not None:
            _show_talk(session, stream, talk, as_json)
        elif outline:
            _show_outline(session, stream, as_json)
        elif as_json:
            print_json(describe_session(session))
        else:
            _show_session(session, stream, steps)


def _lines(session: "Session", stream: str) -> list["Line"]:
    from asz_collector.queries.parameters import pages
    from asz_collector.queries.session.outline import Outlining, outline

    asked = Outlining(stream=stream)
    return [line for page in pages(lambda paging: outline(session, asked, paging)) for line in page["talks"]]


def _show_outline(session: "Session", stream: str, as_json: bool) -> None:
    from asz_collector.queries.session.outline import stream_id

    def row(line: "Line") -> tuple[object, ...]:
        sums = line["totals"]
        return (
            line["talk"],
            local_time(line["started_at"]),
            figures.duration(sums["active_ms"]) if sums["active_ms"] else None,
            "inherited" if line["inherited"] else figures.cost(sums),
            figures.failures(sums) + sums["api_errors"] or None,
            sums["tool_rejections"] or None,
            line["ending"] + " (rewound)" * line["rewound"],
            ", ".join(dict.fromkeys(line["findings"])) or None,
            figures.one_line(line["prompt"], _PROMPT_COLUMNS),
        )

    lines = _lines(session, stream)
    if as_json:
        print_json({"stream": stream_id(session, stream), "talks": lines, "next": None})
        return
    _print_head(session)
    click.echo()
    headings = (">TALK", "STARTED", ">ACTIVE", ">EST. COST", ">ERRORS", ">REFUSED", "ENDED", "FINDINGS", "PROMPT")
    print_table(headings, map(row, lines))


def _show_talk(session: "Session", stream: str, wanted: str, as_json: bool) -> None:
    from asz_collector.exports.whole import talk_runs
    from asz_collector.queries.parameters import Paging
    from asz_collector.queries.session.outline import Outlining, numbered_talk, outline
    from asz_collector.queries.talks import describe_talks

    row = numbered_talk(session, stream, wanted)
    runs = talk_runs(session, row.id)
    if as_json:
        print_json({**describe_talks(session, [row])[0], "runs": runs, "next": None})
        return
    _print_talk_head(outline(session, Outlining(stream=row.stream, first=row.number + 1), Paging(limit=1))["talks"][0])
    _print_steps(runs)


def _show_session(session: "Session", stream: str, with_steps: bool) -> None:
    from asz_collector.exports import plain
    from asz_collector.exports.whole import stream_talks, talk_runs

    lines = _lines(session, stream)
    _print_head(session)
    for line, talk in zip(lines, stream_talks(session, stream), strict=True):
        click.echo()
        _print_talk_head(line)
        if path := plain.path(talk):
            output.print_line(f"Path: {path}")
        if with_steps:
            _print_steps(talk_runs(session, talk["id"]))
            continue
        _print_part("Input", talk["input"])
        _print_part("Reply" if line["ending"] == "replied" else "Last said", talk["reply"])


def _print_head(session: "Session") -> None:
    from asz_collector.queries.session.structure import describe_session

    it = describe_session(session)
    counts = {
        "talk": it["talks"],
        "model call": it["llm_calls"],
        "tool call": it["tool_calls"],
        "tool error": figures.failures(it),
        **({"refusal": it["tool_rejections"]} if it["tool_rejections"] else {}),
    }
    facts = {
        "Session": it["id"],
        "Runtime": it["runtime"],
        "Project": it["project"],
        "Host": it["host"],
        "Started": local_time(it["started_at"]),
        "Totals": ", ".join(figures.counted(number, noun) for noun, number in counts.items()),
        "Tokens": f"{figures.tokens(it):,}" + "+" * figures.is_lower_bound(it),
        "Estimated cost": figures.cost(it),
        "Not up to date": it["error"],
        **{f"Attribute {key}": ", ".join(values) for key, values in it.get("attributes", {}).items()},
    }
    for stream in it["streams"]:
        if stream["id"] != "main":
            facts[f"Stream {stream['id']}"] = f"{stream['label'] or stream['kind']} ({figures.cost(stream['totals'])})"
    output.print_heading(f"# {it['title'] or it['id']}")
    for name, value in facts.items():
        if value:
            output.print_line(f"- {name}: {value}")
    _print_annotations(session, None)


def _print_annotations(session: "Session", step: str | None) -> None:
    """For a session, those of its steps too."""
    from asz_collector.queries.annotations import in_words, list_annotations

    for it in list_annotations(session)["annotations"]:
        if step in (None, it["step"]):
            place = f" on step {it['step']}" if it["step"] and not step else ""
            output.print_line(f"- {it['kind'].capitalize()}{place} by {it['author']}: {in_words(it)}")


def _print_talk_head(line: "Line") -> None:
    marks = (line["kind"], line["inherited"] and "inherited", line["rewound"] and "rewound")
    ending = line["ending"] not in ("replied", "command") and f"ended: {line['ending']}"
    told = ", ".join(it for it in (*marks, local_time(line["started_at"]), ending) if it)
    output.print_heading(f"## Talk {line['talk']} ({told})")


def _print_lone_step(session: "Session", step: "Json") -> None:
    stream = "" if step["stream"] == "main" else f" --stream {step['stream']}"
    output.print_line(f"In: asz show {session.row.native_id}{stream} --talk {step['talk'] + 1}")
    _print_annotations(session, step["id"])
    _print_step(step)
    for name, amount in (step["usage"] or {}).items():
        if amount is not None:
            output.print_line(f"{_INDENT}{name.replace('_', ' ')}: {amount}")
    if step["usage"]:
        output.print_line(f"{_INDENT}estimated cost: {figures.dollars(step['cost_usd'])}")


def _print_steps(runs: Iterable["Json"]) -> None:
    for step in (step for run in runs for step in run["steps"] if step["kind"] != "model_call"):
        _print_step(step)


def _print_step(step: "Json") -> None:
    from asz_collector.exports import plain

    click.echo()
    output.print_heading("  ".join(filter(None, (step["id"], local_time(step["time"]), plain.label(step)))))
    for name, text in plain.texts(step).items():
        if name != "text":
            output.print_line(f"  {name.capitalize()}:")
        print_text(text, _INDENT)


def _print_part(name: str, text: str | None) -> None:
    from asz_agent.terminal import without_colours

    if text:
        click.echo(f"\n{name}:")
        print_text(without_colours(text), _INDENT)


COMMANDS = (show,)
