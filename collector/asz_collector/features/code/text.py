"""Presents code history in a terminal and to a model."""

import sys
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import click

from asz_agent.terminal import printable
from asz_collector.core import figures
from asz_collector.features.code import review_text
from asz_collector.features.code.types import (
    NO_WRITER,
    Author,
    Blame,
    Commit,
    CommitAnswer,
    DiffQuery,
    FileHistory,
    NetDiff,
)
from asz_collector.queries.client import Client
from asz_collector.queries.types import Json, Prompt, marked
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
        terminal.note(
            "No edit tool changed a file whose path ends with that. Changes by shell commands are not listed."
        )
    if found["similar"]:
        click.echo("These paths hold it:")
        rows = ((local_time(it["time"]), it["edits"], it["path"]) for it in found["similar"])
        print_table(("LAST EDIT", ">EDITS", "FILE"), rows)
    if found["next"]:
        terminal.note(f"There are more: add --cursor {found['next']}")


def print_diff(found: NetDiff, query: DiffQuery) -> None:
    for file in found["files"]:
        print_text(f"{file['path']}: {file['qualification']}, from the steps {' '.join(file['steps'])}", "# ")
        for reason in file["reasons"]:
            print_text(f"{reason['text']} (step {reason['step']})", "#   ")
        if file["reasons"] or not file["relative_path"]:
            print_text(file["diff"], "# ")
        elif sys.stdout.isatty():
            print_text(file["diff"])
        else:
            click.echo(file["diff"].encode(), nl=False)  # A patch has to keep every byte.
        if file["diff"].startswith("diff --git"):
            terminal.note(f"{file['path']}: `git apply` deletes an empty file only from the repository's root.")
    for path in found["unchanged"]:
        terminal.note(f"{path}: its edits cancel out.")
    if not found["files"] and not found["unchanged"]:
        terminal.note("No recorded edit of this session changed " + ("that file." if query.path else "a file."))


def print_commit(found: CommitAnswer, client: Client) -> None:
    if "sha" in found:
        terminal.print_heading(f"{found['sha'][:10]} {found['subject']}")
    if "note" in found:
        terminal.note(found["note"])
    if "added_lines" in found:
        _print_writers(found)
    if found["commits"]:
        terminal.print_heading("Ran the git command")
    for it in found["commits"]:
        print_text(f"{it['link_id']}  {it['title'] or ''}"[:140], "  ")
        print_text(f"{local_time(it['time']) or '-'}  step {it['step']}  {commit_line(it)}", "    ")
        _print_prompt(it["prompt"], "    ")
    if not found["commits"]:
        click.echo("No recorded git command printed this commit's hash.")
    if found["mentions"]:
        click.echo("\nOnly mentioned in:")
        rows = ((it["link_id"], it["step"], local_time(it["time"]), it["snippet"][:100]) for it in found["mentions"])
        print_table(("SESSION", "STEP", "TIME", "TEXT"), rows)
    review_text.print_link(found.get("page"), client)


def _print_writers(found: CommitAnswer) -> None:
    size = f"{figures.counted(len(found['files']), 'file')}, +{found['added_lines']:,} -{found['removed_lines']:,}."
    if found["sessions"]:
        print_text(f"{size} Recorded edits wrote {found['attributed_lines']:,} of the added lines.")
    else:
        print_text(f"{size} No recorded edit matches well enough to name a session.")
    if binary := [it["path"] for it in found["files"] if it["binary"]]:
        print_text(f"Binary files cannot be matched: {', '.join(binary[:LISTED])}")
    for session in found["sessions"]:
        click.echo()
        print_session(session)
        print_text(f"wrote {review_text.share_text(session)}; {session['qualification']}: {session['basis']}", "  ")
        for share in session["prompts"]:
            _print_prompt(share["prompt"])
            print_text(f"{figures.counted(share['lines'], 'line')}, first in step {share['steps'][0]}", "    ")
    if found["sessions"] and (missing := [it for it in found["files"] if it["unattributed"]]):
        click.echo()
        terminal.print_heading("Lines that no recorded edit wrote")
        print_text("\n".join(map(review_text.unattributed_line, missing[:MAX_FILES])), "  ")
        if len(missing) > MAX_FILES:
            print_text(f"and {len(missing) - MAX_FILES:,} more files", "  ")
    click.echo()


