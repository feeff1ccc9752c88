"""Turns the conversation lines of one stream into Records."""

from asz_assembler.records import MAIN, Kind, Outcome, Record, StreamFacts, StreamKind
from asz_collector.dialects.claude_code import markup, setup
from asz_collector.dialects.claude_code.draft import CONTEXT, RAW, SPOKEN, Draft, shared_key
from asz_collector.dialects.claude_code.joins import Joins
from asz_collector.dialects.claude_code.lines import Block, Line, Report, message_blocks
from asz_collector.dialects.claude_code.local_commands import LocalCommands
from asz_collector.dialects.claude_code.queue import Queue
from asz_collector.dialects.claude_code.responses import Responses
from asz_collector.dialects.claude_code.results import Results
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.loose import at
from asz_collector.dialects.kit.markup import opening_tag
from asz_collector.dialects.kit.setup import instructions_version
from asz_collector.dialects.kit.tools import prompt_digest

WARM_UP = "Warmup"

_TYPED = ("typed", "queued", "sdk")
_FROM_OUTSIDE = (None, "human", "sdk")


class Conversation:
    def __init__(self, session: str, stream: str, joins: Joins, auxiliary: bool = False) -> None:
        self.stream = stream
        self.replaying = False  # The stream has so far only repeated the parent's call that forked it.
        self._session, self._auxiliary = session, auxiliary
        self._responses, self._results = Responses(session, stream, joins), Results(joins)
        self.queue = Queue(self._results)
        self._commands = LocalCommands()
        self._began = False
        self._has_instructions = False
        self._prompt_id: str | None = None
        self._automatic_reset = False
        self._replayed_call: str | None = None

    def read(self, draft: Draft) -> list[Record]:
        records = self._records_of(draft)
        if self.stream == MAIN:
            for record in records:
                if record.stream == MAIN:
                    self._commands.place(record)
        return records

    def _records_of(self, draft: Draft) -> list[Record]:
        line, record = draft.line, draft.record
        match line.type:
            case "assistant" if line.message is not None:
                return self._response(draft, self._responses.read(draft, line.message))
            case "user" if line.message is not None and line.message.content is not None:
                return self._user(draft)
            case "system":
                self._system(draft)
            case "attachment" if line.attachment is not None:
                self._attachment(draft, line.attachment)
                if record.name == "instructions" and self.stream == MAIN and not self._has_instructions:
                    self._has_instructions = True
                    facts = instructions_version(text for _, text in setup.instruction_files(line.attachment))
                    return [record, Record(Kind.FACTS, record.location, session_facts=facts)]
            case "progress":
                if line.data and line.data.agent_id:
                    record.tool, record.child = label(line.parent_tool_id), label(line.data.agent_id)
            case _:
                draft.become(Kind.UNREADABLE, RAW, line.type)
        return [record]

    def _response(self, draft: Draft, records: list[Record]) -> list[Record]:
        record = draft.record
        if self.replaying:
            self._replayed_call = self._replayed_call or record.call
            self.replaying = record.call == self._replayed_call
            for each in records:
                each.replayed = self.replaying
        self._began = True
        self._results.note_requests(record)
        return self.queue.take_absorbed() + records

    def _user(self, draft: Draft) -> list[Record]:
        line = draft.line
        blocks = message_blocks(line)
        results = [(index, block) for index, block in enumerate(blocks) if block.type == "tool_result"]
        speaks = len(results) < len(blocks) or not blocks
        # A line has one report, and does not say which of several results it describes.
        report = line.tool_use_result if len(results) == 1 and isinstance(line.tool_use_result, Report) else None
        records: list[Record] = []
        for index, block in results:
            own = draft.sibling(index) if speaks or index < len(blocks) - 1 else draft
            own.record.replayed = self.replaying
            result = self._results.read(own, index, block, report)
            records += filter(None, (self._results.later_output(result, block), result))
            self._responses.note_result()
        if speaks:
            records += self._speech(draft, blocks, beside_result=bool(results))
        self._prompt_id = line.prompt_id or self._prompt_id
        return records

    def _speech(self, draft: Draft, blocks: list[Block], beside_result: bool) -> list[Record]:
        line, record = draft.line, draft.record
        context, text = markup.split(blocks)
        only_context = bool(context) and not text and not any(block.source for block in blocks)
        if only_context:
            context, text = "", context
        kind = self._kind(line, text, beside_result, only_context)
        self.replaying = False
        if kind is Kind.INJECTED:
            # The first record of a run need not be its trigger.
            opens = line.prompt_id is not None and line.prompt_id != self._prompt_id
            leading = opens or markup.is_caveat(text) or text.startswith("<ide_")
            return [draft.become(kind, name=_context_name(text), leading=leading)]
        if kind is Kind.SUMMARY:
            return [draft.become(kind, leading=not self._automatic_reset)]
        records = []
        if context:
            records.append(draft.sibling(CONTEXT).become(Kind.INJECTED, CONTEXT, _context_name(context), leading=True))
        if kind is Kind.INPUT and self._is_sent_by_app(line, text):
            kind, record.former_kind = Kind.NOTIFICATION, kind
        self._spoken(draft, kind, text)
        records.append(record)
        if kind is Kind.INPUT and not self._began and self.stream != MAIN and not self._auxiliary:
            records.append(self._describe_child(record, text))
        self._began = self._began or kind is Kind.INPUT
        return records

    def _kind(self, line: Line, text: str, beside_result: bool, only_context: bool) -> Kind:
        origin = line.origin.kind if line.origin else None
        if line.is_compact_summary:
            return Kind.SUMMARY
        if origin == "task-notification":
            return Kind.NOTIFICATION
        if only_context and origin in (None, "human") and line.prompt_source != "typed":
            return Kind.INJECTED
        if self._auxiliary and not beside_result:
            return Kind.INPUT
        if self.stream != MAIN and (self.replaying or (not self._began and not beside_result)):
            return Kind.INPUT  # A child's task, even where the client wrote it, as for a skill or a fork.
        sent = Kind.NOTIFICATION if self.stream == MAIN else Kind.INPUT  # By another agent, or a timer.
        is_system = line.prompt_source == "system" or line.turn_origin not in _FROM_OUTSIDE
        if origin not in (None, "human") or (origin is None and is_system):
            return sent
        if line.is_meta:
            return sent if markup.waking_tag(text) else Kind.INJECTED
        kind = markup.kind_of(text)
        if line.prompt_source in _TYPED and kind is not Kind.COMMAND:
            return Kind.INPUT  # A person may paste what looks like the client's own text.
        # A session that a schedule starts has no other request.
        starts = not self._began and markup.waking_tag(text) == markup.SCHEDULED
        if kind in (Kind.NOTIFICATION, Kind.INJECTED) and (origin == "human" or starts):
            return Kind.INPUT
        if markup.sender(text):
            return sent
        return Kind.INJECTED if beside_result and kind is Kind.INPUT else kind

    def _is_sent_by_app(self, line: Line, text: str) -> bool:
        """Says whether the text is a notice from an SDK app, such as Claude Desktop, which marks them as a person's."""
        return line.prompt_source == "sdk" and self.stream == MAIN and self._began and bool(markup.waking_tag(text))

    def _spoken(self, draft: Draft, kind: Kind, text: str) -> None:
        record = draft.become(kind, SPOKEN)
        self._responses.note_input()
        if kind is Kind.INPUT:
            record.shared_key = shared_key(draft, self._session)
        elif kind is Kind.NOTIFICATION:
            self._results.notification(draft, text, opens_run=True)
        elif kind is Kind.COMMAND:
            record.name = label(markup.command_name(text))
            self._commands.note_command(has_arguments=" " in markup.readable(text))
        elif kind is Kind.COMMAND_OUTPUT and opening_tag(text) == "local-command-stderr":
            record.outcome = Outcome.ERROR

    def _describe_child(self, task: Record, text: str) -> Record:
        text = markup.readable(text) if markup.sender(text) else text
        facts = StreamFacts(label=markup.title_of(text), prompt_digest=prompt_digest(text))
        if text == WARM_UP:
            facts = StreamFacts(StreamKind.AUXILIARY, "Warm-up")
        return Record(Kind.FACTS, task.location, stream=self.stream, stream_facts=facts)

    def _system(self, draft: Draft) -> None:
        line = draft.line
        if line.subtype == "compact_boundary":
            trigger = line.compact_metadata.trigger if line.compact_metadata else None
            self._automatic_reset = trigger != "manual"
            # The lines of the /compact command follow the boundary that it caused.
            record = draft.become(Kind.BOUNDARY, name=label(trigger), leading=not self._automatic_reset)
            record.parent, record.shared_key = label(line.logical_parent_uuid), shared_key(draft, self._session)
        elif line.subtype == "api_error":
            draft.become(Kind.API_ERROR)
        elif line.subtype == "local_command" and isinstance(line.content, str):
            is_command = opening_tag(line.content).startswith("command-")
            self._spoken(draft, Kind.COMMAND if is_command else Kind.COMMAND_OUTPUT, line.content)
        elif line.content:
            draft.become(Kind.INJECTED, name=label(line.subtype) or "notice")

    def _attachment(self, draft: Draft, attachment: dict[str, object]) -> None:
        name = label(attachment.get("type"))
        if name == "model_call":
            self._responses.read_side_call(draft, attachment)
        elif name == "queued_command":
            self.queue.note_attachment()
            text = markup.split(message_blocks(draft.line))[1]
            mode, origin = attachment.get("commandMode"), at(attachment, "origin", "kind")
            is_machine = origin != "human" if origin else attachment.get("isMeta") or markup.waking_tag(text)
            if mode == "task-notification" or is_machine:
                self._results.notification(draft, text, opens_run=False)
            else:
                draft.become(Kind.QUEUED_INPUT, SPOKEN)
        else:
            draft.become(Kind.INJECTED, name=name, leading=attachment.get("hookEvent") == "SessionStart")


def _context_name(text: str) -> str:
    return "local-command-caveat" if markup.is_caveat(text) else opening_tag(text) or "context"
