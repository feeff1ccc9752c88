"""Presents a review in a terminal, as Markdown for a pull request, and to a model."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import click

from asz_collector.core import figures
from asz_collector.features.code.types import (
    FileShares,
    Remark,
    Review,
    ReviewedCommit,
    ReviewedSession,
    ReviewOptions,
    SessionWork,
    Share,
)
from asz_collector.queries.client import Client
from asz_collector.queries.types import Json, Prompt, marked
from asz_collector.rendering import terminal
from asz_collector.rendering.model_text import cite, picked, quoted

LISTED = 40  # Commits and files.
PER_SESSION = 8  # Requests, and remarks of each kind.
LISTED_STRETCHES = 6
TEXT_LENGTH = 220

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$]")
# In a pull request these would notify a person, close an issue or load an address.
_LINKED = re.compile(r"(?<!\S)[@#](?=\w)|:(?=//)")
_HOME = re.compile(
    r"(?:(?:\b[A-Za-z]:|/mnt/[a-z]|/[a-z](?=/Users))?[/\\]+(?:Users|home)[/\\]+[^/\\\s'\"`:;,)]+|(?<![\w.])/root\b)"
    r"|(?<![A-Za-z0-9])-(?:Users|home)-[^-/\s]+",  # As Claude Code names a project's folder.
)


class _Item(NamedTuple):
    text: str
    details: Sequence[str] = ()


class _Section(NamedTuple):
    title: str
    items: Sequence[_Item]
    note: str = ""


def print_review(review: Review, client: Client, options: ReviewOptions) -> None:
    if not review["commits"]:
        terminal.note(f"{review.get('range')} has no commits.")
    elif options.format == "markdown":
        terminal.print_text("\n".join(_markdown(review, client, options.prompts)))
    else:
        terminal.print_heading(f"Review of {review.get('range')}")
        terminal.print_text("\n".join(_summary(review)))
        for section in _sections(review, options.prompts):
            click.echo()
            terminal.print_heading(section.title)
            for item in section.items:
                terminal.print_text(item.text, "  ")
                terminal.print_text("\n".join(item.details), "      ")
            terminal.print_text(section.note, "  ")
        print_link(review["page"], client)


def print_link(page: str | None, client: Client) -> None:
    if page:
        terminal.print_text(f"\nPage{'' if client.is_remote else ' (while `asz view` runs)'}: {client.site}{page}")


def describe_review(review: Review, client: Client) -> Json:
    return {
        **picked(review, "added_lines", "attributed_lines", "cost_usd"),
        "commits": len(review["commits"]),
        "sessions": [
            {**cite(client, it["link_id"]), **picked(it, "lines", "qualification", "tests", "cost_usd")}
            for it in review["sessions"][:LISTED]
        ],
        "link": review["page"] and client.site + review["page"],
        **quoted(24_000, review="\n".join(_plain_text(review))),
    }


def prompt_lines(prompt: Prompt, length: int = TEXT_LENGTH) -> list[str]:
    """Returns the prompt, and then what explains it."""
    lines = [f'"{figures.one_line(prompt["text"], length) or ""}"']
    if proposal := prompt.get("proposal"):
        lines.append(f'in reply to (inferred): "{proposal["text"]}"')
    if request := prompt.get("request"):
        lines.append(f'after the request (inferred): "{figures.one_line(request["text"], length)}"')
    return lines


def tests_line(work: SessionWork) -> str:
    if not (run := work["test_run"]):
        return "No tests ran after its last edit."
    if run["result"] == "unknown":
        result = "ran after its last edit, with no recorded result"
    else:
        result = f"{run['result']} after its last edit"
    return f"Tests {result}{marked(run['qualification'])}: {run['command']}"


def cost_line(work: SessionWork) -> str:
    cost = figures.bounded_dollars(work["cost_usd"], work["cost_is_partial"])
    if work["talks_counted"] == work["talks"]:
        return f"{cost} for the whole session"
    whole = figures.dollars(work["session_cost_usd"])
    return f"{cost} for {work['talks_counted']} of its {work['talks']} Talks; the whole session cost {whole}"


def share_text(share: Share) -> str:
    parts = [f"{share['copied_lines']:,} moved or copied"] if share["copied_lines"] else []
    parts += [f"{it['lines']:,} by the sub-agent {it['label'] or it['stream']}" for it in share["sub_agents"][:3]]
    if others := share["sub_agents"][3:]:
        parts.append(f"{len(others)} more sub-agents")
    return f"+{share['lines']:,} -{share['removed_lines']:,}" + (f" ({', '.join(parts)})" if parts else "")


def unattributed_line(file: FileShares) -> str:
    stretches = [str(first) if first == last else f"{first}-{last}" for first, last in file["unattributed"]]
    more = f" and {len(stretches) - LISTED_STRETCHES} more" if len(stretches) > LISTED_STRETCHES else ""
    count = file["added_lines"] - file["attributed_lines"]
    places = ", ".join(stretches[:LISTED_STRETCHES])
    return f"{file['path']}: {count:,} of {figures.counted(file['added_lines'], 'added line')}, at {places}{more}"


def _summary(review: Review) -> Iterator[str]:
    sessions, added = review["sessions"], review["added_lines"]
    size = f"{figures.counted(len(review['commits']), 'commit')}, {figures.counted(len(review['files']), 'file')}"
    yield f"{size}, +{added:,} -{review['removed_lines']:,}."
    if not sessions:
        yield "No recorded session wrote these commits."
        return
    writers = figures.counted(len(sessions), "session")
    yield f"{writers} wrote {review['attributed_lines']:,} of the {added:,} added lines."
    yield f"The session that edited last is {_short(review)(sessions[-1]['link_id'])}. {tests_line(sessions[-1])}"
    is_partial = any(it["cost_is_partial"] for it in sessions)
    yield f"Estimated cost: {figures.bounded_dollars(review['cost_usd'], is_partial)}."


def _sections(review: Review, with_prompts: bool) -> Iterator[_Section]:
    short, sessions = _short(review), review["sessions"]

    def by(shares: Sequence[Share]) -> list[str]:
        return [f"{short(it['link_id'])} {share_text(it)}" for it in shares]

    def per_session(title: str, lines: Callable[[ReviewedSession], list[list[str]]]) -> _Section:
        items = []
        for session in sessions:
            found, name = lines(session), short(session["link_id"])
            items += [_Item(f"{name}: {first}", rest) for first, *rest in found[:PER_SESSION]]
            if len(found) > PER_SESSION:
                items.append(_Item(f"{name}: and {len(found) - PER_SESSION} more"))
        return _Section(title, items)

    def remarks(found: Sequence[Remark]) -> list[list[str]]:
        said = (f': "{it["quote"]}"' if it["quote"] and with_prompts else "" for it in found)
        return [[f"{it['text']}{marked(it['qualification'])}{words}"] for it, words in zip(found, said, strict=True)]

    missing = [it for it in review["files"] if it["unattributed"]]
    missing.sort(key=lambda it: it["attributed_lines"] - it["added_lines"])
    files = sorted(review["files"], key=lambda it: -it["added_lines"] - it["removed_lines"])
    found = (
        per_session("Requests", lambda it: [*map(prompt_lines, it["requests"])] if with_prompts else []),
        _Section("Sessions", [_session_item(it, short(it["link_id"]), with_prompts) for it in sessions]),
        per_session("Tried and abandoned", lambda it: remarks(it["abandoned"])),
        per_session("Refused or corrected by the person", lambda it: remarks(it["corrections"])),
        per_session("Left open", lambda it: remarks(it["left_open"])),
        _limited("Lines that no recorded edit wrote", [_Item(unattributed_line(it)) for it in missing]),
        _limited("Commits", [_commit_item(it, by(it["sessions"])) for it in review["commits"]]),
        _limited("Files", [_Item(f"{it['path']} {_size(it)}", by(it["sessions"])) for it in files]),
        _Section("How the cost is counted", [_Item(review["cost_rule"])] if sessions else []),
    )
    return (it for it in found if it.items)


def _limited(title: str, items: Sequence[_Item]) -> _Section:
    note = f"And {len(items) - LISTED:,} more; --json has all." if len(items) > LISTED else ""
    return _Section(title, items[:LISTED], note)


def _session_item(session: ReviewedSession, name: str, with_prompts: bool) -> _Item:
    """Describes a session. Without prompts it has no title either, since a title is often the first prompt."""
    title = f" {figures.one_line(session['title'], 100)}" if session["title"] and with_prompts else ""
    wrote = f"Wrote {share_text(session)}, {session['qualification']}."
    return _Item(f"{name} ({session['runtime']}){title}", [wrote, tests_line(session), f"{cost_line(session)}."])


def _commit_item(commit: ReviewedCommit, writers: list[str]) -> _Item:
    heading = f"{(commit['sha'] or '')[:8]} {figures.one_line(commit.get('subject'), 100) or ''}"
    if commit.get("is_merge"):
        return _Item(f"{heading} (a merge)")
    size = f"(+{commit['added_lines']:,} -{commit['removed_lines']:,})"
    return _Item(f"{heading} {size}", writers or ["no recorded session"])


def _size(file: FileShares) -> str:
    return "(binary)" if file["binary"] else f"(+{file['added_lines']:,} -{file['removed_lines']:,})"


def _short(review: Review) -> Callable[[str], str]:
    """Returns a function that shortens the sessions' ids as far as they stay distinct."""
    ids = {it["link_id"] for it in review["sessions"]}
    length = next((size for size in (8, 13, 18) if len({it[:size] for it in ids}) == len(ids)), None)
    return lambda link_id: link_id[:length]


def _plain_text(review: Review) -> Iterator[str]:
    yield from _summary(review)
    for section in _sections(review, with_prompts=True):
        yield f"{section.title}:"
        yield from (f"- {'; '.join([it.text, *it.details])}" for it in section.items)


def _markdown(review: Review, client: Client, with_prompts: bool) -> Iterator[str]:
    yield f"## How {_escaped(review.get('range', ''))} was made\n"
    yield from (f"- {_escaped(it)}" for it in _summary(review))
    for section in _sections(review, with_prompts):
        is_folded = section.title in ("Commits", "Files")
        yield f"\n<details><summary>{section.title}</summary>\n" if is_folded else f"\n### {section.title}\n"
        for item in section.items:
            yield f"- {_escaped(item.text)}"
            yield from (f"  - {_escaped(it)}" for it in item.details)
        if section.note:
            yield f"\n{section.note}"
        if is_folded:
            yield "\n</details>"
    # A link to the local pages would lead nowhere for other readers.
    if review["page"] and client.is_remote:
        yield f"\n[Open these sessions in asz]({client.site}{review['page']})"


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", _HOME.sub("~", " ".join(text.split())))
    return _LINKED.sub(r"\g<0>&#8203;", text)
