"""Turns one request of a chat into Records."""

import re
from collections import defaultdict
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.records import (
    MAIN,
    Category,
    Kind,
    Outcome,
    Part,
    PartKind,
    Qualification,
    Record,
    Ref,
    Refuser,
    SessionFacts,
    StreamFacts,
    Usage,
)
from asz_collector.dialects.kit.decoding import count, epoch_ms, label, shared_key
from asz_collector.dialects.kit.loose import Object, as_object, as_objects, as_text, at, embedded_json
from asz_collector.dialects.kit.rows import Row
from asz_collector.dialects.kit.usage import usage_of
from asz_collector.dialects.vscode import content
from asz_collector.dialects.vscode.content import INVOCATION, TOOLS, WORDING

_CANCELLED = 2  # A value of `modelState`.
_DENIED, _SKIPPED = 0, 5  # Values of `isConfirmed.type`.
_FAILED = re.compile(r"ERROR(?: while calling tool)?:|String replacement failed|Applying patch failed")
_INFERRED = "The chat does not record this model call. It is inferred from the order of what the editor showed."
_NO_CACHE = "VS Code does not say how much of the input came from a cache."
_SUMMED = f"The output is that of all model calls of this request. {_NO_CACHE}"
_SUMMED_BY_MODEL = "The usage is that of all calls to this model in the request."


class Request(Struct, gc=False):
    """A request without its text."""

    id: str
    time: int | None
    ended: int | None
    position: int
    removed: bool
    response_id: str | None
    records: list[Record]
    last_call: Usage | None  # The usage of its last model call alone.


def request_of(row: Row) -> Request:
    columns, reader = row.columns, _RequestReader(row)
    undo = as_object(columns.get("shouldBeRemovedOnSend"))
    return Request(
        reader.id,
        reader.started,
        reader.ended,
        count(columns.get("position")) or 0,
        bool(columns.get("removed") or columns.get("isHidden") or (undo and not undo.get("afterUndoStop"))),
        label(at(columns, "result", "metadata", "responseId")),
        reader.records(),
        _last_call_usage(columns),
    )


def call_id(identifier: object) -> str | None:
    """Removes the editor's suffix from the model's id, since spans and shown parts do not have it."""
    return label(as_text(identifier).partition("__vscode-")[0])


def _last_call_usage(request: Object) -> Usage | None:
    stated, metadata = as_object(at(request, "result", "usage")), as_object(at(request, "result", "metadata"))
    prompt = stated.get("promptTokens") or metadata.get("promptTokens") or request.get("promptTokens")
    return usage_of(prompt, stated.get("completionTokens", metadata.get("outputTokens"))) if prompt else None


