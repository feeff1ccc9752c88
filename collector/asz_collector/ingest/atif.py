"""Checks an ATIF file, and makes evidence of it: one line for each step, so that a page reads only what it shows."""

import json
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

import msgspec
from sqlalchemy import select

from asz_agent.privacy.redaction import Masker
from asz_assembler.records import MAIN
from asz_collector.core.errors import AszError
from asz_collector.core.keys import SessionKey, source_id
from asz_collector.dialects.atif.content import results_in
from asz_collector.dialects.kit.decoding import digest, label, loads, time_ms
from asz_collector.dialects.kit.loose import Object, as_objects, as_text, at
from asz_collector.evidence import adoptions, heads, reading, tombstones
from asz_collector.ingest import bundles
from asz_collector.ingest.landing import MAX_BATCH_BYTES, MAX_NAME_BYTES
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.structure import routes
from asz_proto import session_data_pb2 as pb

RUNTIME, HOST, KIND = "atif", "imported", "trajectory"
NEWEST_MINOR_VERSION = 8
MAX_FILE_BYTES = 512 << 20

_BLOCK_BYTES = 256 << 10
_VERSION = re.compile(r"ATIF-v(\d+)\.(\d+)", re.IGNORECASE)
_SOURCES = ("system", "user", "agent")


@dataclass
class Trajectory:
    """One file, with the sub-agents that it holds or refers to."""

    session: str
    name: str
    exported_from: tuple[str, str] | None  # The runtime and id of the session, if asz wrote the file.
    lines: list[bytes] = field(default_factory=list)


