"""Decides which recorded edit wrote each line of a commit. It sees only digests, and reads no store.

An edit is a candidate if it changed the same file before the commit. Its evidence is the weight of the lines that it
shares with the commit, where a long line counts 1, a short one little, and one that the file held already nothing.
A session is named only if its edits together have enough evidence. Its edits then take their distinctive lines, and
from there the common lines next to those. docs/review.md gives the measured accuracy.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from asz_collector.core.keys import SessionKey
from asz_collector.features.code.changes import CommitChange, FileChange
from asz_collector.features.code.paths import is_same_file
from asz_collector.projections.line_digests import is_distinctive, total_weight, weight
from asz_collector.projections.work import Form

CLOCK_SLACK_MS = 5000  # git rounds its times down to a second.
RECENT_MS = 86_400_000
MAX_COPY_SOURCES = 100  # The latest edits that share a line with a file.

# Evidence is counted in long lines.
STRONG = 3.0  # Enough in any commit.
FAIR = 1.0  # Enough for an edit of the last day, or for a good share of the commit.
SLIGHT = 0.15  # Enough for a replacement that is nearly all of the commit, or if the session also made the commit.
COPIED_BLOCK = 2.0  # The least that counts as a copy from another file.

LITTLE, GOOD_SHARE, MOST, NEARLY_ALL = 0.05, 0.2, 0.5, 0.8


@dataclass(eq=False)
class RecordedEdit:
    session: SessionKey
    step: str
    stream: str
    talk: int
    time: int
    path: str
    form: Form
    added: Sequence[int]
    removed: Sequence[int]
    replacements: Sequence[int]

    @cached_property
    def added_set(self) -> frozenset[int]:
        return frozenset(self.added)

    @cached_property
    def removed_set(self) -> frozenset[int]:
        return frozenset(self.removed)

    @cached_property
    def weight(self) -> float:
        return total_weight(self.added_set | self.removed_set)


@dataclass
class FileMatch:
    change: FileChange
    writers: list[RecordedEdit | None]  # For each added line.
    removers: Counter[RecordedEdit] = field(default_factory=Counter)  # How many lines each edit removed.
    copied: set[int] = field(default_factory=set)  # The added lines that their edit wrote in another place.


@dataclass
class _Candidate:
    edit: RecordedEdit
    evidence: set[int]  # The digests that it shares with the commit and that prove something.
    fit: float  # The share of the edit that the commit holds.


EditsOfFile = Callable[[FileChange], Iterable[RecordedEdit]]
EditsWithLines = Callable[[Collection[int]], Iterable[RecordedEdit]]


def match_commit(
    commit: CommitChange, committers: Mapping[SessionKey, int], of_file: EditsOfFile, with_lines: EditsWithLines
) -> list[FileMatch]:
    """Matches a commit's lines.

    `committers` gives the time at which each session ran the git command, by its own clock.
    """

    def is_earlier(edit: RecordedEdit) -> bool:
        latest = committers.get(edit.session) or (commit.committed and commit.committed + CLOCK_SLACK_MS)
        return latest is None or edit.time <= latest

    candidates = [_candidates(commit, it, filter(is_earlier, of_file(it))) for it in commit.files]
    moved = {digest for it in commit.files for digest in it.removed}
    for file, found in zip(commit.files, candidates, strict=True):
        explained = {digest for it in found for digest in it.evidence}
        unexplained = {*filter(is_distinctive, file.added)} - explained - moved - {*file.repeated}
        if total_weight(unexplained) >= STRONG:
            found += _under_other_names(commit, file, unexplained, filter(is_earlier, with_lines(unexplained)))
    while True:
        matches = [_assign(commit, *it) for it in zip(commit.files, candidates, strict=True)]
        thin = _thin_sessions(commit, committers, matches, candidates)
        if not thin:
            break
        candidates = [[it for it in found if it.edit.session not in thin] for found in candidates]
    credited = sum(it.removers.total() + sum(map(bool, it.writers)) for it in matches)
    if credited <= LITTLE * sum(len(it.added) + len(it.removed) for it in commit.files):
        _credit_copies(commit, matches, lambda digests: filter(is_earlier, with_lines(digests)))
    return matches


def _credit_copies(commit: CommitChange, matches: Sequence[FileMatch], with_lines: EditsWithLines) -> None:
    """Credits the lines that a commit moves or copies from what one session had just written, such as its plan."""
    copies: dict[SessionKey, dict[tuple[int, int], RecordedEdit]] = defaultdict(dict)
    for position, match in enumerate(matches):
        wanted = {*filter(is_distinctive, match.change.added)} - {*match.change.reformatted}
        recent = [it for it in with_lines(wanted) if _is_timely(commit, it)]
        for edit in recent[-MAX_COPY_SOURCES:]:
            copies[edit.session] |= {(position, at): edit for at in _copied_lines(match, edit, wanted)}
    best = max(copies.values(), key=len, default={})
    if total_weight({matches[position].change.added[at] for position, at in best}) >= STRONG:
        for (position, at), edit in best.items():
            matches[position].writers[at] = edit
            matches[position].copied.add(at)


def _copied_lines(match: FileMatch, edit: RecordedEdit, wanted: set[int]) -> Iterator[int]:
    added = match.change.added
    least = 0.5 if is_same_file(edit.path, match.change.path) else COPIED_BLOCK
    if total_weight(wanted & edit.added_set) < least:
        return
    blocks = groupby(range(len(added)), lambda at: added[at] in edit.added_set and not match.writers[at])
    for is_shared, group in blocks:
        block = list(group)
        if is_shared and total_weight(wanted.intersection(added[at] for at in block)) >= least:
            yield from block


def _is_timely(commit: CommitChange, edit: RecordedEdit) -> bool:
    """Says whether the edit is from the day before the commit was first made.

    Others often share lines with it by chance.
    """
    return commit.authored is None or -CLOCK_SLACK_MS <= commit.authored - edit.time <= RECENT_MS


def _candidates(commit: CommitChange, file: FileChange, edits: Iterable[RecordedEdit]) -> list[_Candidate]:
    """Finds the candidates among the edits, which are given in order of time."""
    added, removed, replacements = set(file.added), set(file.removed), {it for _, it in file.replacements}
    new = added - set(file.repeated)
    most_of_file = max(FAIR, MOST * total_weight(new))
    found = []
    removed_later: dict[SessionKey, set[int]] = defaultdict(set)
    for edit in reversed(list(edits)):
        gone = edit.added_set & removed_later[edit.session]
        removed_later[edit.session] |= edit.removed_set
        wrote, took = added & edit.added_set, removed & edit.removed_set
        replaced = replacements.intersection(edit.replacements)
        if not (wrote or took or replaced):
            continue
        # What the session itself replaced before the commit is not expected in it.
        expected = edit.weight - total_weight(gone - wrote - edit.removed_set)
        fit = total_weight(wrote | took) / expected if expected >= SLIGHT / 2 else 0.0
        # A line that the commit only moves or indents proves something if the edit did just that to it.
        evidence = (wrote & new) | {it for it in took if it in wrote or it not in added}
        if replaced and not evidence:
            fit, evidence = len(replaced) / len(edit.replacements), replaced
        # The text of an overwrite also holds the lines that it left alone.
        if edit.form is Form.OVERWRITE and total_weight(evidence) >= FAIR:
            fit = max(fit, MOST)
        if fit >= MOST or total_weight(evidence & new) >= (FAIR if _is_timely(commit, edit) else most_of_file):
            found.append(_Candidate(edit, evidence, fit))
    return found[::-1]


def _under_other_names(
    commit: CommitChange, file: FileChange, unexplained: set[int], edits: Iterable[RecordedEdit]
) -> list[_Candidate]:
    """Finds edits under an earlier name.

    A file that was renamed before the commit holds nearly all that the edit wrote.
    """
    added = set(file.added)
    edits = list(edits)
    renamed = {
        (it.session, it.path)
        for it in edits
        if total_weight(unexplained & it.added_set) >= STRONG
        and total_weight(added & it.added_set) >= NEARLY_ALL * total_weight(it.added_set)
    }
    return _candidates(commit, file, (it for it in edits if (it.session, it.path) in renamed))


def _thin_sessions(
    commit: CommitChange,
    committers: Collection[SessionKey],
    matches: Sequence[FileMatch],
    candidates: Sequence[Sequence[_Candidate]],
) -> set[SessionKey]:
    """Returns the sessions that got lines on too little evidence. Lines that went to another session do not count."""
    by_session: dict[SessionKey, list[_Candidate]] = defaultdict(list)
    for match, found in zip(matches, candidates, strict=True):
        credited = {*match.writers, *match.removers}
        for candidate in found:
            if candidate.edit in credited:
                by_session[candidate.edit.session].append(candidate)
    lines = Counter(it.session for match in matches for it in (*match.writers, *match.removers.elements()) if it)
    changed = sum(len(it.added) + len(it.removed) for it in commit.files)

    def has_enough(session: SessionKey, found: Sequence[_Candidate]) -> bool:
        share, evidence = lines[session] / changed, total_weight({digest for it in found for digest in it.evidence})
        is_timely = any(it.evidence and _is_timely(commit, it.edit) for it in found)
        if session in committers:
            return evidence >= SLIGHT or any(it.fit >= NEARLY_ALL for it in found)
        # Short lines are enough where they replace others, which ties the edit to one place.
        if share >= NEARLY_ALL and evidence >= SLIGHT and any(it.edit.removed for it in found):
            return is_timely or evidence > SLIGHT
        if share >= GOOD_SHARE:
            return evidence >= (FAIR / 2 if share >= MOST and is_timely else FAIR)
        # Two sessions can well remove the same lines, so a minor author needs lines that it added.
        whole = [it for it in found if is_timely or it.fit >= NEARLY_ALL]
        written = total_weight({digest for it in whole for digest in it.evidence - it.edit.removed_set})
        return written >= (FAIR if is_timely else STRONG) or (is_timely and evidence >= STRONG)

    return {session for session, found in by_session.items() if not has_enough(session, found)}


def _assign(commit: CommitChange, file: FileChange, candidates: Sequence[_Candidate]) -> FileMatch:
    def rank(it: _Candidate) -> tuple[bool, bool, bool, int]:
        # An edit between the first commit and a rebase can repeat lines that were there already.
        is_before_author = commit.authored is None or it.edit.time <= commit.authored + CLOCK_SLACK_MS
        return it.edit.form is not Form.OVERWRITE, bool(it.evidence), is_before_author, it.edit.time

    ranked = sorted(candidates, key=rank, reverse=True)
    match = FileMatch(file, _Lines(file, ranked).assign() if ranked else [None] * len(file.added))
    left = Counter(file.removed)
    for edit in (it.edit for it in ranked):
        took = Counter(edit.removed) & left
        if not took and edit.form is Form.FRAGMENT:  # It names only a part of each line that it replaced.
            took_count = sum(match.writers[at] is edit for at, _ in file.replacements)
        else:
            took_count = took.total()
        if took_count := min(took_count, len(file.removed) - match.removers.total()):
            match.removers[edit] = took_count
        left -= took
    return match


class _Lines:
    """Hands out the added lines of one file. An edit gets a line no more often than it wrote it."""

    def __init__(self, file: FileChange, ranked: Sequence[_Candidate]) -> None:
        self._file, self._ranked = file, ranked
        self._writers: list[RecordedEdit | None] = [None] * len(file.added)
        self._unused = {it.edit: Counter(it.edit.added) for it in ranked}
        self._numbers = file.line_numbers()
        self._places: dict[int, list[int]] = defaultdict(list)
        for at, digest in enumerate(file.added):
            self._places[digest].append(at)

    def assign(self) -> list[RecordedEdit | None]:
        repeated = set(self._file.repeated)

        def is_unique(_: _Candidate, digest: int) -> bool:
            return is_distinctive(digest) and len(self._places[digest]) == 1 and digest not in repeated

        def is_evidence(candidate: _Candidate, digest: int) -> bool:
            return digest in candidate.evidence and weight(digest) > 0 and candidate.fit >= MOST

        def is_likely(candidate: _Candidate, digest: int) -> bool:
            return candidate.edit.form is not Form.OVERWRITE and (candidate.fit >= NEARLY_ALL or is_distinctive(digest))

        self._take(is_unique)
        self._grow()
        self._take(is_evidence)
        self._take_replacements()
        self._grow()
        self._take(is_likely)
        self._grow(also=set(self._file.removed))
        return self._writers

    def _take(self, may_take: Callable[[_Candidate, int], bool]) -> None:
        for candidate in self._ranked:
            unused = self._unused[candidate.edit]
            for digest in (digest for digest in unused.keys() & self._places.keys() if may_take(candidate, digest)):
                free = [at for at in self._places[digest] if self._writers[at] is None]
                for at in free[: max(unused[digest], 0)]:
                    self._give(at, candidate.edit)

    def _take_replacements(self) -> None:
        writers = {digest: it.edit for it in reversed(self._ranked) for digest in it.edit.replacements}
        for at, digest in self._file.replacements:
            if at < len(self._writers) and self._writers[at] is None:
                self._writers[at] = writers.get(digest)

    def _grow(self, also: Collection[int] = ()) -> None:
        """Gives a line to the edit that wrote its neighbour.

        git and the edit can disagree on which brace is the new one, so a short line in `also` needs only the neighbour.
        """
        count = len(self._writers)
        for step, places in ((1, range(1, count)), (-1, range(count - 2, -1, -1))):
            for at in places:
                edit, digest = self._writers[at - step], self._file.added[at]
                if edit is None or self._writers[at] or self._numbers[at] != self._numbers[at - step] + step:
                    continue
                if self._unused[edit][digest] > 0 or (digest in also and not weight(digest)):
                    self._give(at, edit)

    def _give(self, at: int, edit: RecordedEdit) -> None:
        self._writers[at] = edit
        self._unused[edit][self._file.added[at]] -= 1
