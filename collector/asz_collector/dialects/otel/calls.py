"""Builds the Records of an invocation's model calls and tools, and matches each tool to its request."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from asz_assembler.records import Kind, Outcome, Part, PartKind, Qualification, Record, Ref, StreamKind, ToolRequest
from asz_collector.dialects.otel import summed_usage
from asz_collector.dialects.otel.content import Piece
from asz_collector.dialects.otel.conventions import Role
from asz_collector.dialects.otel.operations import Answer, Given, Operation, Reply, position
from asz_collector.dialects.otel.recorder import Recorder, unrecorded

# How many wrappers, such as retries and middleware, may lie between a model call and its node.
_MAX_WRAPPERS = 16
_ONLY_OUTPUT = "Nothing ran this call, so it is taken to carry only structured output."


class Calls:
    """Reads model calls and tools, given their spans in the order that they began."""

    def __init__(self, recorder: Recorder, *, is_resumed: bool) -> None:
        self._inherited = recorder.earlier.waiting if recorder.earlier else {}
        self.waiting = dict(self._inherited)  # The requests that nothing has answered.
        self.unrecorded_model: Operation | None = None  # The latest model call, if its reply is not known.
        self.last_text: Ref | None = None  # Of the latest reply that had a text.
        self.last_text_digest: int | None = None
        self.structured: Ref | None = None  # The request whose arguments are the answer.
        self._recorder, self._takes_earlier_answers = recorder, is_resumed
        self._requested = set(self._inherited)
        self._ran = {operation.call for operation in recorder.work if operation.role is Role.TOOL}
        self._models = [operation for operation in recorder.work if operation.role is Role.MODEL]
        self._hosted: defaultdict[str, list[str]] = defaultdict(list)
        for child in recorder.invocation.children:
            if child.host and child.kind is StreamKind.CHILD:
                self._hosted[child.host.id].append(recorder.trace.streams[child])

    def model(self, model: Operation) -> Iterator[Record]:
        failed = model.outcome is Outcome.ERROR
        reply, usage = model.reply, model.usage
        if failed and not (usage or (reply and reply.parts)):
            yield self._recorder.record(
                Kind.API_ERROR,
                model,
                content=model.ref(Piece.EXCEPTION),
                model=model.name,
                duration_ms=model.duration_ms,
                sent=model.sent,
            )
            self._note_reply(model, None, ())
            return
        recovered = self._returned_reply(model) if not failed and (model.dropped or reply is None) else None
        fields: dict[str, Any] = {}
        if recovered and usage is None and recovered.usage:
            usage, fields["usage_qualification"] = recovered.usage, Qualification.PROPOSED
        reply = reply or recovered
        if model.summed:
            fields["note"] = summed_usage.NOTE
        elif model.dropped:
            fields["note"] = (
                f"The SDK dropped {model.dropped} attributes of this span. "
                "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000 to keep them."
            )
        elif reply is None and not failed:
            fields["note"] = unrecorded(model)
        parts = reply.parts if reply and not model.summarises else ()
        yield self._recorder.record(
            Kind.RESPONSE,
            model,
            call=model.id,
            model=model.name,
            usage=usage,
            parts=parts,
            duration_ms=model.duration_ms,
            sent=model.sent,
            **fields,
        )
        self._note_reply(model, reply, parts)
        if failed:
            yield self._recorder.record(Kind.API_ERROR, model, content=model.ref(Piece.EXCEPTION), model=model.name)
        elif model.summarises:
            yield self._recorder.record(Kind.BOUNDARY, model, name="summarization")
            texts = (part.content for part in (reply.parts if reply else ()) if part.kind is PartKind.TEXT)
            yield self._recorder.record(Kind.SUMMARY, model, content=next(texts, None))

    def _note_reply(self, model: Operation, reply: Reply | None, parts: tuple[Part, ...]) -> None:
        self._takes_earlier_answers = False
        self.unrecorded_model = None if reply else model
        if reply and reply.text_digest is not None and not model.summarises:
            self.last_text = next(it.content for it in parts if it.kind is PartKind.TEXT)
            self.last_text_digest = reply.text_digest
        requests = {part.request.id: (model, part) for part in parts if part.request}
        self.waiting |= requests
        self._requested.update(requests)

    def _returned_reply(self, model: Operation) -> Reply | None:
        """Returns the reply as its node returned it.

        The SDK's limit on attributes cuts it from a long call's own span.
        """
        nodes = (node for node in self._wrappers(model) if self._last_model_under[node.id] == model.id)
        return next((node.reply for node in nodes if node.reply), None)

    @cached_property
    def _last_model_under(self) -> dict[str, str]:
        return {node.id: model.id for model in self._models for node in self._wrappers(model)}

    def _wrappers(self, model: Operation) -> Iterator[Operation]:
        """Yields the spans around a model call, up to that of its node."""
        for above in islice(self._recorder.tree.ancestors(model), _MAX_WRAPPERS):
            if above.role is not Role.CHAIN or above.namespace != model.namespace:
                return
            yield above

    def answers(self, operation: Operation) -> Iterator[Record]:
        """Yields the results of calls that have no span of their own, such as one that a person refused."""
        for answer in reversed(operation.answers):
            call = answer.call
            earlier = self._takes_earlier_answers and call not in self._requested
            if call not in self._ran and (call in self.waiting or earlier):
                self.waiting.pop(call, None)
                self._requested.add(call)
                yield self._recorder.record(
                    Kind.TOOL_RESULT,
                    operation,
                    at_end=operation.role is not Role.MODEL,
                    id=f"{self._recorder.trace.id}:{operation.id}:{call}",
                    tool=call,
                    outcome=answer.outcome,
                    content=answer.content,
                    refusal=answer.refusal,
                    rethrown=False,
                    scores=(),
                )

    def tool(self, tool: Operation) -> Iterator[Record]:
        outer = self._recorder.trace.layout.enclosing_tool.get(tool.id)
        call = None if outer else self._call_of(tool)
        request = ToolRequest(call or tool.id, tool.name or "tool", signature=tool.signature)
        is_recorded = tool.given is not Given.UNKNOWN
        parts = (Part(PartKind.TOOL_REQUEST, tool.ref(Piece.ARGUMENTS) if is_recorded else None, request),)
        result = tool.result or next((it.content for it in self._results_sent_after(tool) if it.call == call), None)
        fields: dict[str, Any] = {
            "name": tool.name,
            "outcome": tool.outcome,
            "content": result,
            "refusal": tool.refusal,
            "duration_ms": tool.duration_ms,
            "note": None if result else unrecorded(tool),
        }
        children = self._hosted.get(tool.id, [])
        first_child = children[0] if children else None
        if call is None:
            outer_call = outer and outer.call
            yield self._recorder.record(
                Kind.INNER_TOOL, tool, tool=outer_call, parts=parts, child=first_child, **fields
            )
            return
        if self.unrecorded_model and call not in self._requested:
            yield self._recorder.record(
                Kind.RESPONSE, tool, at_end=False, call=self.unrecorded_model.id, parts=parts, scores=()
            )
        self._requested.add(call)
        self.waiting.pop(call, None)
        if call not in (tool.call, tool.id):
            fields["qualification"] = Qualification.PROPOSED
            fields["note"] = "The span does not have the request's id. They were matched by name, arguments and order."
        elif is_recorded:
            fields["ran"] = Part(PartKind.TOOL_REQUEST, tool.ref(Piece.RAN), request)
        yield self._recorder.record(Kind.TOOL_RESULT, tool, tool=call, child=first_child, **fields)
        for child in children[1:]:
            yield self._recorder.record(
                Kind.BOOKKEEPING, tool, id=f"{self._recorder.trace.id}:{tool.id}:{child}", tool=call, child=child
            )

    def _call_of(self, tool: Operation) -> str | None:
        """Returns the request that a span runs. If the span lacks its id, that is the only open request that fits."""
        if tool.call in self._requested:
            return tool.call
        requests = (part.request for _, part in self.waiting.values() if part.request)
        named = [each for each in requests if each.name == tool.name and each.id not in self._ran]
        candidates = [each for each in named if tool.signature in (None, each.signature)][:1] or named
        if len(candidates) == 1:
            return candidates[0].id
        if tool.instrumentation is None or tool.instrumentation.has_call_ids:
            return tool.call
        told = [it.call for it in self._results_sent_after(tool) if it.call not in self._requested]
        if self._takes_earlier_answers and told and tool.call not in told:
            return told[-1]
        return tool.call or (tool.id if self.unrecorded_model else None)

    def _results_sent_after(self, tool: Operation) -> tuple[Answer, ...]:
        """Returns the results that the next model call was given."""
        place = bisect(self._models, position(tool), key=position)
        return self._models[place].answers if place < len(self._models) else ()

    def structured_outputs(self, is_waiting: bool) -> Iterator[Record]:
        """Closes the tool calls that are never run, because their arguments are the model's structured answer."""
        graph = self._recorder.invocation.graph
        for call, (model, part) in list(self.waiting.items()):
            if call in self._inherited:
                continue
            node, instrumentation = self._recorder.nodes.around(model), model.instrumentation
            if instrumentation is None or part.request is None or model.outcome is not Outcome.OK:
                continue
            if part.request.name.startswith(instrumentation.output_tools):
                self.structured = part.content
            elif not instrumentation.has_breakpoints:
                continue
            elif not (node and node.returned and call not in node.returned.calls):
                # A node handed it on, or has no span. A schema is a class, and so has a capital letter.
                is_over = graph is not None and graph.outcome is Outcome.OK and not is_waiting
                if not (is_over and (node or part.request.name[0].isupper())):
                    continue
                self.structured = part.content
            del self.waiting[call]
            name = f"{self._recorder.trace.id}:{model.id}:{call}"
            yield self._recorder.record(
                Kind.TOOL_RESULT, model, id=name, tool=call, outcome=Outcome.OK, note=_ONLY_OUTPUT, scores=()
            )
