"""Reads the model's side of one stream: assistant lines, and the client's records of its compaction calls."""

from collections.abc import Iterator

from msgspec.structs import replace

from asz_assembler.records import MAIN, Kind, Outcome, Part, PartKind, Record, StreamFacts, StreamKind, Usage
from asz_collector.dialects.claude_code.draft import SPOKEN, Draft, shared_key
from asz_collector.dialects.claude_code.joins import Joins
from asz_collector.dialects.claude_code.lines import Block, Message, Tokens, blocks_of, fitted
from asz_collector.dialects.claude_code.tools import TOOLS
from asz_collector.dialects.kit.decoding import count, label, looks_unique, values_text

SYNTHETIC_MODEL = "<synthetic>"
ABORTED = "The response was cut off, so its output count is incomplete."
PLACEHOLDER = "The client recorded this call before it ended: its output count is too low for its text."
# Calls that are known to be whole have at most 4.8 in the public transcripts.
MAX_CHARACTERS_PER_TOKEN = 6

_STANDARD = (None, "", "standard", "default", "auto", "global", "not_available")
# Passes within a call that are billed, and that the call's own usage leaves out.
_BILLED_APART = {"advisor_message": "Advisor", "compaction": "Compaction"}
_FALLBACK = "fallback_message"


class Responses:
    def __init__(self, session: str, stream: str, joins: Joins) -> None:
        self._session, self._stream, self._joins = session, stream, joins
        self._characters = 0  # Of the latest call so far.
        self._last: Record | None = None  # The latest fragment, unless an input has come since.
        self._last_ids: tuple[str | None, str | None] = (None, None)
        self._tokens: Tokens | None = None  # The latest counts, and the `Usage` that they were converted to.
        self._usage: Usage | None = None
        self._results_since = False
        self._side_model: str | None = None

    def note_input(self) -> None:
        self._last = None

    def note_result(self) -> None:
        self._results_since = True

    def read(self, draft: Draft, message: Message) -> list[Record]:
        line, record = draft.line, draft.record
        if line.is_api_error_message or message.model == SYNTHETIC_MODEL:
            return [draft.become(Kind.API_ERROR if line.is_api_error_message else Kind.SYNTHETIC, SPOKEN)]
        records, parts, blocks = [record], [], blocks_of(message.content)
        for index, block in enumerate(blocks):
            if part := _part(draft, index, block):
                parts.append(part)
            elif block.tool_use_id:
                records.append(_server_result(draft, index, block))
        if message.usage != self._tokens:  # The fragments of a call mostly repeat the same counts.
            self._tokens, self._usage = message.usage, usage_of(message.usage)
        record.kind, record.model, record.usage = Kind.RESPONSE, label(message.model), self._usage
        record.parts = tuple(parts)
        earlier = self._last
        self._identify(draft, label(message.id))
        if earlier is None or earlier.call != record.call:
            self._characters = 0
        if line.is_aborted_mid_stream:
            record.note = ABORTED
        elif message.stop_reason is None and self._outgrows_count(blocks, record.usage):
            record.note = PLACEHOLDER
        if record.note and record.usage:
            record.usage = replace(record.usage, incomplete=True)
        if message.usage and message.usage.iterations:
            records += self._billed_apart(draft, message.usage.iterations)
        return records

    def _outgrows_count(self, blocks: list[Block], usage: Usage | None) -> bool:
        for block in blocks:
            if isinstance(block.input, dict):
                for value in block.input.values():
                    self._characters += len(value if type(value) is str else values_text(value))
            else:
                self._characters += len(block.text or block.thinking or "")
        return usage is not None and self._characters > MAX_CHARACTERS_PER_TOKEN * ((usage.output or 0) + 1)

    def _billed_apart(self, draft: Draft, passes: list[Tokens]) -> Iterator[Record]:
        """Yields the separately billed passes, each in its own stream, since they have a context of their own."""
        fell_back = any(it.type == _FALLBACK for it in passes)
        for index, tokens in enumerate(passes):
            name = _BILLED_APART.get(tokens.type or "")
            # A model that declined before another answered is billed for certain only if it had begun to write.
            if fell_back and tokens.type == "message" and count(tokens.output_tokens):
                name = "Declined"
            if name and (usage := usage_of(tokens)):
                call = draft.sibling(f"pass{index}").record
                call.stream = name.lower() if self._stream == MAIN else f"{name.lower()}-{self._stream}"
                call.model, call.usage = label(tokens.model) or call.model, usage
                call.call, call.shared_key = f"{call.call}/{index}", call.shared_key and f"{call.shared_key}/{index}"
                call.parent, call.parts, call.note = None, (), None
                facts = StreamFacts(StreamKind.AUXILIARY, name)
                yield from (call, Record(Kind.FACTS, call.location, stream=call.stream, stream_facts=facts))

    def read_side_call(self, draft: Draft, attachment: dict[str, object]) -> None:
        """Reads a call outside the conversation, which is two lines: what was `sent`, and later what `came`."""
        record, sent, came = draft.record, attachment.get("sent"), attachment.get("came")
        if isinstance(sent, dict):
            self._side_model = label(sent.get("model"))
        if not isinstance(came, dict):
            return
        usage = usage_of(fitted(Tokens, came.get("usage")))
        if usage is None and came.get("isAnswered") is False:
            draft.become(Kind.API_ERROR)
            return
        request = label(came.get("requestId"))
        record.kind, record.model, record.usage = Kind.RESPONSE, self._side_model, usage
        record.call = request if request and looks_unique(request) else record.id
        record.shared_key = shared_key(draft, self._session)
        self._joins.name_call(record.call, request)

    def _identify(self, draft: Draft, message_id: str | None) -> None:
        record, last, request = draft.record, self._last, draft.line.request_id
        if last and message_id and (message_id == last.call or self._continues(draft, message_id, last)):
            record.call, record.shared_key = last.call, last.shared_key
        elif message_id and looks_unique(message_id):
            record.call = record.shared_key = message_id
            self._joins.name_call(message_id, request, message_id)
        else:
            record.call = f"{message_id or 'call'}@{record.id or record.location.offset}"
            record.shared_key = shared_key(draft, self._session)
            self._joins.name_call(record.call, request)
        self._last, self._last_ids, self._results_since = record, (message_id, request), False

    def _continues(self, draft: Draft, message_id: str, last: Record) -> bool:
        """Says whether a fragment belongs to the call before it, where a gateway may give every call the same id."""
        line, usage = draft.line, draft.record.usage
        if (message_id, line.request_id) != self._last_ids:
            return False
        if line.api_block_index is not None:
            return line.api_block_index > 0
        # A call's own results can lie between its fragments, but the next call has a longer prompt.
        return not self._results_since or (usage is not None and _prompt_size(usage) == _prompt_size(last.usage))


