"""Turns the entries of a session's history into Records."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.records import Kind, Outcome, Part, Qualification, Record, Ref, SessionFacts
from asz_collector.dialects.hermes.facts import BRANCH_MARKER
from asz_collector.dialects.hermes.history import Entry
from asz_collector.dialects.hermes.messages import SUMMARY, Message
from asz_collector.dialects.kit.decoding import epoch_ms

# A branch or a successor gets its copy of the parent's messages at once. Only rows this early may be such copies, and
# they count as copies only if the parent holds the same content.
_COPYING_MS = 5000


class SessionContext(Struct, frozen=True):
    """What every Record takes from the session's row."""

    session: str
    model: str | None = None
    branch: str | None = None
    parent: str | None = None  # The session whose messages this one may have copied.
    branched: bool = False
    started: int | None = None
    reports_usage: bool = False


def context_of(session: str, facts: SessionFacts, model: str | None, *, reports_usage: bool) -> SessionContext:
    origin = facts.origin
    branched = origin is not None and origin.evidence.startswith(BRANCH_MARKER)
    parent = origin.parent if origin and (branched or origin.needs_handover) else None
    return SessionContext(session, model, facts.branch, parent, branched, facts.started, reports_usage)


class Transcript:
    def __init__(self, context: SessionContext, generation: int, entries: Sequence[Entry]) -> None:
        self._context = context
        self._generation = generation
        self._seen: Counter[str] = Counter()
        self._unnamed_requests: list[str] = []
        self._copying_until = (context.started or 0) + _COPYING_MS
        early_summary = any(it.first.kind is Kind.SUMMARY and self._is_early(it.first) for it in entries)
        self._copies = context.parent is not None and (context.branched or early_summary)

    def records_of(self, entry: Entry) -> list[Record]:
        message = entry.first
        self._seen[message.identity] += 1
        name = f"{message.identity}/{self._seen[message.identity]}"
        record = Record(message.kind, message.location, name, time=epoch_ms(message.time, 1000), name=message.name)
        record.branch = self._context.branch
        reset = replace(record, kind=Kind.BOUNDARY, id=f"{name}/reset", name=None)
        reset.shared_key = self._shared_key(message, f"{name}/reset")
        if message.kind is Kind.SUMMARY:
            return [reset, replace(record, content=Ref(message.location, SUMMARY))]
        self._fill(record, entry, name)
        return [replace(reset, leading=True), record] if entry.after_reset else [record]

    def _fill(self, record: Record, entry: Entry, name: str) -> None:
        message = entry.first
        if message.kind is Kind.RESPONSE:
            record.call, record.model, record.shared_key = name, self._context.model, self._shared_key(message, name)
            record.usage_qualification = Qualification.OBSERVED_REPORT_ONLY if self._context.reports_usage else None
            self._unnamed_requests = []
            record.parts = tuple(self._named(part, f"{name}/{index}") for index, part in enumerate(message.parts))
            return
        record.content = Ref(message.location)
        if message.kind is Kind.INPUT:
            record.rewound, record.shared_key = entry.taken_back(self._generation), self._shared_key(message, name)
        elif message.kind is Kind.TOOL_RESULT:
            record.tool = self._unnamed_requests.pop(0) if self._unnamed_requests else message.tool
            record.outcome = Outcome.ERROR if message.failed else Outcome.OK
            record.refusal = message.refusal
        record.opens_run = message.kind is Kind.NOTIFICATION
        record.leading = message.kind is Kind.INJECTED

    def _named(self, part: Part, name: str) -> Part:
        """Gives a request an id if its writer kept none. Results then follow in the order of the requests."""
        if part.request is None or part.request.id:
            return part
        self._unnamed_requests.append(name)
        return replace(part, request=replace(part.request, id=name))

    def _shared_key(self, message: Message, name: str) -> str:
        """Returns a message's shared key.

        A copy has the same key as in the parent, but a successor's summary is its own.
        """
        context = self._context
        copied = self._copies and self._is_early(message) and (context.branched or message.kind is not Kind.SUMMARY)
        return f"{context.parent if copied else context.session}/{name}"

    def _is_early(self, message: Message) -> bool:
        return (epoch_ms(message.time, 1000) or 0) <= self._copying_until
