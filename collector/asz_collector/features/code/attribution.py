"""Sums up which sessions, sub-agents and prompts account for the lines of matched commits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from asz_assembler.records import MAIN
from asz_collector.core.clock import rfc3339
from asz_collector.core.keys import SessionKey
from asz_collector.features.code.edit_index import MatchedCommit
from asz_collector.features.code.matching import FileMatch, RecordedEdit
from asz_collector.features.code.types import (
    Author,
    Contribution,
    FileShares,
    LineCounts,
    PromptShare,
    Share,
    SubAgent,
)
from asz_collector.projections.short_text import one_line
from asz_collector.projections.work import Form
from asz_collector.queries.session.citations import names, open_sessions
from asz_collector.queries.session.prompts import Prompts
from asz_collector.queries.types import Known
from asz_collector.queries.view import View

COMMITTED = "its edit has the same text, and it made the commit"
SAME_TEXT = "its edit has the same text, and came before the commit"
NOT_COMMITTED = "its edit has the same text"
COPIED = "it wrote the same text in another place, shortly before"


class Authors:
    """The sessions that some matches credit."""

    def __init__(self, view: View, matched: Iterable[MatchedCommit]) -> None:
        opened = open_sessions(view, {edit.session for it in matched for edit in credited(it.files)})
        self.names = names(view, opened.values())
        self.prompts = {key: Prompts(it) for key, it in opened.items()}
        view.opened.update((it.row.owner, it.row.native_id) for it in opened.values())

    def author(self, edit: RecordedEdit) -> Author:
        prompt = self.prompts[edit.session].behind(edit.stream, edit.talk)
        time = rfc3339(edit.time or None)
        return Author(**self.names[edit.session], step=edit.step, stream=edit.stream, time=time, prompt=prompt)

    def shares(self, files: Sequence[FileMatch]) -> dict[SessionKey, Share]:
        """Returns each session's share, the main author first."""
        added: dict[SessionKey, Counter[str]] = defaultdict(Counter)
        removed, copied = Counter[SessionKey](), Counter[SessionKey]()
        for file in files:
            for edit, count in Counter(filter(None, file.writers)).items():
                added[edit.session][edit.stream] += count
            for edit, count in file.removers.items():
                removed[edit.session] += count
                added[edit.session][edit.stream] += 0  # A stream that only removed lines is listed too.
            copied.update(it.session for at in file.copied if (it := file.writers[at]))
        return {
            key: self.share(key, added[key], removed[key], copied[key])
            for key in sorted(added, key=lambda key: (-added[key].total() - removed[key], key))
        }

    def share(self, key: SessionKey, by_stream: Counter[str], removed: int = 0, copied: int = 0) -> Share:
        return Share(
            session_id=self.names[key]["session_id"],
            link_id=self.names[key]["link_id"],
            lines=by_stream.total(),
            removed_lines=removed,
            copied_lines=copied,
            sub_agents=[
                SubAgent(stream=stream, label=self._label(key, stream), lines=count)
                for stream, count in by_stream.most_common()
                if stream != MAIN
            ],
        )

    def contributions(self, commit: MatchedCommit) -> list[Contribution]:
        found: list[Contribution] = []
        for key, share in self.shares(commit.files).items():
            known, basis = session_certainty(commit, key)
            prompts = self._prompt_shares(key, commit.files)
            found.append({**self.names[key], **share, "qualification": known, "basis": basis, "prompts": prompts})
        return found

    def file_shares(self, file: FileMatch) -> FileShares:
        return FileShares(
            path=file.change.path,
            **line_counts([file]),
            binary=file.change.binary,
            sessions=list(self.shares([file]).values()),
            unattributed=[(first, last) for first, last, at in stretches(file) if file.writers[at] is None],
        )

    def _prompt_shares(self, key: SessionKey, files: Sequence[FileMatch]) -> list[PromptShare]:
        prompts, lines = self.prompts[key], Counter(it for file in files for it in file.writers)
        by_talk: dict[int | None, list[RecordedEdit]] = defaultdict(list)
        for edit in sorted((it for it in credited(files) if it.session == key), key=lambda it: (it.time, it.step)):
            by_talk[prompts.main_talk(edit.stream, edit.talk)].append(edit)
        return [
            PromptShare(
                prompt=prompts.behind(edits[0].stream, edits[0].talk),
                lines=sum(lines[it] for it in edits),
                steps=list(dict.fromkeys(it.step for it in edits)),
            )
            for edits in by_talk.values()
        ]

    def _label(self, key: SessionKey, stream: str) -> str | None:
        found = self.prompts[key].streams.get(stream)
        return (found and one_line(found.label or found.role)) or None


def credited(files: Iterable[FileMatch]) -> set[RecordedEdit]:
    return {edit for it in files for edit in {*it.writers, *it.removers} if edit}


def line_counts(files: Sequence[FileMatch]) -> LineCounts:
    return LineCounts(
        added_lines=sum(len(it.change.added) for it in files),
        removed_lines=sum(len(it.change.removed) for it in files),
        attributed_lines=sum(len(it.writers) - it.writers.count(None) for it in files),
    )


def certainty(commit: MatchedCommit, edit: RecordedEdit, is_copy: bool) -> tuple[Known, str]:
    """Says how certain an attribution is, and why.

    It is "observed" only if the session made the edit and its git command printed the commit's hash.
    """
    if is_copy:
        return "inferred", COPIED
    made = [it for it in commit.made_by if SessionKey.in_row(it) == edit.session]
    if not made:
        return "inferred", SAME_TEXT if commit.change.sha else NOT_COMMITTED
    is_observed = edit.form is not Form.OVERWRITE and not all(it.inferred for it in made)
    return "observed" if is_observed else "inferred", COMMITTED


def session_certainty(commit: MatchedCommit, key: SessionKey) -> tuple[Known, str]:
    found = set()
    for file in commit.files:
        uses = {(edit, at in file.copied) for at, edit in enumerate(file.writers)}
        uses |= {(edit, False) for edit in file.removers}
        found |= {certainty(commit, edit, is_copy) for edit, is_copy in uses if edit and edit.session == key}
    return max(found, key=lambda it: (it[0] == "observed", it[1] != COPIED))


def stretches(file: FileMatch) -> Iterator[tuple[int, int, int]]:
    """Yields the first and last line number, and the first line's index, of each run of lines with one writer."""
    numbers = file.change.line_numbers()
    for _, group in groupby(range(len(numbers)), lambda at: (numbers[at] - at, file.writers[at], at in file.copied)):
        places = list(group)
        yield numbers[places[0]], numbers[places[-1]], places[0]
