"""Walks every stream, Talk and step of a session without truncating anything, and exports them as JSON."""

from collections.abc import Iterator

import msgspec

from asz_collector.queries import talks
from asz_collector.queries.annotations import list_annotations
from asz_collector.queries.findings import session_findings
from asz_collector.queries.lookup import Session
from asz_collector.queries.parameters import everything, pages
from asz_collector.queries.session.parameters import TalkListing
from asz_collector.queries.session.structure import describe_session, list_unplaced
from asz_collector.queries.types import Json


def stream_talks(session: Session, stream: str) -> Iterator[Json]:
    return everything(lambda paging: talks.list_talks(session, TalkListing(stream=stream), paging), "talks")


def talk_runs(session: Session, talk_id: str) -> list[Json]:
    runs: dict[str, Json] = {}
    for page in pages(lambda paging: talks.describe_talk(session, talk_id, paging, text_limit=None)):
        for run in page["runs"]:
            runs.setdefault(run["id"], {**run, "steps": []})["steps"] += run["steps"]
    return list(runs.values())


def session_json(session: Session) -> Iterator[bytes]:
    """Yields the session as its route returns it, with its findings, unplaced records, annotations and all Talks."""
    described = describe_session(session)
    unplaced = list(everything(lambda paging: list_unplaced(session, paging), "records"))
    head = {"session": described, "findings": session_findings(session), "unplaced": unplaced}
    head |= list_annotations(session)
    yield msgspec.json.encode(head)[:-1] + b',"talks":['
    every_talk = (talk for stream in described["streams"] for talk in stream_talks(session, stream["id"]))
    for number, talk in enumerate(every_talk):
        separator = b"," if number else b""
        yield separator + msgspec.json.encode({**talk, "runs": talk_runs(session, talk["id"])})
    yield b"]}\n"
