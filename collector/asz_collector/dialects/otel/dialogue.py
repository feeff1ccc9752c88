"""The Records of one invocation: its input, each model call and tool in the order they began, and how it ended."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from asz_assembler.records import (
    Kind,
    Outcome,
    Part,
    PartKind,
    Qualification,
    Record,
    Ref,
    Score,
    StreamKind,
    ToolRequest,
)
from asz_collector.dialects.otel.content import Piece
from asz_collector.dialects.otel.conventions import Role
from asz_collector.dialects.otel.endings import failed_in, paused_in, stopped_before
from asz_collector.dialects.otel.invocations import Invocation, Layout
from asz_collector.dialects.otel.nodes import Nodes
from asz_collector.dialects.otel.operations import Given, Operation, Reply, position
from asz_collector.dialects.telemetry import milliseconds

# How many wrappers, such as retries and middleware, may lie between a model call and its node.
_MAX_WRAPPERS = 16
_ONLY_OUTPUT = "Nothing ran this call, so it is taken to carry only structured output."
_NO_STATE = (
    "This instrumentation records no nodes and no interrupts, and of a graph's state little but its messages. "
    "OpenInference, Traceloop and LangSmith record them."
)
_NO_BREAKPOINTS = "If the graph has a breakpoint, this may be a draft: these spans do not record a stop at one."


class Trace(NamedTuple):
    """What the invocations of one trace share."""

    id: str
    layout: Layout
    streams: Mapping[Invocation, str]
    scores: dict[str, tuple[Score, ...]]  # By span. The first record of that span takes them out.
    follows_content: bool  # An earlier trace of the thread shows that inputs are recorded.


class Dialogue:
    def __init__(self, trace: Trace, invocation: Invocation) -> None:
        self._trace, self._layout, self._streams, self._scores, follows_content = trace
        self._invocation = invocation
        self._work = sorted(map(self._with_echo, invocation.work), key=position)
        self._nodes = Nodes(self._layout.tree, invocation)
        self._has_content = follows_content or any(it and it.prompt for it in (invocation.graph, *self._work[:1]))
        self._follows_content = follows_content
        self._ran = {operation.call for operation in self._work if operation.role is Role.TOOL}
        self._hosted: defaultdict[str, list[str]] = defaultdict(list)
        for child in invocation.children:
            if child.host and child.kind is StreamKind.CHILD:
                self._hosted[child.host.id].append(self._streams[child])
        self._waiting: dict[str, tuple[Operation, Part]] = {}
        self._requested: set[str] = set()
        self._unrecorded_model: Operation | None = None  # The latest model call, if its reply is not known.
        self._last_text: tuple[int | None, Ref | None] = (None, None)
        self._structured: Ref | None = None  # The request whose arguments are the answer.
        self._takes_earlier_answers = False

    def _with_echo(self, model: Operation) -> Operation:
        """Adds what only a second span of the same call has."""
        echo = self._layout.echoes.get(model.id)
        if echo is None:
            return model
        sent = echo if model.given is Given.UNKNOWN else model
        fields = {"given": sent.given, "prompt": sent.prompt, "sent": sent.sent, "answers": sent.answers}
        return replace(model, usage=model.usage or echo.usage, reply=model.reply or echo.reply, **fields)

    def records(self) -> Iterator[Record]:
        yield self._opening()
        visits, children = self._nodes.visits, self._invocation.children
        events: list[tuple[tuple[int, str], Operation, Invocation | Kind | None]] = [
            *((position(node), node, Kind.NODE) for node in self._nodes.all if node.id in visits),
            *((position(operation), operation, None) for operation in self._work),
            *((position(each.first), each.first, each) for each in children if self._by_node(each)),
            # A node's output exists once it ends.
            *(((chain.end_ns, chain.id), chain, None) for chain in self._invocation.chains if chain.answers),
        ]
        events.sort(key=lambda event: event[0] if self._nodes.is_chat else self._within_node(*event))
        for _, operation, what in events:
            if isinstance(what, Invocation):
                yield self._delegation(what)
            elif what is Kind.NODE:
                yield self._node(operation)
            elif operation.role is Role.TOOL:
                yield from self._tool(operation)
            else:
                yield from self._answers(operation)
                if operation.role is Role.MODEL:
                    yield from self._model(operation)
        yield from self._ending()

    def _within_node(self, at: tuple[int, str], operation: Operation, what: object) -> tuple[Any, ...]:
        """An order in which each node is followed by its own work, also where branches ran at once."""
        node = self._nodes.around(operation)
        is_parallel = node and (visit := self._nodes.visits.get(node.id)) and visit.branches > 1
        return (*(position(node) if node and is_parallel else at), what is not Kind.NODE, *at)

    def _record(self, kind: Kind, operation: Operation, *, at_end: bool = True, **fields: Any) -> Record:
        fields.setdefault("id", f"{self._trace}:{operation.id}:{kind}")
        if self._scores and "scores" not in fields:
            fields["scores"] = self._scores.pop(operation.id, ())
        time = milliseconds(operation.end_ns if at_end else operation.start_ns)
        stream = self._streams[self._invocation]
        return Record(kind, operation.location, stream=stream, time=time, node=operation.node, **fields)

    def _opening(self) -> Record:
        graph, first = self._invocation.graph, self._work[0] if self._work else None
        stated = graph.given if graph else Given.UNKNOWN
        source = graph if graph and stated is not Given.UNKNOWN else first or self._invocation.first
        own = graph.prompt if graph else None
        # Where no span has the run's own input, the last message to its first model call stands in for it.
        is_inferred = not own and (
            source.instrumentation is None or source.instrumentation.has_breakpoints or not graph
        )
        known = Qualification.PROPOSED if is_inferred else Qualification.OBSERVED_REPLAYABLE
        scores = self._scores.pop(graph.id, ()) if graph else ()
        fields: dict[str, Any] = {"at_end": False, "qualification": known, "scores": scores}
        continues = own is None and first is not None and self._continues(first)
        if stated is Given.RESUME or continues or (own is None and self._takes_up(first)):
            self._takes_earlier_answers = True
            if stated is not Given.RESUME and not continues:
                fields["id"] = f"{self._trace}:{source.id}:{Kind.INPUT}"  # The id of a step never changes.
            if own is None and source.instrumentation and source.instrumentation.hides_nodes:
                fields["note"] = "This instrumentation does not record what a graph was resumed with."
            paused = next((each.call for each in self._work[:1] if each.role is Role.TOOL), None)
            return self._record(Kind.RESUME, source, tool=paused, content=own, **fields)
        content = own or source.prompt
        if content is None and not self._has_content:
            fields["note"] = _unrecorded(source)
        elif graph and graph.name and graph.instrumentation and graph.instrumentation.hides_nodes:
            fields["note"] = _NO_STATE
        if content is None:
            fields["qualification"] = Qualification.UNAVAILABLE
        if self._invocation.kind is StreamKind.CHILD:
            # A tool that is resumed hands its sub-agent the same input again.
            fields["id"] = "input"
        return self._record(Kind.INPUT, source, content=content, **fields)

    def _continues(self, first: Operation) -> bool:
        """Whether a graph with no recorded input takes up work that an earlier trace left open."""
        if first.role is Role.TOOL:
            return first.call is not None
        return self._invocation.graph is not None and first.given is Given.HISTORY

    def _takes_up(self, first: Operation | None) -> bool:
        """The same, where only the thread's earlier traces tell."""
        graph = self._invocation.graph
        if not self._follows_content or self._invocation.kind is not StreamKind.MAIN:
            return False
        if graph:
            return graph.instrumentation is not None and graph.instrumentation.hides_nodes
        return first is not None and bool(first.answers)

    def _by_node(self, child: Invocation) -> bool:
        """Whether a node started it. If the span above it is still missing, it may yet turn out to be a tool's."""
        if child.kind is not StreamKind.CHILD or child.host or child.call:
            return False
        return bool(child.namespace or (child.graph and self._layout.tree.parent(child.graph)))

    def _delegation(self, child: Invocation) -> Record:
        stream = self._streams[child]
        name = child.graph.name if child.graph else None
        content = child.graph.prompt if child.graph else None
        return self._record(
            Kind.DELEGATION, child.first, at_end=False, id=stream, child=stream, name=name, content=content
        )

    def _wrappers(self, model: Operation) -> Iterator[Operation]:
        """The spans round a model call, up to that of its node."""
        for above in islice(self._layout.tree.ancestors(model), _MAX_WRAPPERS):
            if above.role is not Role.CHAIN or above.namespace != model.namespace:
                return
            yield above

    @cached_property
    def _last_model_under(self) -> dict[str, str]:
        return {node.id: model.id for model in self._work if model.role is Role.MODEL for node in self._wrappers(model)}

    def _returned_reply(self, model: Operation) -> Reply | None:
        """The reply as its node returned it. The SDK's limit on attributes cuts it from a long call's own span."""
        nodes = (node for node in self._wrappers(model) if self._last_model_under[node.id] == model.id)
        return next((node.reply for node in nodes if node.reply), None)

    def _model(self, model: Operation) -> Iterator[Record]:
        failed = model.outcome is Outcome.ERROR
        reply, usage = model.reply, model.usage
        if failed and not (usage or (reply and reply.parts)):
            yield self._record(
                Kind.API_ERROR,
                model,
                content=model.ref(Piece.EXCEPTION),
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
            sent=model.sent,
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
            self._last_text = reply.text_digest, next(it.content for it in parts if it.kind is PartKind.TEXT)
        requests = {part.request.id: (model, part) for part in parts if part.request}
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
                    scores=(),
                )

    def _tool(self, tool: Operation) -> Iterator[Record]:
        outer = self._layout.enclosing_tool.get(tool.id)
        call = None if outer else self._call_of(tool)
        request = ToolRequest(call or tool.id, tool.name or "tool", signature=tool.signature)
        is_recorded = tool.given is not Given.UNKNOWN
        parts = (Part(PartKind.TOOL_REQUEST, tool.ref(Piece.ARGUMENTS) if is_recorded else None, request),)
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
            yield self._record(
                Kind.RESPONSE, tool, at_end=False, call=self._unrecorded_model.id, parts=parts, scores=()
            )
        self._requested.add(call)
        self._waiting.pop(call, None)
        if call not in (tool.call, tool.id):
            fields["qualification"] = Qualification.PROPOSED
            fields["note"] = "The span does not have the request's id. They were matched by name, arguments and order."
        elif is_recorded:
            fields["ran"] = Part(PartKind.TOOL_REQUEST, tool.ref(Piece.RAN), request)
        yield self._record(Kind.TOOL_RESULT, tool, tool=call, child=first_child, **fields)
        for child in children[1:]:
            yield self._record(Kind.BOOKKEEPING, tool, id=f"{self._trace}:{tool.id}:{child}", tool=call, child=child)

    def _call_of(self, tool: Operation) -> str | None:
        """The request that a span runs. Without its id, that is the one open request that fits."""
        if tool.call in self._requested:
            return tool.call
        requests = (part.request for _, part in self._waiting.values() if part.request)
        named = [each for each in requests if each.name == tool.name and each.id not in self._ran]
        candidates = [each for each in named if each.signature == tool.signature][:1] or named
        if len(candidates) == 1:
            return candidates[0].id
        is_nameless = self._unrecorded_model and tool.instrumentation and not tool.instrumentation.has_call_ids
        return tool.call or (tool.id if is_nameless else None)

    def _node(self, node: Operation) -> Record:
        content, note = None, None
        if node.outcome is Outcome.ERROR:
            content = node.ref(Piece.EXCEPTION)
        elif node.returned:
            # OpenInference writes an update of one text without its name, which the graph's result may still have.
            graph, digest = self._invocation.graph, node.returned.digest
            field = graph.returned.field_of.get(digest) if graph and graph.returned and digest else None
            content = node.ref(Piece.UPDATE, field)
        elif node.outcome is Outcome.OK and node.given is Given.UNKNOWN:
            note = _unrecorded(node)
        fields = {"name": node.name, "outcome": node.outcome, "duration_ms": node.duration_ms, "note": note}
        return self._record(Kind.NODE, node, at_end=False, content=content, visit=self._nodes.visits[node.id], **fields)

    def _structured_outputs(self, is_waiting: bool) -> Iterator[Record]:
        """Closes the calls that nothing is to run, since their arguments are what the model was asked for."""
        graph = self._invocation.graph
        for call, (model, part) in list(self._waiting.items()):
            node, instrumentation = self._nodes.around(model), model.instrumentation
            if instrumentation is None or part.request is None or model.outcome is not Outcome.OK:
                continue
            if part.request.name.startswith(instrumentation.output_tools):
                self._structured = part.content
            elif not instrumentation.has_breakpoints:
                continue
            elif not (node and node.returned and call not in node.returned.calls):
                # A node handed it on, or has no span. A schema is a class, and so has a capital letter.
                is_over = graph is not None and graph.outcome is Outcome.OK and not is_waiting
                if not (is_over and (node or part.request.name[0].isupper())):
                    continue
                self._structured = part.content
            del self._waiting[call]
            fields = {"id": f"{self._trace}:{model.id}:{call}", "note": _ONLY_OUTPUT, "scores": ()}
            yield self._record(Kind.TOOL_RESULT, model, tool=call, outcome=Outcome.OK, **fields)

    def _ending(self) -> Iterator[Record]:
        graph, failed = self._invocation.graph, failed_in(self._invocation)
        paused = [] if failed else paused_in(self._invocation, self._nodes)
        ahead = None if paused or failed or graph is None else self._stopped_before(graph)
        yield from self._structured_outputs(bool(paused or ahead))
        for each in paused:
            question = each.ref(Piece.QUESTION)
            yield self._record(Kind.SYNTHETIC, each, name="paused", content=question, outcome=Outcome.PAUSED)
        if graph and ahead:
            note = f"The graph returned before it ran {ahead}, as at a breakpoint. No span records that itself."
            fields = {"name": "paused", "note": note, "qualification": Qualification.PROPOSED}
            yield self._record(Kind.SYNTHETIC, graph, outcome=Outcome.PAUSED, **fields)
        if paused or ahead:
            if self._invocation.kind is StreamKind.MAIN:
                yield self._record(Kind.ENDING, graph or paused[0], outcome=Outcome.PAUSED)
        elif failed:
            yield from self._failure(failed)
        elif graph:
            yield from self._result(graph)
        elif any(it.returned and it.returned.has_fields for it in self._nodes.all) and not self._nodes.is_chat:
            # Until the graph ends, no model's text is known to be its answer.
            yield self._record(Kind.ENDING, self._nodes.all[-1])
        elif self._work and self._work[-1].outcome is Outcome.ERROR and self._work[-1].parent is None:
            yield self._record(Kind.ENDING, self._work[-1], outcome=Outcome.ERROR)
        elif self._waiting and self._work[-1].parent is None and not self._work[-1].thread:
            # The application runs the tools, and nothing would tie their results to this trace.
            yield self._record(Kind.ENDING, self._work[-1], outcome=Outcome.OK, content=self._last_text[1])

    def _stopped_before(self, graph: Operation) -> str | None:
        requests = [part.request for part in (graph.reply.parts if graph.reply else ()) if part.request]
        has_open_calls = any(self._nodes.all or not request.name[0].isupper() for request in requests)
        is_main = self._invocation.kind is StreamKind.MAIN
        return stopped_before(self._layout.tree, graph, self._nodes, has_open_calls) if is_main else None

    def _failure(self, failed: Operation) -> Iterator[Record]:
        last = self._work[-1] if self._work else None
        is_shown = last and last.outcome is Outcome.ERROR and failed.exception in (last.exception, None)
        if not is_shown:
            name = f"{failed.instrumentation.noun if failed.instrumentation else 'run'} failed"
            content = failed.ref(Piece.EXCEPTION)
            yield self._record(Kind.SYNTHETIC, failed, name=name, content=content, outcome=Outcome.ERROR)
        yield self._record(Kind.ENDING, failed, outcome=Outcome.ERROR)

    def _result(self, graph: Operation) -> Iterator[Record]:
        reply, returned = graph.reply, graph.returned
        is_new_text = reply and reply.text_digest not in (None, self._last_text[0])
        if returned and (
            (returned.has_fields and (returned.digest is None or returned.digest != self._last_text[0]))
            or returned.ends_with_result
            # A node or a sub-agent wrote the answer, not this graph's own model.
            or (reply and is_new_text and not any(part.request for part in reply.parts))
        ):
            is_unsure = (
                graph.thread and self._nodes.visits and not getattr(graph.instrumentation, "records_edges", True)
            )
            note = _NO_BREAKPOINTS if is_unsure and self._invocation.kind is StreamKind.MAIN else None
            yield self._record(Kind.AGENT_OUTPUT, graph, name="result", content=graph.ref(Piece.OUTCOME), note=note)
        elif self._structured:
            part = self._structured.part.replace(Piece.REQUEST, Piece.STRUCTURED)
            yield self._record(Kind.AGENT_OUTPUT, graph, name="result", content=Ref(self._structured.location, part))
        elif returned is None and graph.instrumentation and graph.instrumentation.hides_nodes and self._has_content:
            fields = {"name": "result", "note": _NO_STATE, "qualification": Qualification.UNAVAILABLE}
            yield self._record(Kind.AGENT_OUTPUT, graph, **fields)
            yield self._record(Kind.ENDING, graph, outcome=Outcome.OK)
        elif self._unrecorded_model and not self._has_content:
            yield self._record(Kind.ENDING, graph, outcome=Outcome.OK)


def _unrecorded(operation: Operation) -> str | None:
    if operation.instrumentation is None:
        return None
    return f"The text was not recorded. To record it, set {operation.instrumentation.content_setting}."
