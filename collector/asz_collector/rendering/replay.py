"""Provides the data for a session's templates.

Talks and steps are split into pages at fixed numbers. A page therefore keeps its URL while a session grows, and the
browser fetches only the pages that are in view.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from asz_assembler.records import MAIN
from asz_collector.queries import annotations, findings, talks
from asz_collector.queries.lookup import Session
from asz_collector.queries.parameters import Paging
from asz_collector.queries.session import evidence, overview, relatives, structure, windows
from asz_collector.queries.session.parameters import ContentPiece, RecordAt
from asz_collector.queries.session.resume import resume_command
from asz_collector.queries.session.story import Stories
from asz_collector.queries.types import Json
from asz_collector.rendering import pieces
from asz_collector.rendering.environment import session_url, url

TALKS_A_PAGE = 20
STEPS_A_PAGE = 100
SHOWN_RECORDS = 8
SHOWN_UNPLACED = 100


class Replay:
    def __init__(self, session: Session, *, offline: bool = False) -> None:
        self.session = session
        self.offline = offline
        """An export has no server to fetch from, so it holds everything."""
        self.text_limit = None if offline else pieces.FIRST
        self.stream = MAIN
        self.talk_number: int | None = None
        self.step_number: int | None = None
        self.selected: str | None = None

    def show_stream(self, stream: str) -> "Replay":
        self.stream = MAIN if stream == MAIN else self.session.stream(stream).id
        return self

    def show_talk(self, talk_id: str) -> "Replay":
        row = self.session.talk(talk_id)
        self.stream, self.talk_number, self.selected = row.stream, row.number, row.id
        return self

    def show_step(self, step_id: str) -> "Replay":
        row = self.session.step(step_id)
        self.stream, self.talk_number, self.step_number, self.selected = row.stream, row.talk, row.number, row.id
        return self

    @cached_property
    def about(self) -> Json:
        return structure.summarise_session(self.session)

    @cached_property
    def streams(self) -> dict[str, Json]:
        """The streams by id, each with a unique `name`."""
        found = structure.describe_streams(self.session)
        names = [
            "Main agent" if it["id"] == MAIN else it["label"] or it["role"] or f"Sub-agent {it['id']}" for it in found
        ]
        uses, used = Counter(names), Counter[str]()
        for stream, name in zip(found, names, strict=True):
            used[name] += 1
            stream["name"] = f"{name} ({used[name]})" if uses[name] > 1 else name
        return {stream["id"]: stream for stream in found}

    @cached_property
    def relations(self) -> defaultdict[str, list[Json]]:
        """The relations, by the id of each step or stream that they join or may join."""
        found = defaultdict(list)
        for relation in structure.list_relations(self.session):
            for end in (relation["from"], relation["to"], *relation["candidates"]):
                if end:
                    found[end["id"]].append(relation)
        return found

    @cached_property
    def annotations(self) -> dict[str | None, list[Json]]:
        """The annotations by step. Those of the whole session are under None."""
        found = defaultdict(list)
        for it in annotations.list_annotations(self.session)["annotations"]:
            found[it["step"]].append(it)
        return found

    @cached_property
    def came_from(self) -> Json | None:
        return relatives.came_from(self.session)

    @cached_property
    def children(self) -> list[Json]:
        """The sessions that came from this one. An export leaves them out."""
        return [] if self.offline else relatives.children(self.session)

    @cached_property
    def last_inherited_talk(self) -> int | None:
        return relatives.last_inherited_talk(self.session)

    def siblings(self) -> list[Json]:
        return [] if self.offline else relatives.siblings(self.session)

    def tree(self) -> Iterator[tuple[int, Json]]:
        """Yields every stream after its parent, with its depth."""
        children = defaultdict(list)
        for stream in self.streams.values():
            children[stream["parent"]].append(stream)
        seen = set()
        # Streams that no root leads to name each other as parents, and come last.
        waiting = [(0, stream) for stream in (*children[None], *self.streams.values())][::-1]
        while waiting:
            depth, stream = waiting.pop()
            if stream["id"] not in seen:
                seen.add(stream["id"])
                yield depth, stream
                waiting += [(depth + 1, child) for child in reversed(children[stream["id"]])]

    def link(self, kind: str, target: str) -> str:
        """Returns the link to a target. `kind` is `streams`, `talks` or `steps`."""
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
        return windows.talks_from(self.session, stream, start, TALKS_A_PAGE)

    @cached_property
    def stories(self) -> Stories:
        return Stories(self.session, self.streams, (it for found in self.relations.values() for it in found))

    def resume_command(self) -> str | None:
        return resume_command(self.session)

    def steps(self, stream: str, talk: int, start: int) -> list[Json]:
        return windows.steps_from(self.session, stream, talk, start, STEPS_A_PAGE, self.text_limit)

    def step(self, step_id: str) -> Json:
        """Returns a step with its texts untruncated."""
        return talks.describe_step(self.session, self.session.step(step_id), None)

    def whole(self, step: Json) -> Json:
        contents = (step["content"], step["result"], step["ran"], *step["attachments"])
        return self.step(step["id"]) if any(it and it["truncated"] for it in contents) else step

    def step_ids(self, stream: str, numbers: list[int]) -> list[str]:
        return windows.step_ids(self.session, stream, numbers)

    def sent(self, step_id: str) -> Any:
        return evidence.step_content(self.session, step_id, ContentPiece(part="sent")).get("messages", ())

    def records(self, locations: list[Json]) -> list[Json]:
        wanted = (RecordAt(**location) for location in locations[:SHOWN_RECORDS])
        return [evidence.raw_record(self.session, at, pieces.FIRST) for at in wanted]

    def place(self, location: Json) -> str:
        return evidence.place(self.session, RecordAt(**location).location)

    @cached_property
    def gaps(self) -> list[Json]:
        sources = evidence.list_sources(self.session)["sources"]
        return [{**gap, "source": it["path"] or it["name"]} for it in sources for gap in it["gaps"]]

    def findings(self) -> list[Json]:
        return findings.session_findings(self.session)

    def files(self) -> Any:
        return overview.changed_files(self.session)["files"]

    def open_references(self) -> list[Json]:
        return structure.list_open_references(self.session)

    def unplaced(self) -> Json:
        return structure.list_unplaced(self.session, Paging(limit=SHOWN_UNPLACED))
