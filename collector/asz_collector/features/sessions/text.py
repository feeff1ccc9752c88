"""Presents sessions and their parts in a terminal and to a model."""

from asz_collector.core import figures
from asz_collector.core.figures import counted
from asz_collector.queries.client import Client
from asz_collector.queries.session import results
from asz_collector.queries.types import Json
from asz_collector.rendering import plain, terminal
from asz_collector.rendering.model_text import MAX_ITEMS, cite, few_totals, picked, quoted
from asz_collector.rendering.terminal import local_time, print_table, print_text

TALK_CHARACTERS = 24_000  # Shared among the steps of a page.
STEP_CHARACTERS = 8000


def print_sessions(page: results.SessionList) -> None:
    headings = ("ID", "LAST ACTIVITY", "RUNTIME", "PROJECT", ">TALKS", ">TOKENS", ">EST. COST", "TITLE")
    terminal.print_page(page, "sessions", lambda found: print_table(headings, map(_session_row, found)))


def _session_row(session: results.SessionRow) -> tuple[object, ...]:
    sums, services = session.get("selected") or session["totals"], len(session["attributes"].get("service.name", ()))
    marks = (
        session["starred"] and "starred",
        session["error"] and f"not up to date: {session['error']}",
        session["waiting_talks"] and "waiting",
        session["failed_talks"] and counted(session["failed_talks"], "failed talk"),
        services > 1 and f"{services} services",
    )
    title = [*(f"({mark})" for mark in marks if mark), session["title"] or "", *(f"#{tag}" for tag in session["tags"])]
    return (
        session["link_id"],
        local_time(session["updated_at"]),
        session["runtime"],
        figures.last_part(session["project"]),
        sums["talks"],
        figures.token_sum(sums),
        figures.cost(sums),
        " ".join(title),
    )


def print_lineage(report: results.LineageReport) -> None:
    parent = [("parent", report["parent"])] if report["parent"] else []
    members = [
        *((it["role"], it) for it in report["segments"]),
        *parent,
        *((it["role"], it) for it in report["children"]),
    ]
    rows = (
        (role, it["session_id"], it["relation"], it["resolution"], local_time(it["started_at"]), it["title"])
        for role, it in members
    )
    print_table(("ROLE", "SESSION", "RELATION", "RESOLUTION", "STARTED", "TITLE"), rows)
    for reason in report["review_reasons"]:
        print_text(f"Needs review: {reason}")


def as_described(result: Json) -> Json:
    """Returns the result unchanged, for a tool whose question has already written it for a model."""
    return result


def describe_sessions(page: results.SessionList, client: Client) -> Json:
    return {"sessions": [_describe_session(client, it) for it in page["sessions"]], "next": page["next"]}


def describe_outline(
    client: Client, session: results.SessionDetail, outline: results.Outline, *, is_first_page: bool
) -> Json:
    children = [it for it in session["streams"] if it["parent"] == outline["stream"] and is_first_page]
    return {
        **_describe_session(client, session),
        "talks": [
            {
                **picked(it, "talk", "started_at", "ending", "inherited", "rewound"),
                **few_totals({**it["totals"], "talks": 0}),
                "findings": sorted(set(it["findings"])) or None,
                **quoted(prompt=it["prompt"], reply=it["reply"]),
            }
            for it in outline["talks"]
        ],
        "child_streams": [{"stream": it["id"], **quoted(80, label=it["label"])} for it in children[:MAX_ITEMS]] or None,
        "next": outline["next"],
    }


def describe_talk(client: Client, session: str, talk: results.TalkDetail) -> Json:
    steps = [step for run in talk["runs"] for step in run["steps"] if step["kind"] != "model_call"]
    length = min(TALK_CHARACTERS // (2 * len(steps) or 1), 2000)
    return {
        **cite(client, session, steps[0]["id"] if steps else None),
        "talk": talk["number"] + 1,
        "started_at": talk["started_at"],
        "steps": [{"step": it["id"], "is": plain.label(it), **quoted(length, **plain.texts(it))} for it in steps],
        "next": talk["next"],
    }


def describe_step(client: Client, session: str, step: results.Step, start: int) -> Json:
    texts, end = plain.texts(step), start + STEP_CHARACTERS
    return {
        **cite(client, session, step["id"]),
        "is": plain.label(step),
        **picked(step, "time", "stream"),
        "talk": step["talk"] + 1,
        **quoted(STEP_CHARACTERS, **{name: text[start:] for name, text in texts.items()}),
        "next_start": end if any(len(text) > end for text in texts.values()) else None,
    }


def _describe_session(client: Client, session: results.SessionRow) -> Json:
    return {
        **cite(client, session["link_id"]),
        **picked(session, "runtime", "owner", "updated_at"),
        **few_totals(session.get("selected") or session),
        **quoted(title=session["title"], project=session["project"]),
    }
