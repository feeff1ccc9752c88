"""Leads from lines of a file to the steps that wrote them, by what git says of each and by the recorded edits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from asz_assembler.model import Step
from asz_collector.core.clock import rfc3339
from asz_collector.core.keys import SessionKey
from asz_collector.dialects.base import Edit
from asz_collector.features.code import commits, files, patching, paths
from asz_collector.features.code.recorded_edits import edits_of
from asz_collector.features.code.types import Author, Blame, Blamed, Line
from asz_collector.queries.lookup import Session
from asz_collector.queries.parameters import Filters
from asz_collector.queries.session.citations import named, open_sessions, prompt_of
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.sql import AnyRow

MAX_SESSIONS = 200  # The latest that changed the file.
# A shorter line, such as a closing brace, is anybody's. It matches only together with a neighbour.
DISTINCT_LENGTH = 12
PIECE_LENGTH = 4
CLOCK_SLACK_MS = 300_000


class _Writing(NamedTuple):
    """An edit that added some lines."""

    key: SessionKey
    row: AnyRow
    time: int  # At most the session's last activity, which is always plausible.
    is_new: bool  # What it replaced is known, so the lines were not there before.
    neighbours: frozenset[tuple[str, str]]


class _Written(NamedTuple):
    lines: dict[str, list[_Writing]]  # By their text, without the space around it.
    pieces: list[tuple[str, _Writing]]  # The ends of a replaced text, which can be parts of lines.


def blame(view: View, lines: Sequence[Line]) -> Blame:
    opened: dict[SessionKey, Session] = {}
    written = {path: _writings(view, path, opened) for path in {it.path for it in lines}}
    made = {sha: commits.commit_rows(view, commits.checked(sha)) for sha in {it.sha for it in lines} if sha}
    authors: dict[tuple[SessionKey, str], Author] = {}
    blamed = []
    for line in lines:
        makers = {SessionKey.in_row(it): it for it in made.get(line.sha or "", ())}
        whole, pieces = written[line.path]
        found = _best(line, whole.get(line.text.strip(), []), makers)
        if found is None:
            holds = [
                it for text, it in pieces if text in line.text and (it.key in makers or len(text) >= DISTINCT_LENGTH)
            ]
            found = _best(line, holds, makers)
        answer = Blamed(line=line.number, text=line.text, sha=line.sha, written_by=None, qualification=None, basis="")
        if found is None:
            answer["basis"] = "no recorded edit of an agent wrote it" + ", though a session committed it" * bool(makers)
        else:
            if (place := (found.key, found.row.step)) not in authors:
                authors[place] = _author(opened[found.key], found.row)
            is_tied = found.key in makers and found.is_new and not makers[found.key].inferred
            answer["written_by"], answer["qualification"] = authors[place], "observed" if is_tied else "inferred"
            answer["basis"] = "its session made the commit" if found.key in makers else "the text alone matches"
        blamed.append(answer)
    return Blame(lines=blamed)


def _best(line: Line, writings: list[_Writing], makers: dict[SessionKey, AnyRow]) -> _Writing | None:
    text = line.text.strip()
    pairs = {
        it for it in ((line.above.strip(), text), (text, line.below.strip())) if sum(map(len, it)) >= DISTINCT_LENGTH
    }
    ranked = []
    for it in writings:
        time, maker, beside = it.time, makers.get(it.key), len(pairs & it.neighbours)
        latest = maker.time if maker else line.committed and line.committed + CLOCK_SLACK_MS
        if time <= (latest or time) and (maker or beside or len(text) >= DISTINCT_LENGTH):
            ranked.append(((maker is not None, it.is_new, beside, time), it))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _writings(view: View, path: str, opened: dict[SessionKey, Session]) -> _Written:
    touches = files.touches(view, path, Filters())[:MAX_SESSIONS]
    opened |= open_sessions(view, {it.key for it in touches} - opened.keys())
    found = _Written(defaultdict(list), [])
    for key, rows in files.edit_rows(view, path, touches, Filters()).items():
        for row, edit in _edits(opened[key], rows):
            signed = patching.lines_of(patching.shown(edit))
            after = [line[1:].strip() for line in signed if line.startswith(("+", " "))]
            added = {line[1:].strip() for line in signed if line.startswith("+")}
            is_new = edit.whole or edit.before is not None or edit.diff is not None
            time = min(row.time or 0, opened[key].row.last_activity)
            writing = _Writing(key, row, time, is_new, frozenset(pairwise(after)))
            for text in added:
                found.lines[text].append(writing)
            if edit.before and not edit.whole:
                ends = added & {*after[:1], *after[-1:]}
                found.pieces.extend((it, writing._replace(is_new=False)) for it in ends if len(it) >= PIECE_LENGTH)
    return found


def _edits(session: Session, rows: Sequence[AnyRow]) -> Iterator[tuple[AnyRow, Edit]]:
    """An edit can name a part of a line. Where earlier ones have told the file's text, it is given by whole lines."""
    texts: dict[str, str | None] = {}
    for row in rows:
        path = paths.resolved(row.path, session.facts.cwd)
        for edit in edits_of(session, bodies.decode(Step, session.step(row.step).body)):
            if edit.path != path:
                continue
            if edit.whole or (not edit.before and edit.diff is None):
                texts[path] = edit.after
                yield row, edit
            else:
                before = texts.get(path)
                texts[path] = after = before and patching.applied(before, edit)
                yield row, Edit(path, before, after, whole=True) if after else edit


def _author(session: Session, row: AnyRow) -> Author:
    prompt = prompt_of(session, row.stream, row.talk)
    return Author(**named(session), step=row.step, stream=row.stream, time=rfc3339(row.time), prompt=prompt)