def print_blame(found: Blame) -> None:
    """Prints the lines with a gutter like git's, with a number for each prompt. The prompts follow the lines."""
    prompts: dict[tuple[str, str | None], list[Author]] = defaultdict(list)
    for writer in filter(None, (it["written_by"] for it in found["lines"])):
        prompts[_prompt_key(writer)].append(writer)
    labels = {key: f"[{number}]" for number, key in enumerate(prompts, 1)}
    label_width = max(map(len, labels.values()), default=0) + 1
    number_width = len(str(found["lines"][-1]["line"])) if found["lines"] else 0
    for line in found["lines"]:
        session, label, day = "-", "", ""
        if author := line["written_by"]:
            session, day = author["session_id"][:8], (local_time(author["time"]) or "")[:10]
            label = labels[_prompt_key(author)] + ("~" if line["qualification"] == "inferred" else "")
        sha = (line["sha"] or "0" * 8)[:8]
        gutter = f"{sha} ({session:<8} {label:<{label_width}} {day:<10} {line['line']:>{number_width}})"
        terminal.print_line(f"{gutter} {line['text'].expandtabs(4)}")
    click.echo()
    for key, authors in prompts.items():
        terminal.print_heading(f"{labels[key]} {key[0]}  {authors[0]['title'] or ''}"[:140])
        _print_prompt(authors[0]["prompt"], "    ")
        print_text(f"edits: {' '.join(dict.fromkeys(it['step'] for it in authors))}", "    ")
    if any(it["qualification"] == "inferred" for it in found["lines"]):
        click.echo("~  inferred: the text matches, but that session was not seen to make the commit")
    if any(not it["written_by"] for it in found["lines"]):
        click.echo(f"-  {NO_WRITER}")


def _prompt_key(author: Author) -> tuple[str, str | None]:
    return author["link_id"], author["prompt"]["step"] if author["prompt"] else None


def _print_prompt(prompt: Prompt | None, indent: str = "  ") -> None:
    if prompt:
        first, *explanation = review_text.prompt_lines(prompt)
        print_text(f"prompt {prompt['step']}{marked(prompt['qualification'])}: {first}", indent)
        print_text("\n".join(explanation), f"{indent}  ")


def print_session(session: Mapping[str, Any]) -> None:
    click.secho(printable(f"{session['link_id']}  {session['title'] or ''}"[:140]), bold=True)


def commit_line(commit: Commit) -> str:
    return f"{commit['sha']} {commit['subject'] or ''}".rstrip() + marked(commit["qualification"])


def describe_files(found: FileHistory, client: Client) -> Json:
    similar = ", ".join(it["path"] for it in found["similar"][:LISTED])
    editors = [_editor(client, it) for it in found["sessions"]]
    return {"sessions": editors, "next": found["next"], **(quoted(2000, similar_paths=similar) if similar else {})}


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


def describe_commit(found: CommitAnswer, client: Client) -> Json:
    return {
        **{name: found.get(name) for name in ("sha", "added_lines", "attributed_lines")},
        "sessions": [
            {
                **cite(client, it["link_id"]),
                **picked(it, "lines", "removed_lines", "qualification", "basis"),
                "prompts": [
                    {"lines": share["lines"], **_cited(client, it, {**share, "step": share["steps"][0], "time": None})}
                    for share in sorted(it["prompts"], key=lambda share: -share["lines"])[:3]
                ],
            }
            for it in found.get("sessions", [])[:LISTED]
        ],
        "commits": [
            {"sha": it["sha"], "qualification": it["qualification"], **_cited(client, it, it, subject=it["subject"])}
            for it in found["commits"][:LISTED]
        ],
        "mentions": [
            {**cite(client, it["link_id"], it["step"]), **quoted(text=it["snippet"])} for it in found["mentions"]
        ],
        **quoted(subject=found.get("subject"), note=found.get("note")),
    }


def describe_blame(found: Blame, client: Client) -> Json:
    """Describes a blame to a model. Consecutive lines with one answer are given once."""
    groups = groupby(found["lines"], lambda it: (it["written_by"], it["sha"], it["qualification"]))
    stretches = [list(lines) for _, lines in groups]
    return {
        "lines": [
            {
                **picked(first, "line", "sha", "qualification", "basis"),
                "last_line": rest[-1]["line"] if rest else None,
                **(_cited(client, author, author) if (author := first["written_by"]) else {}),
            }
            for first, *rest in stretches[:MAX_FILES]
        ],
        "left_out_from_line": stretches[MAX_FILES][0]["line"] if len(stretches) > MAX_FILES else None,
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
    explanation = {name: prompt[name]["text"] for name in ("proposal", "request") if name in prompt}
    return {
        **cite(client, session["link_id"], step["step"]),
        "time": step["time"],
        "prompt_is": prompt.get("qualification"),
        **quoted(200, prompt=prompt.get("text"), **explanation, **texts),
    }
