"""Reads tool results, and the notifications of work that a tool left running in the background."""

import re

from msgspec.structs import replace

from asz_assembler.records import Category, Kind, Outcome, Record
from asz_collector.dialects.claude_code import markup
from asz_collector.dialects.claude_code.draft import SPOKEN, Draft
from asz_collector.dialects.claude_code.joins import Joins
from asz_collector.dialects.claude_code.lines import Block, Report, first_text
from asz_collector.dialects.claude_code.refusals import refusal_of
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.markup import tagged

FETCHED = "<retrieval_status>success"  # How the result of `TaskOutput` begins.

_AGENT_ID = re.compile("a[0-9a-f]{6,}")
# The sub-agents of a headless run write no report, so only the result's first words name the file with its output.
_SPILLED = re.compile(r"<persisted-output>\n[^\n]{0,100}?saved to: ([^\n]+)")
_LAUNCHED = ("async_launched", "teammate_spawned")
_RECEIPTS = ("Async agent launched", "Command running in background")
_TASK_IN_RECEIPT = re.compile(r"\b(agentId|background with ID): ([\w-]{1,100})")
_ASK_PERMISSION = (Category.SHELL, Category.EDIT, Category.WRITE)


class Results:
    def __init__(self, joins: Joins) -> None:
        self._joins = joins
        self._launched_by: dict[str, str] = {}  # The call that started each background task.
        self._children: set[str] = set()
        self._asked: dict[str | None, int] = {}  # When each call began that may be waiting for permission.

    def note_requests(self, response: Record) -> None:
        for part in response.parts:
            if part.request and part.request.category in _ASK_PERMISSION and response.time:
                self._asked[part.request.id] = response.time

    def read(self, draft: Draft, index: int, block: Block, report: Report | None) -> Record:
        record = draft.become(Kind.TOOL_RESULT, index)
        record.tool, record.outcome = label(block.tool_use_id), Outcome.ERROR if block.is_error else Outcome.OK
        asked = self._asked.pop(record.tool, None)
        if block.is_error:
            record.refusal = refusal_of(draft, index, block, record.time - asked if asked and record.time else 0)
        if record.tool is None or record.replayed:
            return record
        first = block.content if isinstance(block.content, str) else first_text(block)
        spilled = _SPILLED.match(first)
        if path := (report and report.persisted_output_path) or (spilled and spilled[1]):
            self._joins.want("tool-result", _file_name(path), record)
        if first.startswith(FETCHED):
            self._read_fetched(record, first.partition("<output>")[0])
        elif report is not None:
            self._read_report(record, record.tool, report)
        elif first.startswith(_RECEIPTS) and not block.is_error:
            self._read_receipt(record, record.tool, first)
        return record

    def later_output(self, result: Record, block: Block) -> Record | None:
        """Returns fetched output of a background command again, for the call that started the command."""
        text = block.content if isinstance(block.content, str) else first_text(block)
        if not text.startswith(FETCHED) or result.fetches or result.replayed:
            return None
        head = text.partition("<output>")[0]
        tool = self._launched_by.get(label(tagged(head, "task_id")) or "")
        if tool is None or tagged(head, "exit_code") is None:
            return None
        return replace(result, id=result.id and f"{result.id}#later", tool=tool, time=None, continues=True)

    def notification(self, draft: Draft, text: str, opens_run: bool) -> Record:
        if sender := markup.sender(text):
            record = draft.become(Kind.NOTIFICATION, SPOKEN, "teammate")
            record.opens_run = opens_run
            record.child, record.alias = (sender, None) if sender in self._children else (None, sender)
            return record
        head = text.partition("<result>")[0]
        record = draft.become(Kind.NOTIFICATION, SPOKEN, label(tagged(head, "status") or markup.waking_tag(text)))
        task = label(tagged(head, "task-id") or tagged(head, "agent-id") or tagged(head, "shell-id")) or ""
        record.tool = label(tagged(head, "tool-use-id")) or self._launched_by.get(task)
        record.child, record.opens_run = self._child(task), opens_run
        return record

    def _child(self, task: str) -> str | None:
        """Returns the task's id if it is an agent, and not a shell job or a workflow."""
        return task if task in self._children or _AGENT_ID.fullmatch(task) else None

    def _read_fetched(self, record: Record, head: str) -> None:
        if tagged(head, "status") not in ("running", "pending"):
            record.child = self._child(label(tagged(head, "task_id")) or "")
            record.fetches = record.child is not None

    def _read_receipt(self, record: Record, tool: str, text: str) -> None:
        """Reads the task's id from the receipt's words.

        With no report, nothing else links it to the later notification.
        """
        record.outcome = Outcome.LAUNCHED
        if named := _TASK_IN_RECEIPT.search(text):
            id_name, task = named.groups()
            self._launched_by[task] = tool
            if id_name == "agentId":
                record.child = task
                self._children.add(task)
                self._joins.name_child(task)

    def _read_report(self, record: Record, tool: str, report: Report) -> None:
        if child := label(report.resumed_agent_id or report.agent_id):
            record.child, record.opens_run = child, bool(report.resumed_agent_id) or child in self._children
            self._children.add(child)
            self._joins.name_child(child)
        elif report.run_id and report.run_id.startswith("wf_"):
            record.group = label(report.run_id)
            self._joins.want("manifest", report.run_id, record)
            if report.script_path:
                self._joins.want("script", _file_name(report.script_path), record)
        elif report.status == "teammate_spawned":
            record.alias = markup.teammate(report.name or report.teammate)
        launched = report.status in _LAUNCHED or report.background_task_id or report.resumed_agent_id
        if launched and record.outcome is Outcome.OK:
            record.outcome = Outcome.LAUNCHED
            if task := child or label(report.background_task_id or report.task_id):
                self._launched_by[task] = tool


def _file_name(path: str) -> str:
    """Returns the last part of a path from the writer's machine, which may run Windows."""
    return path.replace("\\", "/").rpartition("/")[2].strip()
