"""The prompts, files and commands that cost most, with the steps that show it."""

import heapq
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from asz_assembler.records import MAIN
from asz_collector.core.counters import NANO
from asz_collector.core.keys import SessionKey
from asz_collector.features.cost.types import CitedStep, CostlyItem, CostlyPrompt, SessionIds
from asz_collector.projections.cost import PROMPT
from asz_collector.projections.short_text import one_line
from asz_collector.queries.cost_rows import selected_items, total
from asz_collector.queries.lookup import link_ids
from asz_collector.queries.parameters import Filters
from asz_collector.queries.session.citations import open_sessions
from asz_collector.queries.session.prompts import Prompts
from asz_collector.queries.view import View
from asz_collector.store.schema.base import of_bound_session
from asz_collector.store.schema.cost import cost_items
from asz_collector.store.schema.structure import sessions

LISTED = 5
CITED_STEPS = 3
PROMPT_LENGTH = 120
# A prompt's cost includes its sub-agents, so the costliest prompts are looked for in the sessions of this many Talks.
_CANDIDATE_TALKS = 12

_COLUMN = cost_items.c
_IDS = select(*sessions.c["owner", "session", "runtime", "native_id"]).where(of_bound_session(sessions))


class Item(NamedTuple):
    owner: str
    session: int
    step: str
    name: str
    size: int
    cost: int


class Items:
    """The items that pass the filters."""

    def __init__(self, view: View, filters: Filters) -> None:
        self.view, self.filters = view, filters
        self._selected = selected_items(view, filters)
        self._known_ids: dict[SessionKey, SessionIds] = {}

    def rows(self, kind: str, *where: ColumnElement[bool]) -> Sequence[Item]:
        query = select(*_COLUMN[Item._fields]).where(_COLUMN.kind == kind, *where, *self._selected)
        return sorted(map(Item._make, self.view.connection.execute(query).all()))

    def cite(self, rows: Sequence[Item], count: int = CITED_STEPS) -> list[CitedStep]:
        """Cites the costliest of these items."""
        costliest = heapq.nlargest(count, rows, key=attrgetter("cost", "step"))
        return [CitedStep(**self._ids(SessionKey.in_row(row)), step=row.step) for row in costliest]

    def _ids(self, key: SessionKey) -> SessionIds:
        if key not in self._known_ids:
            row = self.view.connection.execute(_IDS, key._asdict()).one()
            self._known_ids[key] = SessionIds(session_id=row.native_id, link_id=link_ids(self.view, [row])[key])
        return self._known_ids[key]

    def costliest(self, kind: str) -> list[CostlyItem]:
        cost = total(_COLUMN.cost).label("cost")
        query = select(_COLUMN.name, func.count().label("times"), total(_COLUMN.size).label("tokens"), cost)
        query = query.where(_COLUMN.kind == kind, *self._selected).group_by(_COLUMN.name)
        found = self.view.connection.execute(query.order_by(cost.desc(), _COLUMN.name).limit(LISTED)).all()
        rows = self.rows(kind, _COLUMN.name.in_([it.name for it in found]))
        return [
            CostlyItem(
                name=it.name,
                count=it.times,
                tokens=it.tokens,
                cost_usd=it.cost / NANO,
                steps=self.cite([row for row in rows if row.name == it.name], 1),
            )
            for it in found
            if it.cost
        ]

    def costliest_prompts(self) -> list[CostlyPrompt]:
        keys, cost = _COLUMN["owner", "session", "stream", "talk"], total(_COLUMN.cost).label("cost")
        by_talk = select(*keys, cost).where(_COLUMN.kind == PROMPT, *self._selected).group_by(*keys)
        top = self.view.connection.execute(by_talk.order_by(cost.desc(), *keys).limit(_CANDIDATE_TALKS)).all()
        opened = open_sessions(self.view, map(SessionKey.in_row, top))
        prompts = {key: Prompts(session) for key, session in opened.items()}
        costs: Counter[tuple[SessionKey, int]] = Counter()
        for row in self.view.store.select_owned(self.view.connection, by_talk, _COLUMN.session, opened):
            if (talk := prompts[key := SessionKey.in_row(row)].main_talk(row.stream, row.talk)) is not None:
                costs[key, talk] += row.cost
        found: list[CostlyPrompt] = []
        for key, talk in sorted(costs, key=lambda place: (-costs[place], place)):
            if len(found) < LISTED and costs[key, talk] and (prompt := prompts[key].behind(MAIN, talk)):
                request = prompt.get("request")
                text = f"{one_line(prompt['text'], 40)} (after: {request['text']})" if request else prompt["text"]
                text, cost_usd = one_line(text, PROMPT_LENGTH), costs[key, talk] / NANO
                found.append(CostlyPrompt(**self._ids(key), step=prompt["step"], text=text, cost_usd=cost_usd))
        return found
