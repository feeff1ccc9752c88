"""Writes a session's entries in the search index: one for each step, with all of its texts."""

import re
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import Connection, select

from asz_assembler.model import Step
from asz_assembler.records import MAIN, Category
from asz_collector.core.keys import SessionKey
from asz_collector.projections.base import Change, Projection, Rows, Subject
from asz_collector.projections.texts import searchable_refs
from asz_collector.store import bodies
from asz_collector.store.base import Store
from asz_collector.store.index.base import Entry
from asz_collector.store.index.words import mark, searchable
from asz_collector.store.schema.base import of_bound_session
from asz_collector.store.schema.search import documents

_STORED = select(documents.c.step, documents.c.digest).where(of_bound_session(documents))
# The numbers that a reading tool puts before each line would be a third of the index, and would break phrases.
_LINE_NUMBER = re.compile(r"\n *+[0-9]++[→\t]")


class Removal(NamedTuple):
    owner: str
    session: int
    step: str


class Search(Projection):
    name, version = "search", 2
    tables = (documents,)
    only_adds = True

    def __init__(self, subject: Subject, connection: Connection, has_rows: bool) -> None:
        super().__init__(subject, connection, has_rows)
        self._indexed = _stored(connection, subject.key) if has_rows else {}
        self._is_first_call = True
        self._named: tuple[Step | None, str] = (None, "")

    def project(self, change: Change) -> None:
        steps = self.subject.structure.steps
        changed = {step.id: step for step in map(steps.get, steps.before) if step}
        gone = set(self._indexed) if self._is_first_call else {old.id for old in steps.before.values() if old}
        self._is_first_call = False
        (was_first, had_names), (first, names) = self._named, self._name()
        if (was_first, had_names) != (first, names):
            changed = {it.id: it for it in (was_first, first) if it and it.id not in gone} | changed
        if change.is_stored:
            return
        for step_id in gone - changed.keys():
            self._remove(change, step_id)
        for step in changed.values():
            self._index(change, step, names if first and step.id == first.id else "")

    def _name(self) -> tuple[Step | None, str]:
        """Returns the step under which the session's id and title are indexed: its first that is not inherited."""
        structure, first = self.subject.structure, self._named[0]
        if first is None or any(number <= first.seq for _, number in structure.steps.before):
            streams = sorted(structure.streams.values(), key=lambda it: (it.id != MAIN, it.id))
            steps = (structure.steps.get((it.id, number)) for it in streams for number in range(it.steps))
            first = next((step for step in steps if step and not step.inherited), None)
        self._named = first, f"{self.subject.name.id}\n{structure.facts.title or ''}"
        return self._named

    def _index(self, change: Change, step: Step, names: str) -> None:
        refs = tuple(searchable_refs(step))
        if not refs and not names:
            self._remove(change, step.id)
            return
        digest = blake2b(bodies.encode((refs, step.time, names, step.kind, step.name)), digest_size=8).digest()
        if self._indexed.get(step.id) == digest:
            return
        self._remove(change, step.id)
        texts = [text for ref in refs if (text := change.texts.of(ref))]
        if step.request and step.request.category is Category.READ:
            texts = [_LINE_NUMBER.sub("\n", text) for text in texts]
        if texts or names:
            self._indexed[step.id] = digest
            marks = [mark("kind", step.kind.value), *([mark("tool", step.name)] if step.name else ())]
            words = searchable([*texts, names] if names else texts, marks)
            change.items.append(Entry(*self.subject.key, step.id, step.time or 0, digest, words))

    def _remove(self, change: Change, step_id: str) -> None:
        if self._indexed.pop(step_id, None):
            change.items.append(Removal(*self.subject.key, step_id))

    @classmethod
    def write(cls, store: Store, connection: Connection, items: Sequence[Entry | Removal]) -> None:
        store.search.drop_steps(connection, [it for it in items if isinstance(it, Removal)])
        store.search.add(connection, _entries(items))

    @classmethod
    def drop(cls, store: Store, connection: Connection, key: SessionKey, runtime: str) -> None:
        store.search.drop(connection, key)

    @classmethod
    def clear(cls, store: Store, connection: Connection) -> None:
        store.search.clear_index(connection)

    @classmethod
    def tidy(cls, store: Store) -> None:
        store.search.tidy()

    @classmethod
    def differences(
        cls, connection: Connection, key: SessionKey, rows: Rows, items: Sequence[Entry | Removal]
    ) -> Iterator[str]:
        if {it.step: it.digest for it in _entries(items)} != _stored(connection, key):
            yield "search entries"


def _entries(items: Sequence[Entry | Removal]) -> list[Entry]:
    """Returns the last item for each step, unless that item is a removal."""
    return [it for it in {it[:3]: it for it in items}.values() if isinstance(it, Entry)]


def _stored(connection: Connection, key: SessionKey) -> dict[str, bytes]:
    return {row.step: row.digest for row in connection.execute(_STORED, key._asdict())}
