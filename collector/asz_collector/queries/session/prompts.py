"""Finds the prompt behind a step, with the proposal or earlier request that explains a prompt such as "yes"."""

from functools import cached_property

from sqlalchemy import select

from asz_assembler.model import Stream, Talk, TalkKind
from asz_assembler.records import MAIN
from asz_collector.core.clock import rfc3339
from asz_collector.dialects.kit.markup import plan_heading
from asz_collector.projections.short_text import one_line
from asz_collector.queries.lookup import Session
from asz_collector.queries.session import prompt_wording
from asz_collector.queries.types import Known, Prompt, Quote
from asz_collector.store import bodies
from asz_collector.store.schema.structure import steps, streams, talks

PROMPT_LENGTH = 300
MAX_TALKS_BACK = 20


class Prompts:
    """The prompts of one session. It caches what it has read, so use one for all the session's steps."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._texts: dict[int, str] = {}
        self._explained: dict[tuple[int, int], Prompt] = {}

    @cached_property
    def talks(self) -> dict[int, Talk]:
        """Returns the Talks of the main stream by their ordinals, in order."""
        query = select(talks.c.body).where(self.session.owns(talks), talks.c.stream == MAIN).order_by(talks.c.number)
        found = (bodies.decode(Talk, it) for it in self.session.view.connection.scalars(query))
        return {it.ordinal: it for it in found}

    @cached_property
    def streams(self) -> dict[str, Stream]:
        query = select(streams.c.body).where(self.session.owns(streams))
        return {it.id: it for it in (bodies.decode(Stream, it) for it in self.session.view.connection.scalars(query))}

    @cached_property
    def _starting_talks(self) -> dict[str, int]:
        asked = [it for it in reversed(self.talks.values()) if it.input and it.started is not None]
        starting = {
            name: next((talk.ordinal for talk in asked if (talk.started or 0) <= (it.started or 0)), None)
            for name, it in self.streams.items()
        }
        return {name: ordinal for name, ordinal in starting.items() if ordinal is not None}

    def main_talk(self, stream: str, talk: int) -> int | None:
        """Returns the main Talk for a step. A sub-agent's work belongs to the Talk that was running when it began."""
        return talk if stream == MAIN else self._starting_talks.get(stream)

    def behind(self, stream: str, talk: int) -> Prompt | None:
        """Returns what the person asked, for a step in this stream and Talk."""
        ordinal = self.main_talk(stream, talk)
        found = None if ordinal is None else self.talks.get(ordinal)
        return self.explained(found, "observed" if stream == MAIN else "inferred") if found and found.input else None

    def explained(self, talk: Talk, known: Known = "observed", length: int = PROMPT_LENGTH) -> Prompt:
        """Returns the prompt of a main Talk. One that says nothing alone also has `proposal` and `request`."""
        if (talk.ordinal, length) not in self._explained:
            self._explained[talk.ordinal, length] = self._explain(talk, length)
        return {**self._explained[talk.ordinal, length], "qualification": known}

    def text(self, talk: Talk) -> str:
        if talk.ordinal not in self._texts:
            self._texts[talk.ordinal] = self.session.evidence.text(talk.input) or ""
        return self._texts[talk.ordinal]

    def _explain(self, talk: Talk, length: int) -> Prompt:
        typed = self._quote(talk, length)
        prompt = Prompt(step=typed["step"], text=typed["text"], time=rfc3339(talk.started), qualification="observed")
        if prompt_wording.stands_alone(self.text(talk)):
            return prompt
        nearest = (self.talks.get(at) for at in range(talk.ordinal - 1, talk.ordinal - 1 - MAX_TALKS_BACK, -1))
        earlier = [it for it in nearest if it and it.kind is TalkKind.PROMPT and (talk.rewound or not it.rewound)]
        if earlier and (reply := self.session.evidence.text(earlier[0].reply)):
            proposed = one_line(prompt_wording.accepted_part(self.text(talk), reply, length), length)
            prompt["proposal"] = Quote(step=self.reply_step(earlier[0]), text=proposed)
        if request := next((it for it in earlier if prompt_wording.stands_alone(self.text(it))), None):
            prompt["request"] = self._quote(request, length)
        return prompt

    def _quote(self, talk: Talk, length: int) -> Quote:
        """Quotes a Talk's prompt. A Talk's id is one letter, followed by the id of the step that opened it."""
        heading = plan_heading(self.text(talk))
        return Quote(
            step=talk.id[1:],
            text=one_line(
                f"Implement the plan: {heading.removeprefix('Plan: ')}" if heading else self.text(talk), length
            ),
        )

    def reply_step(self, talk: Talk) -> str:
        query = select(steps.c.id).where(self.session.owns(steps), steps.c.stream == MAIN, steps.c.talk == talk.ordinal)
        query = query.where(steps.c.number.between(talk.first_seq, talk.last_seq), steps.c.kind == "text")
        return self.session.view.connection.scalar(query.order_by(steps.c.number.desc()).limit(1)) or talk.id[1:]
