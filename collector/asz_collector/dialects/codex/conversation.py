"""Reads the turns of a rollout: who said what, and how each turn ended."""

from collections.abc import Callable

from asz_assembler.records import MAIN, Kind, Part, PartKind, SessionFacts
from asz_collector.dialects.codex import prompts, tools
from asz_collector.dialects.codex.calls import Calls
from asz_collector.dialects.codex.content import text_in
from asz_collector.dialects.codex.lines import EVENT, ITEM, STATE, Line
from asz_collector.dialects.codex.setup import instructions_in
from asz_collector.dialects.codex.tool_steps import ToolSteps
from asz_collector.dialects.codex.writer import Writer
from asz_collector.dialects.kit.decoding import count, label
from asz_collector.dialects.kit.loose import as_object, as_text, texts_of
from asz_collector.dialects.kit.setup import instructions_version

_PROMPT_EVENTS = ("user_message", "UserMessage")
_CLIENT_REPLIES = ("Compact task completed", "<EXTERNAL SESSION IMPORTED>")  # No model wrote these.
_ENCRYPTED_SUMMARY = "The server compacted the context, and its summary is encrypted."
# Other names for a service tier. Any other tier is kept as it is written, and None is the standard one.
_TIERS = {"fast": "priority", "default": None, "auto": None, "standard": None}
# Known, and either bookkeeping or a second copy of something that is read elsewhere.
_IGNORED = {
    "world_state": {""},
    "inter_agent_communication_metadata": {""},
    ITEM: {"additional_tools", "compaction", "compaction_summary", "ghost_snapshot"},
    EVENT: {
        *("Reasoning", "agent_reasoning", "agent_reasoning_raw_content", "ContextCompaction", "context_compacted"),
        *("mcp_tool_call_end", "web_search_end", "view_image_tool_call"),
        *("dynamic_tool_call_request", "dynamic_tool_call_response", "DynamicToolCall"),
        *("WebSearch", "ImageView", "Plan", "entered_review_mode", "exited_review_mode"),
        *("collab_agent_spawn_end", "collab_agent_interaction_end", "collab_waiting_end", "collab_close_end"),
    },
}