def usage_of(tokens: Tokens | None) -> Usage | None:
    """Converts token counts. No real call takes no tokens, so zeros mean that a gateway or a fork left them out."""
    if tokens is None:
        return None
    writes, details, tools = tokens.cache_creation, tokens.output_tokens_details, tokens.server_tool_use
    given = (
        tokens.input_tokens,
        tokens.output_tokens,
        tokens.cache_read_input_tokens,
        tokens.cache_creation_input_tokens,
    )
    fresh, output, read, written = counts = tuple(map(count, given))
    usage = Usage(
        fresh,
        output,
        read,
        written,
        count(writes.ephemeral_1h_input_tokens) if writes else None,
        count(details.thinking_tokens) if details else None,
        None if tokens.speed in _STANDARD else label(tokens.speed),
        None if tokens.service_tier in _STANDARD else label(tokens.service_tier),
        None if tokens.inference_geo in _STANDARD else label(tokens.inference_geo),
        (tools and count(tools.web_search_requests)) or None,
        incomplete=counts.count(None) > given.count(None) or None,
    )
    return usage if usage.input or usage.output or usage.cache_read or usage.cache_write else None


def _prompt_size(usage: Usage | None) -> object:
    return usage and (usage.input, usage.cache_read, usage.cache_write)


def _part(draft: Draft, index: int, block: Block) -> Part | None:
    if block.type == "text":
        return Part(PartKind.TEXT, draft.ref(index)) if block.text and not block.text.isspace() else None
    if block.type.endswith("tool_use"):
        tool_id = label(block.id) or f"{draft.record.id}#{index}"
        return Part(PartKind.TOOL_REQUEST, draft.ref(index), TOOLS.request(tool_id, block.name, block.input))
    if block.type.endswith("thinking"):
        return Part(PartKind.THINKING, draft.ref(index) if block.thinking else None)
    return None


def _server_result(draft: Draft, index: int, block: Block) -> Record:
    """Reads the result of a tool that the provider runs, which is in the response itself."""
    record = draft.sibling(index).become(Kind.TOOL_RESULT, index)
    record.tool, record.outcome = label(block.tool_use_id), Outcome.ERROR if block.is_error else Outcome.OK
    return record
