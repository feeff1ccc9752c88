"""Leads from lines of a file to the edits that wrote them."""

from collections.abc import Sequence

from asz_collector.core.keys import SessionKey
from asz_collector.features.code import attribution, commits, files
from asz_collector.features.code.attribution import Authors
from asz_collector.features.code.changes import CommitChange, FileChange
from asz_collector.features.code.edit_index import MatchedCommit, edits_of_file, match_commits
from asz_collector.features.code.matching import CLOCK_SLACK_MS, FileMatch, RecordedEdit
from asz_collector.features.code.types import NO_WRITER, Blame, Blamed, Line, LineAuthors, WrittenLines
from asz_collector.projections.line_digests import is_distinctive, line_digest, total_weight
from asz_collector.projections.work import Form
from asz_collector.queries.view import View


def line_authors(view: View, changes: Sequence[CommitChange]) -> LineAuthors:
    """Returns the edit behind each line that these commits add."""
    matched = match_commits(view, changes)
    authors = Authors(view, matched)
    numbers: dict[RecordedEdit, int] = {}
    written = []
    for position, commit in enumerate(matched):
        for file in commit.files:
            for first, last, at in attribution.stretches(file):
                if edit := file.writers[at]:
                    known, basis = attribution.certainty(commit, edit, at in file.copied)
                    lines = WrittenLines(
                        commit=position,
                        path=file.change.path,
                        first=first,
                        last=last,
                        author=numbers.setdefault(edit, len(numbers)),
                        qualification=known,
                        basis=basis,
                    )
                    written.append(lines)
    return LineAuthors(authors=[*map(authors.author, numbers)], stretches=written)


def blame_text(view: View, line: Line) -> Blame:
    """Blames one line whose commit's other lines are not known. A short line needs a neighbour that matches too."""
    files.check_path(line.path)
    made = commits.commit_rows(view, commits.checked(line.sha)) if line.sha else []
    committers = {SessionKey.in_row(it): it.time for it in made}
    digest, neighbours = line_digest(line.text), {line_digest(line.above), line_digest(line.below)}

    def may_have_written(edit: RecordedEdit) -> bool:
        latest = committers.get(edit.session) or (line.committed and line.committed + CLOCK_SLACK_MS)
        is_telling = is_distinctive(digest) or total_weight(neighbours & edit.added_set) >= 0.5
        is_earlier = not latest or edit.time <= latest
        return digest in edit.added_set and is_earlier and (is_telling or edit.session in committers)

    answer = Blamed(
        line=line.number, text=line.text, sha=line.sha, written_by=None, qualification=None, basis=NO_WRITER
    )
    if found := list(filter(may_have_written, edits_of_file(view, line.path.strip()))):
        edit = max(found, key=lambda it: (it.session in committers, it.form is not Form.OVERWRITE, it.time))
        commit = MatchedCommit(CommitChange(sha=line.sha), [FileMatch(FileChange(path=line.path), [edit])], made)
        answer["written_by"] = Authors(view, [commit]).author(edit)
        answer["qualification"], answer["basis"] = attribution.certainty(commit, edit, is_copy=False)
    return Blame(lines=[answer])
