"""Computes an embedding for each Talk's prompt and reply, newest session first.

It is slow, so it runs outside the rounds of assembly. It begins with a store's first search by meaning.
"""

import time
from collections.abc import Callable, Iterator
from hashlib import blake2b
from itertools import islice

from sqlalchemy import Connection, exists, select

from asz_assembler.model import Step, StepKind, Talk
from asz_assembler.records import MAIN
from asz_collector.core.keys import SessionKey
from asz_collector.core.settings import Settings
from asz_collector.projections import embedder
from asz_collector.projections.embedder import Embedder
from asz_collector.projections.texts import Texts
from asz_collector.store import bodies, open_store
from asz_collector.store.base import Lock, Store
from asz_collector.store.schema.base import meta, of_session, same_session
from asz_collector.store.schema.search import embedded, embeddings
from asz_collector.store.schema.structure import sessions, steps, talks

TALKS_PER_COMMIT = 16
SESSIONS_PER_QUERY = 200

_IS_WANTED = ("search_by_meaning", "on")
_PROMPT_AND_REPLY_KINDS = [it.value for it in (StepKind.INPUT, StepKind.COMMAND, StepKind.TEXT, StepKind.NODE)]


def is_wanted(store: Store) -> bool:
    return embedder.is_loaded() or (_is_enabled(store) and embedder.is_installed())


def fill(store: Store, model: str, seconds: float, progress: Callable[[int, int], None] = lambda *_: None) -> bool:
    """Computes missing embeddings for about `seconds` at most, and returns whether there may be more to do."""
    loaded = embedder.load(model)
    if not _is_enabled(store):
        with store.write() as connection:
            store.put(connection, meta, [_IS_WANTED])
    deadline = time.monotonic() + seconds
    is_done = exists().where(
        same_session(embedded, sessions), embedded.c.revision == sessions.c.revision, embedded.c.model == loaded.number
    )
    due = select(*sessions.c["owner", "session"]).where(sessions.c.talks > 0, ~is_done)
    while time.monotonic() < deadline:
        with store.read() as connection:
            rows = connection.execute(due.order_by(sessions.c.last_activity.desc()).limit(SESSIONS_PER_QUERY)).all()
        for number, row in enumerate(rows):
            progress(number, len(rows))
            while time.monotonic() < deadline and _fill_some(store, loaded, SessionKey(*row)):
                pass
        if len(rows) < SESSIONS_PER_QUERY:
            break
    return time.monotonic() >= deadline


def fill_existing(settings: Settings, seconds: float, progress: Callable[[int, int], None] = lambda *_: None) -> None:
    """Like `fill`, for a command that only reads and so must not create a store."""
    open_store(settings.store, read_only=True).close()
    with open_store(settings.store) as store:
        fill(store, settings.meaning_model, seconds, progress)


def _is_enabled(store: Store) -> bool:
    with store.read() as connection:
        return connection.scalar(select(meta.c.value).where(meta.c.name == _IS_WANTED[0])) is not None


def _fill_some(store: Store, model: Embedder, key: SessionKey) -> bool:
    """Embeds some of a session's Talks, and returns whether more are left."""
    session = select(*sessions.c["runtime", "revision", "talks"]).where(of_session(sessions, key))
    with store.read() as connection:
        if not (before := connection.execute(session).first()):
            return False
        stored = select(embeddings.c.talk, embeddings.c.digest).where(of_session(embeddings, key))
        had = {row.talk: row.digest for row in connection.execute(stored)}
        prompts = select(talks.c.body).where(of_session(talks, key), talks.c.stream == MAIN, talks.c.talks > 0)
        own = [bodies.decode(Talk, it) for it in connection.scalars(prompts.order_by(talks.c.number.desc()))]
        texts = Texts(connection, key.owner, before.runtime)
        changed = ((it, digest) for it in own if had.get(it.id) != (digest := _digest(model, it)))
        said = (
            (it, digest, found)
            for it, digest in changed
            if (found := list(_prompt_and_reply(connection, key, texts, it)))
        )
        some = list(islice(said, TALKS_PER_COMMIT))
    rows = [
        (*key, step.id, talk.id, step.time or 0, model.number, digest, model.packed(text))
        for talk, digest, found in some
        for step, text in found
    ]
    is_last = len(some) < TALKS_PER_COMMIT
    with store.write([key.owner], durable=False, locks=[Lock.STRUCTURE]) as connection:
        # The session may have been forgotten, or masked again, since its text was read.
        if connection.execute(session).first() != before:
            return False
        old = [*(talk.id for talk, _, _ in some), *(had.keys() - {it.id for it in own})]
        for talk_id in had.keys() & set(old):
            connection.execute(embeddings.delete().where(of_session(embeddings, key), embeddings.c.talk == talk_id))
        store.put(connection, embeddings, rows)
        if is_last:
            store.put(connection, embedded, [(*key, model.number, before.revision, before.talks)])
    return not is_last


def _digest(model: Embedder, talk: Talk) -> bytes:
    return blake2b(bodies.encode((model.number, talk.input, talk.reply)), digest_size=8).digest()


def _prompt_and_reply(connection: Connection, key: SessionKey, texts: Texts, talk: Talk) -> Iterator[tuple[Step, str]]:
    within = (
        steps.c.stream == MAIN,
        steps.c.number.between(talk.first_seq, talk.last_seq),
        steps.c.kind.in_(_PROMPT_AND_REPLY_KINDS),
    )
    found = connection.scalars(select(steps.c.body).where(of_session(steps, key), *within)).all()
    for step in (bodies.decode(Step, it) for it in found):
        if step.content and step.content in (talk.input, talk.reply) and (text := texts.of(step.content)):
            yield step, text
