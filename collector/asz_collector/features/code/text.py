"""How answers on code history read in a terminal and to a model."""

import sys
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import click

from asz_agent.terminal import printable
from asz_collector.features.code.types import (
    Blame,
    Commit,
    DiffQuery,
    FileHistory,
    FoundCommits,
    NetDiff,
)
from asz_collector.queries.client import Client
from asz_collector.queries.types import Json, marked
from asz_collector.rendering import terminal
from asz_collector.rendering.model_text import cite, picked, quoted
from asz_collector.rendering.terminal import local_time, print_table, print_text

DIFF_CHARACTERS = 24_000  # Shared among the files.
LISTED = 10
MAX_FILES = 40


def print_files(found: FileHistory) -> None:
    for session in found["sessions"]:
        print_session(session)
        for prompt, edits in groupby(session["edits"], lambda it: it["prompt"]):
            _print_prompt(prompt)
            for it in edits:
                print_text(f"{local_time(it['time']) or '-'}  {it['step']}  {it['path']}", "    ")
    if not found["sessions"]:
        terminal.note("No recorded edit changed a file whose path ends so. What shell commands change is not recorded.")
    elif found["next"]:
        terminal.note(f"There are more: add --cursor {found['next']}")


def print_diff(found: NetDiff, query: DiffQuery) -> None:
    for it in found["files"]:
        print_text(f"{it['path']}: {it['qualification']}, from the steps {' '.join(it['steps'])}", "# ")
        for reason in it["reasons"]:
            print_text(f"{reason['text']} (step {reason['step']})", "#   ")
        if it["reasons"] or not it["relative_path"]:
            print_text(it["diff"], "# ")
        elif sys.stdout.isatty():
            print_text(it["diff"])
        else:
            click.echo(it["diff"].encode(), nl=False)  # A patch has to keep every byte.
    for each in found["unchanged"]:
        terminal.note(f"{each}: its edits cancel out.")
    if not found["files"] and not found["unchanged"]:
        terminal.note("No recorded edit of this session changed " + ("that file." if query.path else "a file."))


def print_commits(found: FoundCommits) -> None:
    for it in found["commits"]:
        print_text(f"{it['sha']} {it['subject'] or ''}")
        print_session(it)
        _print_prompt(it["prompt"])
        print_text(f"{local_time(it['time']) or '-'}  step {it['step']}  {it['qualification']}", "    ")
    if not found["commits"]:
        terminal.note("No recorded command made that commit.")
    if found["mentions"]:
        click.echo("\nOnly mentioned in:")
        rows = ((it["link_id"], it["step"], local_time(it["time"]), it["snippet"][:100]) for it in found["mentions"])
        print_table(("SESSION", "STEP", "TIME", "TEXT"), rows)


def print_blame(found: Blame) -> None:
    for _, group in groupby(found["lines"], lambda it: (it["written_by"], it["sha"], it["qualification"])):
        first, *rest = group
        where = f"commit {first['sha'][:10]}" if first["sha"] else "not committed"
        if author := first["written_by"]:
            print_session(author)
            _print_prompt(author["prompt"])
            print_text(f"step {author['step']}, {where}; {first['qualification']}: {first['basis']}", "  ")
        else:
            click.secho(f"No agent, as far as is recorded ({where}): {first['basis']}", bold=True)
        for it in (first, *rest):
            print_text(f"{it['line']:>6}  {it['text'].expandtabs(4)}")


def _print_prompt(prompt: Mapping[str, Any] | None) -> None:
    if prompt:
        how = " (inferred)" * (prompt["qualification"] == "inferred")
        print_text(f"prompt {prompt['step']}{how}: {prompt['text']}", "  ")


def print_session(it: Mapping[str, Any]) -> None:
    click.secho(printable(f"{it['link_id']}  {it['title'] or ''}"[:140]), bold=True)


def commit_line(it: Commit) -> str:
    return f"{it['sha']} {it['subject'] or ''}".rstrip() + marked(it["qualification"])


def describe_files(found: FileHistory, client: Client) -> Json:
    return {"sessions": [_editor(client, it) for it in found["sessions"]], "next": found["next"]}


def describe_diff(found: NetDiff, client: Client) -> Json:
    shown = found["files"][:MAX_FILES]
    return {
        **cite(client, found["link_id"]),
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


def describe_commits(found: FoundCommits, client: Client) -> Json:
    return {
        "commits": [
            {"sha": it["sha"], "qualification": it["qualification"], **_cited(client, it, it, subject=it["subject"])}
            for it in found["commits"][:LISTED]
        ],
        "mentions": [
            {**cite(client, it["link_id"], it["step"]), **quoted(text=it["snippet"])} for it in found["mentions"]
        ],
    }


def describe_blame(found: Blame, client: Client) -> Json:
    return {
        "lines": [
            {
                **picked(it, "line", "sha", "qualification", "basis"),
                **(_cited(client, author, author) if (author := it["written_by"]) else {}),
            }
            for it in found["lines"]
        ]
    }


def _editor(client: Client, session: Mapping[str, Any]) -> Json:
    last = [list(edits)[-1] for _, edits in groupby(session["edits"], lambda it: it["prompt"])]
    return {
        "edits": len(session["edits"]),
        "qualification": session["qualification"],
        "last_edits": [_cited(client, session, it) for it in last[-2:]],
        **quoted(120, title=session["title"], path=session["edits"][-1]["path"]),
    }


def _cited(client: Client, session: Mapping[str, Any], step: Mapping[str, Any], **texts: str | None) -> Json:
    prompt = step["prompt"] or {}
    return {
        **cite(client, session["link_id"], step["step"]),
        "time": step["time"],
        "prompt_is": prompt.get("qualification"),
        **quoted(200, prompt=prompt.get("text"), **texts),
    }
