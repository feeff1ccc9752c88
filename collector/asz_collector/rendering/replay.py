"""What the templates of a session draw from. Talks and steps are cut into pages at fixed numbers.

A page therefore keeps its address while a session grows, and the browser fetches only those that are in view.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from sqlalchemy import Executable, select

from asz_assembler.model import Run, Talk
from asz_assembler.records import MAIN
from asz_collector.core.errors import NotFound
from asz_collector.queries import evidence, findings, lineage, overview, structure, talks
from asz_collector.queries.lookup import Session
from asz_collector.queries.parameters import Paging
from asz_collector.queries.view import Json
from asz_collector.rendering.environment import session_url, url
from asz_collector.store import bodies
from asz_collector.store.schema import structure as tables
from asz_collector.store.sql import AnyRow

TALKS_A_PAGE = 20
STEPS_A_PAGE = 100
SHOWN_CHARACTERS = 20_000
SHOWN_RECORDS = 8
SHOWN_UNPLACED = 100


class Replay:
    def __init__(self, session: Session, *, offline: bool = False) -> None:
        self.session = session
        self.offline = offline
        """An export has no server to fetch from, so it holds everything."""
        self.text_limit = None if offline else SHOWN_CHARACTERS
        self.stream = MAIN
        self.talk_number: int | None = None
        self.step_number: int | None = None
        self.selected: str | None = None

    def show_stream(self, stream: str) -> "Replay":
        if stream != MAIN and stream not in self.streams:
            raise NotFound("stream not found")
        self.stream = stream
        return self

    def show_talk(self, talk_id: str) -> "Replay":
        row = talks.find_talk(self.session, talk_id)
        self.stream, self.talk_number, self.selected = row.stream, row.number, row.id
        return self

    def show_step(self, step_id: str) -> "Replay":
        row = talks.find_step(self.session, step_id)
        self.stream, self.talk_number, self.step_number, self.selected = row.stream, row.talk, row.number, row.id
        return self

    @cached_property
    def about(self) -> Json:
        return structure.describe_session(self.session)

    @cached_property
    def streams(self) -> dict[str, Json]:
        return {stream["id"]: stream for stream in self.about["streams"]}

    @cached_property
    def relations(self) -> defaultdict[str, list[Json]]:
        """By the id of each step or stream that they join, or may join."""
        found = defaultdict(list)
        for relation in self.about["relations"]:
            for end in (relation["from"], relation["to"], *relation["candidates"]):
                if end:
                    found[end["id"]].append(relation)
        return found

    def tree(self) -> Iterator[tuple[int, Json]]:
        """Every stream after its parent, with its depth."""
        children = defaultdict(list)
        for stream in self.streams.values():
            children[stream["parent"]].append(stream)
        seen = set()
        # Streams that are left after the roots name each other as parents.
        waiting = [(0, stream) for stream in (*children[None], *self.streams.values())][::-1]
        while waiting:
            depth, stream = waiting.pop()
            if stream["id"] not in seen:
                seen.add(stream["id"])
                yield depth, stream
                waiting += [(depth + 1, child) for child in reversed(children[stream["id"]])]

    def link(self, kind: str, target: str) -> str:
        """To one of the `streams`, `talks` or `steps`."""
        return f"#{target}" if self.offline else session_url(self.about["link_id"], kind, target)

    def part(self, *path: str, **query: Any) -> str:
        return url("/parts" + session_url(self.about["link_id"], *path), query)

    def api(self, *path: str, **query: Any) -> str:
        return url("/api" + session_url(self.about["link_id"], *path), query)

    def talk_pages(self, stream: str) -> Iterator[Json]:
        count = self.streams[stream]["talk_count"] if stream in self.streams else 0
        return self._pages(0, count - 1, TALKS_A_PAGE, self.talk_number or 0)

    def step_pages(self, talk: Json) -> Iterator[Json]:
        wanted = (self.step_number or talk["first_step"]) if talk["number"] == self.talk_number else None
        return self._pages(talk["first_step"], talk["last_step"], STEPS_A_PAGE, wanted)

    def _pages(self, first: int, last: int, size: int, wanted: int | None) -> Iterator[Json]:
        for start in range(first, last + 1, size):
            inline = self.offline or (wanted is not None and start <= wanted < start + size)
            yield {"start": start, "rows": min(size, last + 1 - start), "inline": inline}

    def talks(self, stream: str, start: int) -> list[Json]:
        """The talk before the page is read too, to tell whether the first one opens a segment."""
        table = tables.talks
        query = select(table).where(self.session.owns(table), table.c.stream == stream).order_by(table.c.number)
        rows = self.session.view.connection.execute(
            query.where(table.c.number.between(start - 1, start + TALKS_A_PAGE - 1))
        ).all()
        described, segment = talks.describe_talks(self.session, rows), None
        for talk, row in zip(described, rows, strict=True):
            body = bodies.decode(Talk, row.body)
            opens_segment = segment is not None and talk["segment"] not in (None, segment)
            talk |= {"first_step": body.first_seq, "last_step": body.last_seq, "opens_segment": opens_segment}
            segment = talk["segment"] or segment
        return [talk for talk in described if talk["number"] >= start]

    def steps(self, stream: str, talk: int, start: int) -> list[Json]:
        """A step that begins a run after the first has that run's `trigger`."""
        table, runs = tables.steps, tables.runs
        query = select(table).where(self.session.owns(table), table.c.stream == stream, table.c.talk == talk)
        query = query.where(table.c.number.between(start - 1, start + STEPS_A_PAGE - 1)).order_by(table.c.number)
        steps = [talks.describe_step(self.session, row, self.text_limit) for row in self._all(query)]
        wanted = runs.c.stream == stream, runs.c.number.in_({step["run"] for step in steps})
        triggers = {run.ordinal: run.trigger for run in structure.objects(self.session, runs, Run, *wanted)}
        for before, step in pairwise(steps):
            step["trigger"] = triggers[step["run"]] if step["run"] != before["run"] else None
        return [step for step in steps if step["number"] >= start]

    def _all(self, query: Executable) -> Sequence[AnyRow]:
        return self.session.view.connection.execute(query).all()

    def step(self, step_id: str) -> Json:
        return talks.describe_step(self.session, talks.find_step(self.session, step_id), self.text_limit)

    def step_ids(self, stream: str, numbers: list[int]) -> list[str]:
        table = tables.steps
        query = select(table.c.id).where(
            self.session.owns(table), table.c.stream == stream, table.c.number.in_(numbers)
        )
        return [row.id for row in self._all(query.order_by(table.c.number))]

    def sent(self, step_id: str) -> Json:
        return evidence.step_content(self.session, step_id, evidence.ContentPiece(part="sent"))

    def records(self, locations: list[Json]) -> list[Json]:
        wanted = (evidence.RecordAt(**location) for location in locations[:SHOWN_RECORDS])
        return [evidence.raw_record(self.session, at, SHOWN_CHARACTERS) for at in wanted]

    def findings(self) -> list[Json]:
        return findings.session_findings(self.session)

    def lineage(self) -> Json:
        return lineage.describe_lineage(self.session)

    def files(self) -> Any:
        return overview.changed_files(self.session)["files"]

    def unplaced(self) -> Json:
        return structure.list_unplaced(self.session, Paging(limit=SHOWN_UNPLACED))
