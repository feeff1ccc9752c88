"""Presents digests, briefs and lessons in a terminal and to a model."""

from collections.abc import Mapping
from typing import Any

import click

from asz_collector.core import figures
from asz_collector.features.code.text import commit_line, print_session
from asz_collector.features.summaries.types import (
    BranchWork,
    Brief,
    Detail,
    Digest,
    Lesson,
    Lessons,
    Project,
    Worked,
)
from asz_collector.queries.client import Client
from asz_collector.queries.types import Json, Prompt
from asz_collector.rendering import terminal
from asz_collector.rendering.model_text import cite, few_totals, picked, quoted
from asz_collector.rendering.terminal import print_text

BRIEF_CHARACTERS = 24_000
DIGEST_SESSIONS = 20
LISTED_LESSONS = 12
# With these, a project takes about one screen.
LISTED_BRANCHES, LISTED_RESULTS, LISTED_OPEN, LISTED_SCRIPTS = 7, 14, 5, 3
LINE_CHARACTERS = 110
LESSON_HEADINGS = {"correction": "What people corrected", "failure": "Failures that recur"}


def print_digest(found: Digest, detail: Detail) -> None:
    for project in found["projects"]:
        terminal.print_heading(f"== {project['project'] or 'No project'}")
        print_text(project["summary"])
        _print_project(project, None if detail.detail else LISTED_BRANCHES)
        for session in project["sessions"] if detail.detail else ():
            click.echo()
            _print_worked(session)
        click.echo()
    if not found["projects"]:
        terminal.note("No session was active in that period.")
    elif not detail.detail:
        terminal.note("--detail adds each session's prompts, files, commits and findings.")
    if found["has_more"]:
        shown = sum(len(it["sessions"]) for it in found["projects"])
        terminal.note(f"Showing the work of the latest {shown} sessions. The costs cover all of them.")


