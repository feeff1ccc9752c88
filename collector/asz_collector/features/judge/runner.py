"""Gives sessions to a model with a rubric, and stores its verdicts as scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
from sqlalchemy import ColumnElement, Connection, select

from asz_agent.privacy.redaction import Masker
from asz_assembler.records import Usage
from asz_collector.annotations import storage, verdicts
from asz_collector.annotations.storage import Annotation
from asz_collector.annotations.verdicts import Details, Seen
from asz_collector.core import figures
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import BadRequest
from asz_collector.core.keys import SessionKey
from asz_collector.core.settings import Settings
from asz_collector.core.settings.judge import JudgeSettings
from asz_collector.features.annotations import editing
from asz_collector.features.judge import ledger, models, prompting, rubric
from asz_collector.features.judge.clients import ClaudeCode, Codex
from asz_collector.features.judge.endpoints import EndpointModel
from asz_collector.features.judge.models import RETRIES, Model, NoVerdict, Unusable
from asz_collector.features.judge.prompting import Question
from asz_collector.features.judge.rubric import Rubric
from asz_collector.features.judge.transcript import record_of
from asz_collector.projections.rules import stored_rules
from asz_collector.queries.lookup import Session, activity_conditions, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import View, viewing
from asz_collector.store.base import Store
from asz_collector.store.schema.annotations import annotations
from asz_collector.store.schema.base import of_session, same_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow
from asz_collector.upkeep.text_removal import has_no_text

# Ids and JSON take more tokens than prose does.
BYTES_PER_TOKEN = 2.5
FAILURE_PAUSE_MS = 6 * 3_600_000
_SHORTEST_RECORD_BYTES = 2000


class AlreadyClaimed(NoVerdict):
    """Another process is already asking for this verdict."""


@dataclass(frozen=True)
class Case:
    """One session under one rubric, as it would be sent."""

    session: AnyRow
    question: Question
    seen: Seen

    @property
    def key(self) -> SessionKey:
        return SessionKey.in_row(self.session)

    @property
    def input_tokens(self) -> int:
        return round(len((self.question.system + self.question.message).encode()) / BYTES_PER_TOKEN)


def open_model(settings: JudgeSettings) -> Model:
    if settings.uses_client:
        return Codex(settings) if settings.provider == "codex" else ClaudeCode(settings)
    return EndpointModel(settings)


class Judge:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings, self.model = store, settings, settings.judge.name
        self.rubrics = list({it.name: it for it in map(rubric.load, settings.judge.rubrics)}.values())
        self._masker = Masker(settings.mask_patterns, enabled=settings.mask)
        with store.read() as connection:
            self._pricer = stored_rules(connection).pricer
        if any(self._room(it) < _SHORTEST_RECORD_BYTES for it in self.rubrics):
            raise BadRequest("context_tokens: the rubric and the answer leave no room for a session")

    def due_under(self, view: View, filters: Filters) -> list[tuple[SessionKey, Rubric]]:
        listed = [] if filters.session else [sessions.c.listed]
        return self.due(view, *listed, *session_conditions(view, filters), *activity_conditions(filters))

    def due(self, view: View, *conditions: ColumnElement[bool]) -> list[tuple[SessionKey, Rubric]]:
        """Returns the sessions that have text and lack a current verdict of this model under a rubric, newest first."""
        chosen = select(*sessions.c["owner", "session", "steps", "last_activity"]).where(*conditions, ~has_no_text())
        own = select(*annotations.c["owner", "session"], *annotations.c[Annotation._fields])
        own = own.join(sessions, same_session(annotations, sessions)).where(*conditions)
        held = view.connection.execute(own.where(annotations.c.author == verdicts.author_of(self.model)))
        given = {(it.owner, it.session, it.name): Annotation.in_row(it) for it in held}
        return [
            (SessionKey.in_row(row), it)
            for row in view.connection.execute(chosen.order_by(sessions.c.last_activity.desc(), sessions.c.session))
            for it in self.rubrics
            if not _is_current(given.get((row.owner, row.session, it.name)), it, row)
        ]

    def cases(self, due: list[tuple[SessionKey, Rubric]]) -> Iterator[Case]:
        """Reads each session when its turn comes, so that no snapshot stays open while the model works."""
        for key, asked in due:
            with viewing(self.store, self.settings) as view:
                row = view.connection.execute(select(sessions).where(of_session(sessions, key))).first()
                record = row and record_of(Session(view, row), self._room(asked))
            if row and record and record.steps:
                # It may have been stored under older masking patterns.
                text = self._masker.mask(record.text.encode())[0].decode(errors="replace")
                yield Case(row, Question(asked, text, record.steps), record.seen)

    def cost(self, input_tokens: int, output_tokens: int | None = None) -> int | None:
        """Returns the cost in billionths of a dollar, or None for a model without a price."""
        output = models.usual_output_tokens(self.settings.judge) if output_tokens is None else output_tokens
        return self._pricer.cost(self.model, Usage(input=input_tokens, output=output), now_ms())

    def decide(self, model: Model, case: Case, *, is_asked: bool = True) -> Annotation | None:
        """Judges a case. Returns None if it has been judged meanwhile. A NoVerdict is recorded, and then raised."""
        attempt = self._try(case)
        lease_ms = round(2 * prompting.ANSWERS * (RETRIES + 1) * (self.settings.judge.timeout + 60) * 1000)
        with self.store.write([case.key.owner]) as connection:
            editing.check_filed(connection, case.key)
            if self._is_decided(connection, case):
                return None
            if not ledger.claim(self.store, connection, attempt, lease_ms, is_asked=is_asked):
                raise AlreadyClaimed(
                    f"another process is judging it; if that was killed, wait {figures.duration(lease_ms)}"
                )
        error, pause_ms = None, 0
        try:
            verdict = self._verdict(case, prompting.ask(model, case.question, may_raise_limit=is_asked))
            with editing.changing(self.store, case.key) as connection:
                storage.remove(connection, case.key, [verdict.id])
                storage.put(self.store, connection, case.key, [verdict])
        except NoVerdict as raised:
            error, pause_ms = str(raised), 0 if isinstance(raised, Unusable) else FAILURE_PAUSE_MS
            raise
        finally:
            with self.store.write([case.key.owner]) as connection:
                ledger.release(connection, attempt, error, pause_ms)
        return verdict

    def put_off(self, case: Case, why: str) -> None:
        with self.store.write([case.key.owner]) as connection:
            if ledger.claim(self.store, connection, self._try(case), 0, is_asked=False):
                ledger.release(connection, self._try(case), why, FAILURE_PAUSE_MS)

    def _try(self, case: Case) -> ledger.Try:
        return ledger.Try(case.key, case.question.rubric.name, self.model)

    def _room(self, asked: Rubric) -> int:
        """Returns the bytes that are left for the session.

        A provider's own models have room for their reasoning too.
        """
        own = self.settings.judge
        answer = models.output_limit(own) if own.base_url else models.ANSWER_TOKENS
        whole = (own.context_tokens - answer) * BYTES_PER_TOKEN
        return int(whole) - len(prompting.instructions(asked).encode()) - 300

    def _is_decided(self, connection: Connection, case: Case) -> bool:
        asked, held = case.question.rubric, storage.of(connection, case.key, with_derived=False)
        return any(_is_current(it, asked, case.session) for it in held if it.id == self._id(asked))

    def _id(self, asked: Rubric) -> str:
        return storage.id_of("", "score", asked.name, "", verdicts.author_of(self.model))

    def _verdict(self, case: Case, answer: prompting.Answer) -> Annotation:
        asked, extent = case.question.rubric, verdicts.extent_of(case.session)
        details = Details(answer.reason, answer.steps, self.model, asked.version, case.seen, extent)
        encoded = msgspec.json.encode(details).decode()
        author, label = verdicts.author_of(self.model), asked.scores[answer.score]
        verdict = Annotation(
            self._id(asked), "", "score", asked.name, label, answer.score, author, "judge", now_ms(), encoded
        )
        return storage.masked(verdict, self._masker)


def _is_current(verdict: Annotation | None, asked: Rubric, session: AnyRow) -> bool:
    if verdict is None:
        return False
    details = Details.of(verdict)
    return details.rubric_version == asked.version and not details.is_stale(session)