class Conversation:
    """Reads messages. Each is written twice, as an item and as an event, in either order, and the item is used."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._calls = Calls(writer)
        self._tools = ToolSteps(writer, self._calls)
        self._in_turn = False  # Between `task_started` and the turn's end; never, in versions that write neither.
        self._has_input = False
        self._inputs: list[tuple[str | None, int | None]] = []  # The id and ordinal of each that is not taken back.
        self._has_instructions = False
        self._writes_prompt_events = False
        self._possible_prompt: Line | None = None  # A user item, which is a prompt only if its event comes next.
        self._unpaired_prompt: str | None = None  # ITEM or EVENT, until the prompt's other line comes.
        self._unpaired_reply: Line | None = None  # A reply's event, until its item comes.
        self._reply_written = False
        self._handlers = self._handler_table()

    def _handler_table(self) -> dict[tuple[str, str], Callable[[Line], None]]:
        return {
            (ITEM, "message"): self._message,
            (ITEM, "reasoning"): self._reasoning,
            (ITEM, "agent_message"): self._message_from_agent,
            **{(ITEM, subtype): self._tools.request for subtype in tools.REQUESTS},
            **{(ITEM, subtype): self._tools.output for subtype in tools.OUTPUTS},
            **{(EVENT, subtype): self._tools.execution for subtype in tools.EXECUTIONS},
            **{(EVENT, subtype): self._prompt_event for subtype in _PROMPT_EVENTS},
            (EVENT, "agent_message"): self._reply_event,
            (EVENT, "AgentMessage"): self._reply_event,
            (EVENT, "SubAgentActivity"): self._tools.agent_activity,
            (EVENT, "CollabAgentToolCall"): self._tools.agent_call,
            (EVENT, "token_count"): self._calls.add_token_count,
            (EVENT, "task_started"): lambda _: None,  # The rollout has begun the turn.
            (EVENT, "task_complete"): self._end_turn,
            (EVENT, "turn_aborted"): self._end_turn,
            (EVENT, "error"): self._error,
            (EVENT, "thread_settings_applied"): self._settings,
            (EVENT, "thread_name_updated"): self._renamed,
            (EVENT, "thread_rolled_back"): self._rolled_back,
            ("token_usage_record", ""): self._calls.add_usage_record,
            ("turn_context", ""): self._turn_context,
            ("compacted", ""): self._compacted,
            (STATE, ""): lambda _: self._calls.end_call(),
        }

    def work_in(self, cwd: str | None) -> None:
        self._tools.cwd = cwd or self._tools.cwd

    def use_provider(self, provider: object) -> None:
        self._calls.provider = label(provider) or self._calls.provider

    def settle_possible_prompt(self, following: Line) -> None:
        """Decides whether a person typed the previous line, if that was in doubt.

        A damaged line may have been its event, so it counts as typed.
        """
        if item := self._possible_prompt:
            self._possible_prompt = None
            if following.subtype in _PROMPT_EVENTS or not following.type:
                self._prompt(item)
            else:
                self._writer.add(Kind.INJECTED, item, content=item.ref(), leading=not self._has_input)

    def begin_turn(self) -> None:
        self._in_turn, self._has_input, self._unpaired_prompt = True, False, None
        self._unpaired_reply, self._reply_written = None, False
        self._calls.begin_turn()
        self._tools.begin_turn()
        self._calls.leading = True

    def read(self, line: Line) -> bool:
        """Returns whether the line is of a known type."""
        if line.type == ITEM and line.payload.get("role") not in ("user", "developer"):
            self._unpaired_prompt = None
        if handler := self._handlers.get((line.type, line.subtype)):
            handler(line)
        return bool(handler) or line.subtype in _IGNORED.get(line.type, ())

    def take_back_from(self, ordinal: int) -> None:
        self._take_back(sum(1 for _, own in self._inputs if own is not None and own >= ordinal))

    def _rolled_back(self, line: Line) -> None:
        self._take_back(count(line.payload.get("num_turns")) or 0)

    def _take_back(self, turns: int) -> None:
        kept = max(0, len(self._inputs) - turns)
        self._writer.rewind({record_id for record_id, _ in self._inputs[kept:]})
        del self._inputs[kept:]

    def _message(self, line: Line) -> None:
        message = line.payload
        if message.get("role") == "assistant":
            self._reply(line)
            return
        texts = texts_of(message.get("content"))
        typed = prompts.stated_as_typed(message) if message.get("role") == "user" else False
        event_tells = self._writes_prompt_events or (self._in_turn and prompts.is_markup(texts))
        if typed is False or (typed is None and prompts.looks_injected(texts)):
            self._injected(line, texts[0] if texts else "")
            self._note_instructions(line, texts)
        elif typed is None and event_tells and self._unpaired_prompt != EVENT and not self._writer.inherited:
            self._possible_prompt = line
        else:
            self._prompt(line)

    def _note_instructions(self, line: Line, texts: list[str]) -> None:
        if not self._has_instructions and (facts := instructions_version(filter(None, map(instructions_in, texts)))):
            self._has_instructions = True
            self._describe_session(line, facts)

    def _prompt_event(self, line: Line) -> None:
        self._writes_prompt_events = True
        # Some versions announce injected context too.
        if line.payload.get("kind") in (None, "plain") and not prompts.wakes(text_in(line)):
            self._prompt(line)

    def _prompt(self, line: Line) -> None:
        if self._unpaired_prompt not in (None, line.type):
            self._unpaired_prompt = None
            return
        self._unpaired_prompt = line.type
        if not self._in_turn:
            self._writer.begin_turn(text_in(line), unique=False)
        self._input(line)

    def _input(self, line: Line) -> None:
        self._calls.end_call()
        record = self._writer.add(Kind.QUEUED_INPUT if self._has_input else Kind.INPUT, line, content=line.ref())
        if record.kind is Kind.INPUT:
            self._inputs.append((record.id, line.ordinal))
        self._has_input, self._calls.leading = self._in_turn, False

    def _injected(self, line: Line, text: str) -> None:
        name = prompts.tag_of(text)
        if name == prompts.NOTIFICATION:
            self._notification(line, prompts.reporting_child(text), opens_run=False)
        elif prompts.wakes(text) and self._in_turn and self._calls.leading:
            # Counted among injected context, so that the ids of the turn's other steps do not depend on this rule.
            self._writer.add(Kind.NOTIFICATION, line, Kind.INJECTED, content=line.ref(), name=name, opens_run=True)
            self._calls.leading = False
        elif name == prompts.SHELL_COMMAND and not self._has_input:
            self._writer.add(Kind.COMMAND, line, content=line.ref(), name="shell")
        else:
            leading = not self._has_input and name != prompts.ABORT_NOTICE
            self._writer.add(Kind.INJECTED, line, content=line.ref(), name=name, leading=leading)
        if name == "environment_context" and not self._tools.cwd and (cwd := prompts.cwd_in(text)):
            self.work_in(cwd)
            self._describe_session(line, SessionFacts(cwd=cwd))

    def _message_from_agent(self, line: Line) -> None:
        child = self._tools.children.get(label(line.payload.get("author")))
        if child or self._writer.stream == MAIN:
            self._notification(line, child, opens_run=self._in_turn and not self._has_input)
        else:
            self._input(line)

    def _notification(self, line: Line, child: str | None, opens_run: bool) -> None:
        child = self._tools.children.get(child, child)
        self._writer.add(Kind.NOTIFICATION, line, content=line.ref(), child=child, opens_run=opens_run)

    def _reasoning(self, line: Line) -> None:
        self._calls.add_item(line, *([Part(PartKind.THINKING, line.ref())] if text_in(line) else []))

    def _reply(self, line: Line) -> None:
        if line.compaction_output:
            self._calls.add_item(line)
            return
        self._unpaired_reply, self._reply_written = None, self._unpaired_reply is None
        self._calls.add_item(line, *([Part(PartKind.TEXT, line.ref())] if text_in(line) else []))

    def _reply_event(self, line: Line) -> None:
        if not self._reply_written and text_in(line) not in _CLIENT_REPLIES:
            self._unpaired_reply = line.without_payload()
        self._reply_written = False

    def _end_turn(self, line: Line) -> None:
        if reply := self._unpaired_reply:
            self._calls.add_late_item(reply, Part(PartKind.TEXT, reply.ref()))
        if line.subtype == "turn_aborted":
            self._writer.add(Kind.INTERRUPT, line, name=label(line.payload.get("reason")))
        elif line.payload.get("error"):
            self._error(line)
        self._calls.end_call()
        self._in_turn, self._has_input, self._unpaired_prompt, self._unpaired_reply = False, False, None, None

    def _error(self, line: Line) -> None:
        self._writer.add(Kind.API_ERROR, line, content=line.ref(), model=self._calls.model)

    def _turn_context(self, line: Line) -> None:
        self._calls.end_call()
        self._settings(line)

    def _settings(self, line: Line) -> None:
        settings = as_object(line.payload.get("thread_settings", line.payload))
        self._calls.model = label(settings.get("model")) or self._calls.model
        if "service_tier" in settings or line.type == EVENT:
            tier = as_text(settings.get("service_tier")).lower()
            self._calls.tier = _TIERS.get(tier, label(tier))
        self.work_in(as_text(settings.get("cwd")))
        self.use_provider(settings.get("model_provider_id"))

    def _compacted(self, line: Line) -> None:
        self._calls.end_call()
        leading, readable = self._in_turn and not self._has_input, bool(text_in(line))
        self._writer.add(Kind.BOUNDARY, line, leading=leading, note=None if readable else _ENCRYPTED_SUMMARY)
        if readable:
            self._writer.add(Kind.SUMMARY, line, content=line.ref(), leading=leading)

    def _renamed(self, line: Line) -> None:
        self._describe_session(line, SessionFacts(title=label(line.payload.get("thread_name")), title_rank=1))

    def _describe_session(self, line: Line, facts: SessionFacts) -> None:
        if self._writer.stream == MAIN:
            self._writer.add_unnamed(Kind.FACTS, line, session_facts=facts)