class Reading:
    """Reads a file, and the files beside it that hold its sub-agents and its continuations."""

    def __init__(self, data: bytes, path: Path | None) -> None:
        self.missing: list[str] = []  # The files that it refers to, but which are not in its folder.
        self.trajectories: list[Trajectory] = []
        self._folder = path.resolve().parent if path else None
        self._seen = {path.resolve()} if path else set()
        document: Object | None = _parsed(data, "this file")
        session = None
        while document is not None:
            name = _beginning(document)
            session = session or label(document.get("session_id")) or label(document.get("trajectory_id")) or name
            runtime = label(at(document, "extra", "asz", "runtime"))
            trajectory = Trajectory(session, name, (runtime, session) if runtime else None)
            trajectory.lines = list(map(msgspec.json.encode, self._lines(document, name)))
            self.trajectories.append(trajectory)
            document = self._referred(document.get("continued_trajectory_ref"))

    def _lines(self, root: Object, name: str) -> Iterator[Object]:
        waiting = deque([(MAIN, root)])
        while waiting:
            stream, document = waiting.popleft()
            own = {key: it for key, it in document.items() if key not in ("steps", "subagent_trajectories")}
            times = (time_ms(step.get("timestamp")) for step in document["steps"] if not step.get("is_copied_context"))
            yield {"stream": stream, "trajectory": own, "started_s": next(filter(None, times), 0) // 1000}
            streams: dict[str, str] = {}
            for position, child in enumerate(as_objects(document.get("subagent_trajectories"))):
                streams[as_text(child.get("trajectory_id"))] = child_stream = digest(name, stream, str(position))
                waiting.append((child_stream, child))
            for number, step in enumerate(document["steps"], 1):
                children: dict[str, list[str]] = {}
                for position, result in enumerate(results_in(step)):
                    for ref in as_objects(result.get("subagent_trajectory_ref")):
                        key = as_text(ref.get("trajectory_id") or ref.get("trajectory_path"))
                        if key not in streams:
                            streams[key] = digest(name, stream, key)
                            if referred := self._referred(ref.get("trajectory_path")):
                                waiting.append((streams[key], referred))
                        children.setdefault(str(position), []).append(streams[key])
                line: Object = {"stream": stream, "step": step | {"step_id": number}}
                if children:
                    line["children"] = children
                yield line

    def _referred(self, reference: object) -> Object | None:
        """Reads a referenced file. A trajectory is untrusted, so it can name only files in its own folder and below."""
        if not (name := label(reference)):
            return None
        path = (self._folder / name).resolve() if self._folder else None
        if path in self._seen:
            return None
        if not (self._folder and path and path.is_relative_to(self._folder) and path.is_file()):
            self.missing.append(name)
            return None
        self._seen.add(path)
        with path.open("rb") as file:
            return _parsed(file.read(MAX_FILE_BYTES + 1), f"{path.name!r}, which it refers to,")


def _parsed(data: bytes, subject: str) -> Object:
    if len(data) > MAX_FILE_BYTES:
        raise AszError(f"{subject} is larger than {MAX_FILE_BYTES >> 20} MiB")
    try:
        document = loads(data.decode(json.detect_encoding(data), errors="replace"))
    except json.JSONDecodeError as error:
        cause = (
            "it holds several JSON values, as JSON lines do"
            if error.msg == "Extra data"
            else f"its JSON breaks off or is wrong at line {error.lineno}, column {error.colno}"
        )
        raise AszError(f"{subject} is no ATIF trajectory: {cause}") from None
    except ValueError as error:
        raise AszError(f"{subject} is no ATIF trajectory: its {error}") from None
    waiting = [("it", document)]
    while waiting:
        where, trajectory = waiting.pop()
        if fault := _fault(trajectory):
            raise AszError(f"{subject} is not an ATIF trajectory that asz can read: {where} {fault}")
        waiting += (("one of its sub-agents", it) for it in as_objects(trajectory.get("subagent_trajectories")))
    checked: Object = document
    return checked


def _fault(document: object) -> str | None:
    if not isinstance(document, dict):
        return "is no JSON object"
    if (stated := document.get("schema_version")) is not None:
        if not (version := _VERSION.fullmatch(as_text(stated))):
            return "has a `schema_version` that is not like ATIF-v1.7"
        if version[1] != "1" or int(version[2][:9]) > NEWEST_MINOR_VERSION:
            return f"has the version {version[1][:9]}.{version[2][:9]}, and asz reads 1.0 to 1.{NEWEST_MINOR_VERSION}"
    if not isinstance(document.get("steps"), list):
        return "has no list of `steps`"
    if not label(at(document, "agent", "name")):
        return "has no `agent` with a `name`"
    for number, step in enumerate(document["steps"], 1):
        if not isinstance(step, dict) or step.get("source") not in _SOURCES:
            return f"has a step {number} whose `source` is not system, user or agent"
    return None


def _beginning(document: Object) -> str:
    """Digests how a file begins, which tells apart files with one session id and stays the same while a file grows."""
    steps = document["steps"]
    own_replies = (
        number for number, it in enumerate(steps, 1) if it["source"] == "agent" and not it.get("is_copied_context")
    )
    opening = [
        [it.get(key) for key in ("source", "timestamp", "message", "tool_calls")]
        for it in steps[: next(own_replies, len(steps))]
    ]
    return digest(msgspec.json.encode([document.get("trajectory_id"), opening], order="sorted").decode())


def import_file(store: Store, owner: str, file: Reading, prepare: bundles.Preparation, masker: Masker) -> Counter[str]:
    """Imports a file, and counts its trajectories by outcome.

    The outcomes are `stored`, `held` (the store already had it), `forgotten`, `pruned`, `refused` and `out_of_step`.
    """
    outcomes: Counter[str] = Counter()
    for trajectory in file.trajectories:
        new = [] if _is_own_export(store, owner, trajectory) else _batches(store, owner, trajectory)
        landed = bundles.land(store, owner, new, prepare, masker)
        outcomes[next((it for it in landed if it != "stored"), "stored" if new else "held")] += 1
    return outcomes


def _is_own_export(store: Store, owner: str, trajectory: Trajectory) -> bool:
    """Says whether the store has the session that the file was exported from, which must not count twice."""
    if trajectory.exported_from is None:
        return False
    key = SessionKey.of(owner, *trajectory.exported_from)
    with store.read() as connection:
        is_held = connection.scalar(select(routes.c.source).where(of_session(routes, key)).limit(1)) is not None
        if not is_held and tombstones.among(store, connection, [key]):
            raise AszError("this file was exported from a session that this store has forgotten")
    return is_held


def _batches(store: Store, owner: str, trajectory: Trajectory) -> list[pb.SessionData]:
    """Returns the batches, or none if the store has these steps. A file that has changed replaces the earlier one."""
    session = trajectory.session.encode()[: MAX_NAME_BYTES - 100].decode(errors="ignore")
    key = pb.SourceKey(host=HOST, runtime=RUNTIME, kind=KIND, name=f"{session}/{trajectory.name}")
    source = source_id(key.host, key.runtime, key.kind, key.name)
    with store.read() as connection:
        holder = owner or adoptions.adopters(store, connection, [source]).get(source, owner)
        head = heads.load(store, connection, [(holder, source)]).get((holder, source))
    made, offset, so_far = [], 0, sha256()
    for data in _blocks(trajectory.lines):
        previous = so_far.digest() if offset else b""
        so_far.update(data)
        batch = pb.SessionData(source=key, shape=pb.SHAPE_LINES, generation=head.generation + 1 if head else 0)
        batch.offset, batch.length, batch.partial = offset, len(data), not data.endswith(b"\n")
        batch.previous_digest, batch.digest, batch.data = previous, so_far.digest(), reading.compress(data)
        made.append(batch)
        offset += len(data)
    return [] if head and head.digest == so_far.digest() and not (head.forgotten or head.damaged) else made


def _blocks(lines: list[bytes]) -> Iterator[bytes]:
    """Yields whole lines, or the pieces of one long line."""
    block = bytearray()
    for line in lines:
        if block and len(block) + len(line) >= _BLOCK_BYTES:
            yield from _pieces(block)
            block.clear()
        block += line + b"\n"
    yield from _pieces(block)


def _pieces(block: bytearray) -> Iterator[bytes]:
    return (bytes(block[start : start + MAX_BATCH_BYTES]) for start in range(0, len(block), MAX_BATCH_BYTES))
