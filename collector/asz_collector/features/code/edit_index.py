"""Loads the recorded edits that some commits may hold, and matches the commits against them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import ColumnElement, select

from asz_assembler.model import Step
from asz_collector.core.keys import SessionKey
from asz_collector.dialects.base import Edit
from asz_collector.features.code import commits, patches, paths
from asz_collector.features.code.changes import CommitChange, FileChange
from asz_collector.features.code.diffs import resolved_edits
from asz_collector.features.code.matching import CLOCK_SLACK_MS, FileMatch, RecordedEdit, match_commit
from asz_collector.projections.line_digests import changed_lines, is_distinctive, unpack
from asz_collector.projections.work import Form, indexed_name
from asz_collector.queries.lookup import Session
from asz_collector.queries.session.citations import open_sessions
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.structure import steps
from asz_collector.store.schema.work import edit_lines
from asz_collector.store.sql import AnyRow, select_in

MAX_EDITS_BY_NAME = 100_000  # The latest before the last commit.
MAX_EDITS_OF_OTHER_NAMES = 2000  # The latest before each commit.


class MatchedCommit(NamedTuple):
    change: CommitChange
    files: list[FileMatch]
    made_by: list[AnyRow]  # Rows of `commits`: the steps that ran the git command.


def match_commits(view: View, changes: Sequence[CommitChange]) -> list[MatchedCommit]:
    made = [commits.commit_rows(view, it.sha) if it.sha else [] for it in changes]
    committers = [{SessionKey.in_row(it): it.time for it in rows if it.time} for rows in made]
    ends = [
        max([it.committed, *by.values()]) if it.committed else None for it, by in zip(changes, committers, strict=True)
    ]
    index = _EditIndex(view, changes, ends)
    return [
        MatchedCommit(change, match_commit(change, by, index.of_file, index.with_lines), rows)
        for change, by, rows in zip(changes, committers, made, strict=True)
    ]


def edits_of_file(view: View, path: str) -> list[RecordedEdit]:
    """Returns the edits of files whose path ends with `path`, in order of time."""
    file = FileChange(path=path)
    return _EditIndex(view, [CommitChange(files=[file])], [None]).of_file(file)


def session_edits(session: Session) -> list[RecordedEdit]:
    """Returns all the edits of a session, in order of time."""
    query = select(edit_lines).where(session.owns(edit_lines))
    return sorted(map(_recorded, session.view.connection.execute(query)), key=_order)


class _EditIndex:
    def __init__(self, view: View, changes: Sequence[CommitChange], ends: Sequence[int | None]) -> None:
        self._view, self._ends = view, ends
        self._edits: dict[tuple[str, int, str, int], RecordedEdit] = {}
        wanted = {path for it in changes for file in it.files for path in file.paths}
        query = select(edit_lines).where(*self._until(None if None in ends else max(filter(None, ends), default=0)))
        query = query.order_by(edit_lines.c.time.desc().nulls_last()).limit(MAX_EDITS_BY_NAME)
        by_name: dict[str, dict[str, list[RecordedEdit]]] = defaultdict(lambda: defaultdict(list))
        names = {*map(indexed_name, wanted)}
        for row in select_in(view.connection, lambda some: query.where(edit_lines.c.name.in_(some)), names):
            by_name[row.name][row.path].append(self._edit(row))
        self._by_path: dict[str, list[RecordedEdit]] = {}
        for path in wanted:
            named = by_name[indexed_name(path)]
            found = [it for recorded in named if paths.is_same_file(recorded, path) for it in named[recorded]]
            self._by_path[path] = sorted(found, key=_order)
            self._complete_fragments(self._by_path[path])

    def of_file(self, file: FileChange) -> list[RecordedEdit]:
        return sorted({it for path in file.paths for it in self._by_path[path]}, key=_order)

    def with_lines(self, digests: Collection[int]) -> Iterable[RecordedEdit]:
        """Returns the recent edits of any file that added one of these lines."""
        return sorted({it for digest in digests for it in self._recent.get(digest, ())}, key=_order)

    @cached_property
    def _recent(self) -> dict[int, list[RecordedEdit]]:
        found: set[RecordedEdit] = set()
        covered_from = None
        for end in sorted(set(self._ends), key=lambda it: it or 2**62, reverse=True):
            if covered_from is None or (end or 0) < covered_from:
                query = select(edit_lines).where(*self._until(end), edit_lines.c.time.is_not(None))
                query = query.order_by(edit_lines.c.time.desc()).limit(MAX_EDITS_OF_OTHER_NAMES)
                loaded = [*map(self._edit, self._view.connection.execute(query))]
                found.update(loaded)
                # The newer half of what was loaded also serves the commits that were made meanwhile.
                covered_from = loaded[len(loaded) // 2].time if len(loaded) == MAX_EDITS_OF_OTHER_NAMES else 0
        by_line = defaultdict(list)
        for edit in found:
            for digest in filter(is_distinctive, edit.added_set):
                by_line[digest].append(edit)
        return by_line

    def _until(self, end: int | None) -> list[ColumnElement[bool]]:
        conditions = [self._view.visible(edit_lines)]
        if end is not None:
            conditions.append((edit_lines.c.time <= end + CLOCK_SLACK_MS) | edit_lines.c.time.is_(None))
        return conditions

    def _edit(self, row: AnyRow) -> RecordedEdit:
        if (key := (row.owner, row.session, row.step, row.position)) not in self._edits:
            self._edits[key] = _recorded(row)
        return self._edits[key]

    def _complete_fragments(self, edits: Sequence[RecordedEdit]) -> None:
        """Completes fragments of lines by replaying the edits, where their session wrote the whole file."""
        by_session: dict[SessionKey, list[RecordedEdit]] = defaultdict(list)
        for edit in edits:
            writes_whole_file = edit.form is not Form.FRAGMENT and not edit.removed
            if by_session[edit.session] or writes_whole_file:
                by_session[edit.session].append(edit)
        wanted = {key: found for key, found in by_session.items() if any(it.form is Form.FRAGMENT for it in found)}
        for key, session in open_sessions(self._view, wanted).items():
            for edit, whole in _replayed(session, wanted[key]):
                edit.added, edit.removed, edit.replacements = changed_lines(whole)
                edit.form = Form.LINES


def _replayed(session: Session, edits: Sequence[RecordedEdit]) -> Iterator[tuple[RecordedEdit, Edit]]:
    query = select(steps.c.id, steps.c.body).where(session.owns(steps))
    rows = select_in(session.view.connection, lambda some: query.where(steps.c.id.in_(some)), {it.step for it in edits})
    step_bodies = {it.id: it.body for it in rows}
    texts: dict[str, str | None] = {}
    for (step, recorded_path), group in groupby(edits, lambda it: (it.step, it.path)):
        path, recorded = paths.resolved(recorded_path, session.facts.cwd), list(group)
        before = texts.get(path)
        for edit in (it for it in resolved_edits(session, bodies.decode(Step, step_bodies[step])) if it.path == path):
            if edit.whole or (not edit.before and edit.diff is None):
                texts[path] = edit.after
            else:
                texts[path] = (known := texts.get(path)) and patches.applied(known, edit)
        if before and texts[path] and recorded[0].form is Form.FRAGMENT:
            yield recorded[0], Edit(path, before, texts[path], whole=True)
            yield from ((it, Edit(path)) for it in recorded[1:])


def _order(edit: RecordedEdit) -> tuple[int, SessionKey, int, str]:
    return edit.time, edit.session, edit.talk, edit.step


def _recorded(row: AnyRow) -> RecordedEdit:
    digests = unpack(row.added), unpack(row.removed), unpack(row.replacements)
    place = SessionKey.in_row(row), row.step, row.stream, row.talk, row.time or 0
    return RecordedEdit(*place, row.path, Form(row.form), *digests)
