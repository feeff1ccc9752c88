"""The Records of one invocation: its input, each model call and tool in the order they began, and how it ended."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from asz_assembler.records import Kind, Outcome, Part, PartKind, Qualification, Record, StreamKind, ToolRequest
from asz_collector.dialects.langgraph.content import Piece
from asz_collector.dialects.langgraph.instrumentations import Role
from asz_collector.dialects.langgraph.invocations import Invocation, Layout
from asz_collector.dialects.langgraph.operations import Given, Operation, Reply, milliseconds, position

# How many wrappers, such as retries and middleware, may lie between a model call and its node.
_MAX_WRAPPERS = 16


class Dialogue:
    def __init__(self, trace: str, layout: Layout, invocation: Invocation, streams: Mapping[Invocation, str]) -> None:
        self._trace, self._layout, self._invocation, self._streams = trace, layout, invocation, streams
        self._work = sorted(invocation.work, key=position)
        self._ran = {operation.call for operation in self._work if operation.role is Role.TOOL}
        self._hosted: defaultdict[str, list[str]] = defaultdict(list)
        for child in invocation.children:
            if child.host and child.kind is StreamKind.CHILD:
                self._hosted[child.host.id].append(streams[child])
        self._last_model_under = {
            node.id: model.id for model in self._work if model.role is Role.MODEL for node in self._wrappers(model)
        }
        self._waiting: dict[str, ToolRequest] = {}
        self._requested: set[str] = set()
        self._unrecorded_model: Operation | None = None  # The latest model call, if its reply is not known.
        self._last_text: int | None = None
        self._takes_earlier_answers = False

    def records(self) -> Iterator[Record]:
        yield from self._opening()
        events: list[tuple[tuple[int, str], Operation, Invocation | None]] = [
            *((position(operation), operation, None) for operation in self._work),
            *((position(each.first), each.first, each) for each in self._invocation.children if self._by_node(each)),
            # A node's output exists once it ends.
            *(((chain.end_ns, chain.id), chain, None) for chain in self._invocation.chains if chain.answers),
        ]
        for _, operation, child in sorted(events, key=lambda event: event[0]):
            if child:
                yield self._delegation(child)
            elif operation.role is Role.TOOL:
                yield from self._tool(operation)
            else:
                yield from self._answers(operation)
                if operation.role is Role.MODEL:
                    yield from self._model(operation)
        yield from self._ending()

    def _record(self, kind: Kind, operation: Operation, *, at_end: bool = True, **fields: Any) -> Record:
        fields.setdefault("id", f"{self._trace}:{operation.id}:{kind}")
        time = milliseconds(operation.end_ns if at_end else operation.start_ns)
        stream = self._streams[self._invocation]
        return Record(kind, operation.location, stream=stream, time=time, node=operation.node, **fields)

    def _opening(self) -> Iterator[Record]:
        graph, first = self._invocation.graph, self._work[0] if self._work else None
        stated = graph.given if graph else Given.UNKNOWN
        source = graph if graph and stated is not Given.UNKNOWN else first or self._invocation.first
        known = Qualification.PROPOSED if stated is Given.UNKNOWN else Qualification.OBSERVED_REPLAYABLE
        content = source.input_ref(Piece.PROMPT) if source.role is not Role.TOOL else None
        fields: dict[str, Any] = {"at_end": False, "qualification": known}
        if stated is Given.RESUME or (stated is Given.UNKNOWN and first and self._continues(first)):
            self._takes_earlier_answers = True
            paused = next((each.call for each in self._work[:1] if each.role is Role.TOOL), None)
            yield self._record(Kind.RESUME, source, tool=paused, content=content if source is graph else None, **fields)
            return
        if content is None:
            fields |= {"qualification": Qualification.UNAVAILABLE, "note": _unrecorded(source)}
        if self._invocation.kind is StreamKind.CHILD:
            # A tool that is resumed hands its sub-agent the same input again.
            fields["id"] = "input"
        yield self._record(Kind.INPUT, source, content=content, **fields)

    def _continues(self, first: Operation) -> bool:
        """Whether a graph with no recorded input takes up work that an earlier trace left open."""
        if first.role is Role.TOOL:
            return first.call is not None
        return self._invocation.graph is not None and first.given is Given.HISTORY

    def _by_node(self, child: Invocation) -> bool:
        """Whether a node started it. If the span above it is still missing, it may yet turn out to be a tool's."""
        if child.kind is not StreamKind.CHILD or child.host or child.call:
            return False
        return bool(child.namespace or (child.graph and self._layout.tree.parent(child.graph)))

    def _delegation(self, child: Invocation) -> Record:
        stream = self._streams[child]
        name = child.graph.name if child.graph else None
        content = child.graph and child.graph.input_ref(Piece.PROMPT)
        return self._record(
            Kind.DELEGATION, child.first, at_end=False, id=stream, child=stream, name=name, content=content
        )

    def _wrappers(self, model: Operation) -> Iterator[Operation]:
        """The spans round a model call, up to that of its node."""
        for above in islice(self._layout.tree.ancestors(model), _MAX_WRAPPERS):
            if above.role is not Role.CHAIN or above.namespace != model.namespace:
                return
            yield above

    def _returned_reply(self, model: Operation) -> Reply | None:
        """The reply as its node returned it. The SDK's limit on attributes cuts it from a long call's own span."""
        nodes = (node for node in self._wrappers(model) if self._last_model_under[node.id] == model.id)
        return next((node.reply for node in nodes if node.reply), None)

    def _model(self, model: Operation) -> Iterator[Record]:
        failed = model.outcome is Outcome.ERROR
        echo = self._layout.echoes.get(model.id)
        reply, usage = model.reply, model.usage or (echo and echo.usage)
        if failed and not (usage or (reply and reply.parts)):
            yield self._record(
                Kind.API_ERROR,
                model,
                content=model.ref(Piece.EXCEPTION),
                duration_ms=model.duration_ms,
                sent=model.input_ref(Piece.SENT),
            )
            self._note_reply(model, None, ())
            return
        recovered = self._returned_reply(model) if not failed and (model.dropped or reply is None) else None
        fields: dict[str, Any] = {}
        if recovered and usage is None and recovered.usage:
            usage, fields["usage_qualification"] = recovered.usage, Qualification.PROPOSED
        reply = reply or recovered
        if model.dropped:
            fields["note"] = (
                f"The SDK dropped {model.dropped} attributes of this span. "
                "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000 to keep them."
            )
        elif reply is None and not failed:
            fields["note"] = _unrecorded(model)
        parts = reply.parts if reply and not model.summarises else ()
        yield self._record(
            Kind.RESPONSE,
            model,
            call=model.id,
            model=model.name,
            usage=usage,
            parts=parts,
            duration_ms=model.duration_ms,
            sent=model.input_ref(Piece.SENT),
            **fields,
        )
        self._note_reply(model, reply, parts)
        if failed:
            yield self._record(Kind.API_ERROR, model, content=model.ref(Piece.EXCEPTION))
        elif model.summarises:
            yield self._record(Kind.BOUNDARY, model, name="summarization")
            texts = (part.content for part in (reply.parts if reply else ()) if part.kind is PartKind.TEXT)
            yield self._record(Kind.SUMMARY, model, content=next(texts, None))

    def _note_reply(self, model: Operation, reply: Reply | None, parts: tuple[Part, ...]) -> None:
        self._takes_earlier_answers = False
        self._unrecorded_model = None if reply else model
        if reply and reply.text_digest is not None and not model.summarises:
            self._last_text = reply.text_digest
        requests = {part.request.id: part.request for part in parts if part.request}
        self._waiting |= requests
        self._requested.update(requests)

    def _answers(self, operation: Operation) -> Iterator[Record]:
        """Results of calls that have no span of their own, such as one that a person turned down."""
        for answer in reversed(operation.answers):
            call = answer.call
            earlier = self._takes_earlier_answers and call not in self._requested
            if call not in self._ran and (call in self._waiting or earlier):
                self._waiting.pop(call, None)
                self._requested.add(call)
                yield self._record(
                    Kind.TOOL_RESULT,
                    operation,
                    at_end=operation.role is not Role.MODEL,
                    id=f"{self._trace}:{operation.id}:{call}",
                    tool=call,
                    outcome=answer.outcome,
                    content=answer.content,
                )

    def _tool(self, tool: Operation) -> Iterator[Record]:
        outer = self._layout.enclosing_tool.get(tool.id)
        call = None if outer else tool.call or self._request_like(tool)
        request = ToolRequest(call or tool.id, tool.name or "tool", signature=tool.signature)
        parts = (Part(PartKind.TOOL_REQUEST, tool.input_ref(Piece.ARGUMENTS), request),)
        fields: dict[str, Any] = {
            "name": tool.name,
            "outcome": tool.outcome,
            "content": tool.result,
            "duration_ms": tool.duration_ms,
            "note": None if tool.result else _unrecorded(tool),
        }
        children = self._hosted.get(tool.id, [])
        first_child = children[0] if children else None
        if call is None:
            outer_call = outer and outer.call
            yield self._record(Kind.INNER_TOOL, tool, tool=outer_call, parts=parts, child=first_child, **fields)
            return
        if self._unrecorded_model and call not in self._requested:
            yield self._record(Kind.RESPONSE, tool, at_end=False, call=self._unrecorded_model.id, parts=parts)
        self._requested.add(call)
        self._waiting.pop(call, None)
        if tool.call is None:
            fields["qualification"] = Qualification.PROPOSED
            fields["note"] = "The span has no call id. It was matched to the request by the tool's name and arguments."
        yield self._record(Kind.TOOL_RESULT, tool, tool=call, child=first_child, **fields)
        for child in children[1:]:
            yield self._record(Kind.BOOKKEEPING, tool, id=f"{self._trace}:{tool.id}:{child}", tool=call, child=child)

    def _request_like(self, tool: Operation) -> str | None:
        """The one open request that a span without a call id can be running."""
        named = [each for each in self._waiting.values() if each.name == tool.name and each.id not in self._ran]
        candidates = [each for each in named if each.signature == tool.signature][:1] or named
        return candidates[0].id if len(candidates) == 1 else None

    def _ending(self) -> Iterator[Record]:
        graph, chains = self._invocation.graph, self._invocation.chains
        outcomes = {operation.outcome for operation in self._work}
        paused = next((chain for chain in chains if chain.outcome is Outcome.PAUSED), None)
        if paused and Outcome.PAUSED not in outcomes:
            yield self._record(Kind.SYNTHETIC, paused, name="paused", content=paused.ref(Piece.EXCEPTION))
        if graph is None or paused:
            return
        reply = graph.reply
        if graph.outcome is Outcome.ERROR:
            if not self._work or self._work[-1].outcome is not Outcome.ERROR:
                yield self._record(Kind.SYNTHETIC, graph, name="graph failed", content=graph.ref(Piece.EXCEPTION))
        elif reply and reply.text_digest not in (None, self._last_text) and not any(p.request for p in reply.parts):
            # A node or a sub-agent wrote the answer, not this graph's own model.
            yield self._record(Kind.AGENT_OUTPUT, graph, content=graph.ref(Piece.TEXT))


def _unrecorded(operation: Operation) -> str | None:
    if operation.instrumentation is None:
        return None
    return f"The text was not recorded. To record it, set {operation.instrumentation.content_setting}."
