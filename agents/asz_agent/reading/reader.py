"""Reads a source that is due into the spool, from every file or database that holds it."""

import contextlib
from pathlib import Path

from asz_agent.privacy.admission import Admission, Verdict
from asz_agent.privacy.content import ContentRule
from asz_agent.privacy.projects import UNKNOWN_PROJECT
from asz_agent.problems import Problems
from asz_agent.reading.batches import Cutter
from asz_agent.reading.cursor import Cursor, Job, Name
from asz_agent.reading.databases import Database, DatabaseUnreadable, RowReader, version_signature
from asz_agent.reading.files import COMPRESSED, UNREADABLE, OpenFile, explain, file_stat, is_fresh, signature
from asz_agent.reading.json_lines import NoRecords
from asz_agent.reading.ledger import Ledger, Place
from asz_agent.reading.recent import RecentFiles
from asz_agent.reading.tailing import Tailer, find_holder, is_same_file
from asz_agent.runtimes import all_runtimes, fields_of
from asz_agent.runtimes.base import RowSource, Runtime
from asz_agent.runtimes.rows import RowsFromFiles
from asz_agent.shipping.spool import Spool
from asz_proto.session_data_pb2 import SHAPE_ROWS


class Reader:
    def __init__(
        self,
        ledger: Ledger,
        spool: Spool,
        cutter: Cutter,
        admission: Admission,
        content: ContentRule,
        problems: Problems,
    ) -> None:
        self._ledger, self._admission, self._content, self._problems = ledger, admission, content, problems
        self._rows = RowReader(ledger, spool, cutter)
        self.tailer = Tailer(ledger, spool, cutter)
        self.recent = RecentFiles()
        # The sessions that a database has listed and that are not read yet, by name and path.
        self.listed: dict[tuple[Name, str], RowSource] = {}
        # For each file that may be read, whether its text may be too. A deleted file can no longer show its project.
        self._permitted: dict[str, bool] = {}

    def read(self, name: Name) -> Job:
        yield from self._read_departed(name)
        places = self._present(name)
        claimed = [cursor.path for cursor in self._ledger.cursors(name)]
        # A file that has a cursor goes first, so that others are compared with all of it.
        for place in sorted(places, key=lambda place: not any(is_same_file(place.path, path) for path in claimed)):
            if place.signature is not None:
                continue
            try:
                if isinstance(runtime := _runtime(place), RowsFromFiles):
                    yield from self._read_file_as_rows(runtime, place)
                elif place.shape == SHAPE_ROWS:
                    yield from self._read_rows(place)
                else:
                    yield from self._read_file(place, [other.path for other in places if other is not place])
                self._problems.clear(place.path)
            except FileNotFoundError:
                self._ledger.drop_place(place)
            except (*UNREADABLE, DatabaseUnreadable, NoRecords) as error:
                self._problems.report(place.path, f"cannot be read: {explain(error)}")
                stat = file_stat(place.path)
                self._ledger.put_place(place._replace(signature=stat and signature(stat), doubtful=True))

    def can_read_again(self, cursor: Cursor) -> bool:
        """Says whether the bytes up to the cursor are still on this machine, outside the spool."""
        places = self._present(cursor.name)
        if not places or places[0].shape == SHAPE_ROWS:
            return bool(places)
        search = find_holder(cursor, places[0].shape, [place.path for place in places])
        while True:
            try:
                next(search)
            except StopIteration as result:
                return result.value is not None

    def _present(self, name: Name) -> list[Place]:
        """Returns a source's places. It drops those that are gone, and a compressed file beside its plain one."""
        places = []
        for place in self._ledger.places(name):
            if not file_stat(place.path):
                self._ledger.drop_place(place)
                self._problems.clear(place.path)
            elif place.path.endswith(COMPRESSED) and file_stat(place.path.removesuffix(COMPRESSED)):
                self._ledger.drop_place(place)
            else:
                places.append(place)
        return places

    def _read_departed(self, name: Name) -> Job:
        """Reads the rest of the files that were deleted, moved or replaced while the agent held them open."""
        while departed := self.recent.departed(name):
            file, cursors = departed[0], self._ledger.cursors(name)
            place = self._ledger.place(name, file.path)
            is_permitted = not self._admission or file.path in self._permitted
            if place and is_permitted and (not cursors or any(cursor.path == file.path for cursor in cursors)):
                with contextlib.suppress(*UNREADABLE, NoRecords):
                    verdict = self._admission.of_content(_runtime(place), file, place.shape)
                    text = self._content.text_admission.of_content(_runtime(place), file, place.shape)
                    if self._content.text_admission and not self._permitted.get(file.path):
                        text = Verdict(0, UNKNOWN_PROJECT)
                    yield from self.tailer.read(place, file, [], self._content.limits(verdict, text))
            self.recent.release(name)

    def _read_file(self, place: Place, others: list[str]) -> Job:
        with contextlib.closing(OpenFile(place.path)) as file:
            before = signature(file.stat())
            verdict = self._admission.of_file(_runtime(place), file, place.shape)
            text = self._content.text_admission.of_file(_runtime(place), file, place.shape)
            limits = self._content.limits(verdict, text)
            if verdict.end == 0:
                self._permitted.pop(place.path, None)
                is_settled = verdict.objection not in (None, UNKNOWN_PROJECT)
            elif limits.text_end == 0 and _is_only_text(place):  # Nothing is sent, since even its name may be private.
                is_settled = text.objection != UNKNOWN_PROJECT
            else:
                if self._admission or self._content.text_admission:
                    self._permitted[place.path] = not text.objection
                is_settled = yield from self.tailer.read(place, file, others, limits)
        # A change during the read leaves the place due.
        after = file_stat(place.path)
        if after and signature(after) == before:
            self._ledger.put_place(place._replace(signature=before, doubtful=not is_settled))

    def _read_file_as_rows(self, runtime: RowsFromFiles, place: Place) -> Job:
        path = Path(place.path)
        before = path.stat()
        source = runtime.source_of(path)._replace(modified_ms=before.st_mtime_ns // 1_000_000)
        text = Verdict(None, self._content.text_admission.objection_to_rows(runtime, source))
        if not (objection := self._admission.objection_to_rows(runtime, source)):
            yield from self._rows.read(place, source, runtime.rows_in(path).rows, self._content.limits(Verdict(), text))
        if signature(path.stat()) == signature(before):
            is_doubtful = is_fresh(before) or objection == UNKNOWN_PROJECT
            self._ledger.put_place(place._replace(signature=signature(before), doubtful=is_doubtful))

    def _read_rows(self, place: Place) -> Job:
        database = Database(_runtime(place), place.path)
        if not (source := self.listed.pop((place.name, place.path), None) or database.source_named(place.name)):
            self._ledger.drop_place(place)
            return
        if not self._admission.objection_to_rows(database.runtime, source):
            text = Verdict(None, self._content.text_admission.objection_to_rows(database.runtime, source))
            yield from self._rows.read(place, source, database.rows(source), self._content.limits(Verdict(), text))
        if (place.name, place.path) not in self.listed:
            self._ledger.put_place(place._replace(signature=version_signature(source), doubtful=False))


def _runtime(place: Place) -> Runtime:
    return all_runtimes()[place.name.partition("/")[0]]


def _is_only_text(place: Place) -> bool:
    runtime, kind, _ = place.name.split("/", 2)
    return fields_of(runtime, kind) is None