def _print_project(project: Project, limit: int | None) -> None:
    branches = project["branches"][:limit]
    each = max(LISTED_RESULTS // max(len(branches), 1), 1)
    for branch in branches:
        print_text(f"{branch['branch'] or 'No branch'}: {branch_facts(branch)}", "  ")
        results = [f"{it['sha'][:7]} {it['subject'] or ''}" for it in branch["commits"]]
        for line in [*(it["url"] for it in branch["pull_requests"][:each]), *(results or branch["topics"])[:each]]:
            print_text(figures.one_line(line, LINE_CHARACTERS), "      ")
    if rest := project["branches"][len(branches) :]:
        commits = sum(len(it["commits"]) for it in rest)
        made = f", with {figures.counted(commits, 'commit')}" if commits else ""
        print_text(f"And {len(rest)} more {'branch' if len(rest) == 1 else 'branches'}{made}.", "  ")
    for note in project["open"][: limit and LISTED_OPEN]:
        print_text(f"Open: {figures.one_line(note['text'], LINE_CHARACTERS)} [{note['session_id'][:8]}]", "  ")
    if limit and len(project["open"]) > LISTED_OPEN:
        print_text(f"And {len(project['open']) - LISTED_OPEN} more that are open.", "  ")
    for runs in project["scripted"][: limit and LISTED_SCRIPTS]:
        name = figures.one_line(runs["title"], LINE_CHARACTERS) or "untitled"
        print_text(f"Scripted, {figures.counted(runs['runs'], 'run')}, {runs['failed']} failed: {name}", "  ")


def branch_facts(branch: BranchWork) -> str:
    counts = {
        "commit": len(branch["commits"]),
        "pull request": len(branch["pull_requests"]),
        "session": branch["sessions"],
    }
    facts = [figures.counted(count, noun) for noun, count in counts.items() if count]
    return ", ".join(filter(None, (*facts, branch["tests"] and figures.tests(branch["tests"]))))


def _print_worked(session: Worked) -> None:
    print_session(session)
    lines = [("asked", it["step"], prompt_line(it)) for it in session["asked"]]
    if session["asked_left_out"]:
        lines.append(("asked", "", f"and {session['asked_left_out']} more"))
    lines += [("changed", it["step"], it["path"]) for it in session["files"]]
    lines += [("commit", it["step"], commit_line(it)) for it in session["commits"]]
    lines += [("opened", it["step"], it["url"]) for it in session["pull_requests"]]
    lines += [("failed", it["step"], it["text"]) for it in session["failed"]]
    lines += [("open", it["step"], it["text"]) for it in session["left_open"]]
    for kind, step, text in lines:
        print_text(f"{kind:<8}{step:<16}{text}", "  ")


def prompt_line(prompt: Prompt) -> str:
    """Formats a prompt. One such as "yes" is followed by what it answered."""
    proposal = prompt.get("proposal")
    return prompt["text"] + (f" (in answer to: {proposal['text']})" if proposal else "")


def print_brief(found: Brief) -> None:
    print_text(found["markdown"])


def print_lessons(found: Lessons, detail: Detail) -> None:
    """Prints lessons as Markdown. The evidence is in comments, so that a line can be pasted with it."""
    for heading, lessons in lesson_sections(found).items():
        terminal.print_heading(f"## {heading}")
        for lesson in lessons[: None if detail.detail else LISTED_LESSONS]:
            example = lesson["steps"][0]
            print_text(f"\n- {lesson_line(lesson)}")
            command = f"asz show {example['link_id']} --step {example['step']}"
            print_text(f"<!-- {lesson_history(lesson)} {command} -->", "  ")
        if not detail.detail and len(lessons) > LISTED_LESSONS:
            print_text(f"\n<!-- --detail shows {len(lessons) - LISTED_LESSONS} more. -->")
        click.echo()
    read = figures.counted(found["sessions"], "session")
    if found["has_more_sessions"]:
        read = f"the latest {read}"
    if not found["lessons"]:
        terminal.note(f"No correction or failure recurs in {read}.")
        return
    terminal.note(f"These are drafts, inferred from {read}. They quote transcripts, so read each before you keep it.")


def lesson_sections(found: Lessons) -> dict[str, list[Lesson]]:
    """Groups lessons by their heading. The section with the first lesson comes first."""
    sections: dict[str, list[Lesson]] = {}
    for lesson in found["lessons"]:
        sections.setdefault(LESSON_HEADINGS[lesson["kind"]], []).append(lesson)
    return sections


def lesson_line(lesson: Lesson) -> str:
    return lesson["text"] + (f" One fix: {lesson['fix']['quote']}." if lesson["fix"] else "")


def lesson_history(lesson: Lesson) -> str:
    day = lesson["last_at"][:10] if lesson["last_at"] else "an unknown day"
    seen = f"In {figures.counted(lesson['sessions'], 'session')}, last on {day}."
    since = figures.counted(lesson["sessions_since"], "session")
    trends = {"stopped": f" It seems to have stopped: not in the {since} since.", "recurring": " It may still recur."}
    return seen + trends.get(lesson["trend"], "")


def describe_lessons(found: Lessons, client: Client) -> Json:
    return {
        "lessons": [
            {
                **cite(client, it["steps"][0]["link_id"], it["steps"][0]["step"]),
                **picked(it, "kind", "sessions", "last_at", "trend", "qualification"),
                **quoted(600, text=lesson_line(it)),
            }
            for it in found["lessons"]
        ],
        "next": found["next"],
    }


def describe_digest(found: Digest, client: Client) -> Json:
    projects = found["projects"][:DIGEST_SESSIONS]
    each = max(DIGEST_SESSIONS // (len(projects) or 1), 1)
    return {
        "totals": few_totals(found["totals"]),
        "projects": [
            {
                **few_totals(it["totals"]),
                **quoted(project=it["project"], summary=it["summary"]),
                **_describe_work(client, it),
                "sessions": [_describe_session(client, session) for session in it["sessions"][-each:]],
                "earlier_sessions_left_out": len(it["sessions"][:-each]) or None,
            }
            for it in projects
        ],
        "projects_left_out": len(found["projects"][DIGEST_SESSIONS:]) or None,
    }


def describe_brief(found: Brief, client: Client) -> Json:
    return {**cite(client, found["link_id"]), **quoted(BRIEF_CHARACTERS, markdown=found["markdown"])}


def _describe_work(client: Client, project: Project) -> Json:
    return {
        "branches": [
            quoted(branch=it["branch"], facts=branch_facts(it), commits="; ".join(map(commit_line, it["commits"])))
            for it in project["branches"][:LISTED_BRANCHES]
        ],
        "open": [
            {**cite(client, it["link_id"], it["step"]), **quoted(text=it["text"])}
            for it in project["open"][:LISTED_OPEN]
        ],
        "scripted_runs": sum(it["runs"] for it in project["scripted"]) or None,
    }


def _describe_session(client: Client, session: Mapping[str, Any]) -> Json:
    notes = {
        name: "\n".join(f"[{it['step']}] {it['text']}" for it in session[name])
        for name in ("asked", "failed", "left_open")
    }
    changed = ", ".join(f"[{it['step']}] {it['path']}" for it in session["files"])
    results = session["commits"] + session["pull_requests"]
    made = ", ".join(f"[{it['step']}] {it.get('sha') or it['url']}" for it in results)
    texts = quoted(400, title=session["title"], **notes, files=changed, commits=made)
    return {**cite(client, session["link_id"]), **texts}