class _RequestReader:
    def __init__(self, row: Row) -> None:
        self._request, self._location = row.columns, row.location
        self._shown = as_objects(row.columns.get("response"))
        self.id = row.key.removeprefix("request/")
        self.started = self._time = epoch_ms(row.columns.get("timestamp"))
        self._elapsed = count(at(row.columns, "result", "timings", "totalElapsed") or row.columns.get("elapsedMs"))
        end_by_duration = self.started and self._elapsed and self.started + self._elapsed
        self.ended = epoch_ms(at(row.columns, "modelState", "completedAt")) or epoch_ms(end_by_duration)
        model = at(row.columns, "result", "metadata", "resolvedModel") or row.columns.get("modelId")
        self._model = label(as_text(model).removeprefix("copilot/"))
        self._records: list[Record] = []
        self._stream = MAIN
        self._call: dict[str, Any] = {}  # What the fragments of the current model call have in common.
        self._main_calls = 0

    def records(self) -> list[Record]:
        streams: defaultdict[str, list[int]] = defaultdict(list)
        for place, part in enumerate(self._shown):
            child = call_id(part.get("subAgentInvocationId"))
            streams[child if child and child != call_id(part.get("toolCallId")) else MAIN].append(place)
        own = streams.pop(MAIN, [])
        self._prompt()
        if rounds := content.rounds_of(self._request):
            self._rounds(rounds, own)
        else:
            self._summaries(None, set())
            self._shown_parts(own)
        self._usage()
        self._ending()
        for child, places in streams.items():
            self._child(child, places)
        return self._records

    def _add(self, kind: Kind, name: str, **fields: Any) -> None:
        fields = {"id": f"{self.id}/{name}", "time": self._time, "stream": self._stream, **fields}
        self._records.append(Record(kind, self._location, **fields))

    def _ref(self, *part: object) -> Ref:
        return Ref(self._location, "/".join(map(str, part)))

    def _prompt(self) -> None:
        if version := label(self._request.get("extensionVersion")):
            self._add(Kind.FACTS, "version", time=None, session_facts=SessionFacts(version=version))
        fields = {"content": self._ref("prompt"), "run_ms": self._elapsed}
        if self._request.get("isSystemInitiated") is True:
            self._add(Kind.NOTIFICATION, "prompt", opens_run=True, **fields)
        elif self._request.get("confirmation"):  # The person pressed a button, such as "Continue".
            self._add(Kind.RESUME, "prompt", **fields)
        else:
            self._add(Kind.INPUT, "prompt", shared_key=shared_key(self.id), **fields)

    def _begin_call(self, name: str, model: str | None, shared: str | None = None, note: str | None = None) -> None:
        self._call = {"call": f"{self.id}/{name}", "model": model, "shared_key": shared, "note": note}
        if self._stream == MAIN:
            self._main_calls += 1
        self._add(Kind.RESPONSE, name, **self._call)

    def _fragment(self, part: Part) -> None:
        self._add(Kind.RESPONSE, part.content.part if part.content else "", parts=(part,), **self._call)

    def _rounds(self, rounds: list[Object], own: list[int]) -> None:
        shown = self._pair([call for it in rounds for call in as_objects(it.get("toolCalls"))], own)
        names = {as_text(it.get("id")) for it in rounds}
        self._summaries(None, names)
        for number, one_round in enumerate(rounds):
            self._time = (
                epoch_ms(one_round.get("timestamp")) or (self.ended if one_round is rounds[-1] else None) or self._time
            )
            self._begin_call(
                str(number), label(one_round.get("modelId")) or self._model, shared_key(as_text(one_round.get("id")))
            )
            if content.joined(at(one_round, "thinking", "text")).strip():
                self._fragment(Part(PartKind.THINKING, self._ref("thinking", number)))
            if as_text(one_round.get("response")).strip():
                self._fragment(Part(PartKind.TEXT, self._ref("text", number)))
            for place, call in enumerate(as_objects(one_round.get("toolCalls"))):
                self._tool_call(call, number, place, shown.get(id(call)))
            self._summaries(as_text(one_round.get("id")), names)
        # Text that no model wrote in a round, such as the answer of another extension.
        texts = [place for place in own if content.markdown_of(self._shown[place]).strip()]
        if texts and not any(as_text(it.get("response")).strip() for it in rounds):
            self._fragment(Part(PartKind.TEXT, self._ref("shown-text", texts[0], texts[-1] + 1)))

    def _pair(self, calls: list[Object], own: list[int]) -> dict[int, int]:
        """Finds the shown part of each call, which alone has its exit code. In early versions their ids differ."""
        invocations = [place for place in own if self._shown[place].get("kind") == INVOCATION]
        by_id = {call_id(self._shown[place].get("toolCallId")): place for place in invocations}
        pairs = {id(call): by_id[name] for call in calls if (name := call_id(call.get("id"))) and name in by_id}
        unpaired: defaultdict[str, list[Object]] = defaultdict(list)
        free: defaultdict[str, list[int]] = defaultdict(list)
        for call in calls:
            if id(call) not in pairs:
                unpaired[as_text(call.get("name"))].append(call)
        for place in sorted(set(by_id.values()).difference(pairs.values())):
            free[content.tool_name(self._shown[place])].append(place)
        for name, alike in unpaired.items():
            if len(alike) == len(free[name]):
                pairs.update(zip(map(id, alike), free[name], strict=True))
                continue
            commands: defaultdict[str, list[int]] = defaultdict(list)
            for place in reversed(free[name]):
                commands[as_text(at(content.shown_arguments(self._shown[place]), "command"))].append(place)
            for call in alike:
                if (command := as_text(at(embedded_json(call.get("arguments")), "command"))) and commands[command]:
                    pairs[id(call)] = commands[command].pop()
        return pairs

    def _tool_call(self, call: Object, number: int, place: int, shown_at: int | None) -> None:
        tool = call_id(call.get("id")) or f"{self.id}/{number}/{place}"
        request = TOOLS.request(tool, call.get("name"), embedded_json(call.get("arguments")))
        self._fragment(Part(PartKind.TOOL_REQUEST, self._ref("request", number, place), request))
        shown = {} if shown_at is None else self._shown[shown_at]
        text = content.result_of(self._request, call)
        self._result(tool, request.category, shown, text, self._ref("result", number, place, shown_at))

    def _result(self, tool: str, category: Category, shown: Object, text: str | None, ref: Ref) -> None:
        confirmed = shown.get("isConfirmed")
        is_refused = confirmed is False or at(confirmed, "type") in (_DENIED, _SKIPPED)
        refusal = WORDING.refusal(text or "", stated=Refuser.PERSON if is_refused else None)
        code = content.exit_code_of(shown, text or "") if category is Category.SHELL else None
        failed = code or shown.get("resultError") or at(shown, "resultDetails", "isError") or _FAILED.match(text or "")
        if refusal or failed:
            outcome = Outcome.ERROR
        elif text is not None or code == 0 or shown.get("pastTenseMessage") or at(shown, "toolSpecificData", "result"):
            outcome = Outcome.OK
        elif self.ended or self._request.get("result") is not None:
            outcome = Outcome.UNRECORDED
        else:
            return
        self._add(
            Kind.TOOL_RESULT,
            ref.part,
            tool=tool,
            content=None if outcome is Outcome.UNRECORDED else ref,
            outcome=outcome,
            refusal=refusal,
            child=call_id(shown.get("toolCallId")) if category is Category.AGENT and not refusal else None,
            duration_ms=count(at(shown, "toolSpecificData", "terminalCommandState", "duration")),
        )

    def _summaries(self, after: str | None, rounds: set[str]) -> None:
        """Adds the summaries after the round that they name.

        One that names a round of an earlier request comes first.
        """
        for number, summary in enumerate(content.summaries_of(self._request)):
            name = as_text(summary.get("toolCallRoundId"))
            follows = name if name in rounds else None
            if follows == after:
                key = label(name) or self.id
                self._add(Kind.BOUNDARY, "", id=f"reset/{key}", shared_key=shared_key(f"reset/{name}"))
                self._add(Kind.SUMMARY, "", id=f"summary/{key}", content=self._ref("summary", number))

    def _shown_parts(self, places: list[int]) -> None:
        """Reads the shown parts if there are no rounds, as for a running or cancelled request, or a sub-agent."""
        latest = {as_text(self._shown[it].get("toolCallId")) or it: it for it in places}
        calls, follows_tool, text = 0, True, None
        for place in sorted(latest.values()):
            part = self._shown[place]
            is_tool = part.get("kind") == INVOCATION and not as_text(part.get("toolId")).endswith("_internal")
            is_thinking = part.get("kind") == "thinking" and bool(content.joined(part.get("value")).strip())
            if not (is_tool or is_thinking or content.markdown_of(part).strip()):
                continue
            if follows_tool and not (is_tool and calls):
                name = str(calls) if self._stream == MAIN else f"{self._stream}/{calls}"
                self._begin_call(name, self._model, note=_INFERRED)
                calls += 1
            follows_tool = is_tool
            if is_tool:
                self._shown_tool(place, part)
            elif is_thinking:
                self._fragment(Part(PartKind.THINKING, self._ref("shown-thinking", place)))
            else:
                if text is not None:
                    self._records.pop()  # The editor splits a text at each reference to a file.
                text = place if text is None else text
                whole = Part(PartKind.TEXT, self._ref("shown-text", text, place + 1))
                self._add(Kind.RESPONSE, f"shown-text/{text}", parts=(whole,), **self._call)
                continue
            text = None

    def _shown_tool(self, place: int, part: Object) -> None:
        tool = call_id(part.get("toolCallId")) or f"{self.id}/{place}"
        request = TOOLS.request(tool, content.tool_name(part), content.shown_arguments(part))
        self._fragment(Part(PartKind.TOOL_REQUEST, self._ref("shown-request", place), request))
        self._result(tool, request.category, part, None, self._ref("shown-result", place))

    def _usage(self) -> None:
        if totals := as_objects(self._request.get("modelTotals")):
            self._totals(totals)
            return
        usage, summed = _last_call_usage(self._request), count(self._request.get("completionTokens"))
        if usage is None:
            return
        if not self._main_calls:
            self._begin_call("0", self._model)
        note = _SUMMED if summed and summed != usage.output and self._main_calls > 1 else _NO_CACHE
        usage = replace(usage, output=summed or usage.output)
        self._add(Kind.RESPONSE, "usage", usage=usage, **self._call | {"note": note})

    def _totals(self, totals: list[Object]) -> None:
        """Reads a request's sums by model, which some agents record instead of each call's usage."""
        self._records = [
            replace(it, usage_qualification=Qualification.OBSERVED_REPORT_ONLY) if it.call else it
            for it in self._records
        ]
        for number, total in enumerate(totals):
            model = label(total.get("model"))
            if number or not self._main_calls:
                self._begin_call(f"total/{number}", model)
            counts = total.get("inputTokens"), total.get("outputTokens"), total.get("cachedTokens")
            if usage := usage_of(*counts, input_holds_cache=True):
                fields = self._call | {"model": model, "note": _SUMMED_BY_MODEL}
                self._add(Kind.RESPONSE, f"usage/{number}", usage=replace(usage, is_sum=True), **fields)

    def _ending(self) -> None:
        error = as_object(at(self._request, "result", "errorDetails"))
        self._time = self.ended or self._time
        is_cancelled = self._request.get("isCanceled") is True or at(self._request, "modelState", "value") == _CANCELLED
        if is_cancelled or error.get("code") == "canceled":
            self._add(Kind.INTERRUPT, "end")
        elif error:
            self._add(Kind.API_ERROR, "end", content=self._ref("error"), model=self._model)
        elif self._main_calls and self.ended:
            self._add(Kind.RESPONSE, "end", **self._call | {"note": None})

    def _child(self, child: str, places: list[int]) -> None:
        starts = [place for place, it in enumerate(self._shown) if call_id(it.get("toolCallId")) == child]
        data = as_object(self._shown[starts[-1]].get("toolSpecificData")) if starts else {}
        self._stream, self._time, self._model = child, self.started, label(data.get("modelName"))
        facts = StreamFacts(label=label(data.get("description")), role=label(data.get("agentName")), partial=True)
        self._add(Kind.FACTS, child, stream_facts=facts)
        if data.get("prompt"):
            self._add(Kind.INPUT, f"{child}/task", content=self._ref("task", starts[-1]))
        self._shown_parts(places)
        if data.get("result"):
            self._add(Kind.AGENT_OUTPUT, f"{child}/output", content=self._ref("shown-result", starts[-1]))
