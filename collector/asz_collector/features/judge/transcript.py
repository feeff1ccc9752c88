"""A whole session as the lines that a judge reads, shortened by one rule where it is too long."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import select

from asz_assembler.model import Step, StepKind, Stream
from asz_assembler.records import MAIN, StreamKind
from asz_collector.annotations.verdicts import Seen
from asz_collector.queries.lookup import Session
from asz_collector.queries.session.structure import objects
from asz_collector.store import bodies
from asz_collector.store.schema.structure import steps, streams

SHORTEST_CUT = 200
SPEECH_FACTOR = 4

_NOT_SHOWN = (StepKind.MODEL_CALL, StepKind.THINKING, StepKind.INJECTED, StepKind.NODE)
_SPEECH = (StepKind.INPUT, StepKind.TEXT)
_GAP_BYTES = 30
_CUT = "tool texts were cut to their first and last {} characters, and prompts and replies to {}"
_LEFT_OUT = "{} steps were left out: those of sub-agents first, and from the middle of each conversation outwards"


class Record(NamedTuple):
    text: str
    steps: frozenset[str]
    seen: Seen


class _Line(NamedTuple):
    stream: str
    facts: dict[str, Any]
    texts: dict[str, tuple[str, int]]  # Each with its whole length, of which only both ends may be held.

    def limit(self, cut: int) -> int:
        return cut * SPEECH_FACTOR if self.facts["kind"] in _SPEECH else cut

    def encoded(self, cut: int) -> bytes:
        shown = {name: _ends(text, length, self.limit(cut)) for name, (text, length) in self.texts.items()}
        return msgspec.json.encode(self.facts | shown)


def record_of(session: Session, max_bytes: int) -> Record:
    headings = {it.id: _heading(it) for it in objects(session, streams, Stream) if it.kind is not StreamKind.AUXILIARY}
    lines = list(_lines(session, headings, max_bytes))
    cut = max_bytes
    while cut > SHORTEST_CUT and not _fits(lines, headings, cut, max_bytes):
        cut = max(cut // 2, SHORTEST_CUT)
    kept = range(len(lines)) if _fits(lines, headings, cut, max_bytes) else _steps_to_keep(lines, headings, max_bytes)
    shown = [lines[it] for it in sorted(kept)]
    whole = sum(length for line in lines for _, length in line.texts.values())
    read = sum(min(length, line.limit(cut)) for line in shown for _, length in line.texts.values())
    is_cut = any(length > line.limit(cut) for line in shown for _, length in line.texts.values())
    rules = [_CUT.format(cut // 2, cut * SPEECH_FACTOR // 2)] if is_cut else []
    if len(shown) < len(lines):
        rules.append(_LEFT_OUT.format(len(lines) - len(shown)))
    seen = Seen(len(shown), len(lines), read * 1000 // whole / 1000 if whole else 1, "; ".join(rules) or None)
    text = b"\n".join(_written(lines, set(kept), headings, cut)).decode()
    return Record(text, frozenset(it.facts["step"] for it in shown), seen)


def _heading(stream: Stream) -> bytes:
    about = {"role": stream.role, "task": stream.label, "started_from": stream.parent}
    return msgspec.json.encode({"stream": stream.id} | {name: it[:SHORTEST_CUT] for name, it in about.items() if it})


def _lines(session: Session, headings: dict[str, bytes], max_bytes: int) -> Iterator[_Line]:
    shown = select(steps.c.stream, steps.c.body).where(
        session.owns(steps), steps.c.kind.not_in([it.value for it in _NOT_SHOWN])
    )
    rows = session.view.connection.execute(shown.order_by(steps.c.stream != MAIN, steps.c.stream, steps.c.number)).all()
    # The most of one text that can be shown. With too many steps to fit, every text gets the shortest cut.
    room = SHORTEST_CUT * SPEECH_FACTOR
    if len(rows) * _GAP_BYTES < max_bytes:
        room = max(room, max_bytes)
    for stream, body in (it for it in rows if it.stream in headings):
        step = bodies.decode(Step, body)
        is_call = step.kind in (StepKind.TOOL, StepKind.AGENT_CALL)
        facts = {
            "step": step.id,
            "talk": step.talk + 1,
            "kind": step.kind,
            "epoch": step.epoch,
            "tool": is_call and step.name and step.name[:SHORTEST_CUT],
            "outcome": is_call and ("refused" if step.refusal else step.outcome or "no result"),
            "inherited": step.inherited,
        }
        found = {name: session.evidence.text(ref) for name, ref in (("text", step.content), ("result", step.result))}
        texts = {
            name: (it if len(it) <= 2 * room else it[:room] + it[-room:], len(it)) for name, it in found.items() if it
        }
        yield _Line(stream, {name: it for name, it in facts.items() if it}, texts)


def _ends(text: str, length: int, limit: int) -> str:
    half = limit // 2
    return text if length <= limit else f"{text[:half]} [{length - 2 * half} characters cut] {text[-half:]}"


def _fits(lines: Sequence[_Line], headings: dict[str, bytes], cut: int, max_bytes: int) -> bool:
    left = max_bytes - sum(len(it) + 1 for it in headings.values())
    return all((left := left - len(line.encoded(cut)) - 1) >= 0 for line in lines)


def _steps_to_keep(lines: Sequence[_Line], headings: dict[str, bytes], max_bytes: int) -> list[int]:
    """Keeps both ends of each stream, since the request is at the start and the result at the end."""
    ranked = []
    for stream, group in groupby(range(len(lines)), key=lambda it: lines[it].stream):
        places = list(group)
        ranked += [(stream != MAIN, min(it - places[0], places[-1] - it), it) for it in places]
    kept, begun, left = [], set(), max_bytes - _GAP_BYTES
    for *_, place in sorted(ranked):
        line = lines[place]
        left -= len(line.encoded(SHORTEST_CUT)) + 1
        if line.stream not in begun:
            left -= len(headings[line.stream]) + 2 * _GAP_BYTES
        if left < 0:
            break
        kept.append(place)
        begun.add(line.stream)
    return kept


def _written(lines: Sequence[_Line], kept: set[int], headings: dict[str, bytes], cut: int) -> Iterator[bytes]:
    stream = None
    for is_kept, run in groupby(range(len(lines)), key=kept.__contains__):
        if not is_kept:
            yield msgspec.json.encode({"steps_left_out": len(list(run))})
            continue
        for line in (lines[it] for it in run):
            if line.stream != stream:
                stream = line.stream
                yield headings[stream]
            yield line.encoded(cut)
