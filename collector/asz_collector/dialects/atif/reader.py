"""Turns the lines of one ATIF file into Records. What ATIF has no field for, an export by asz keeps in `extra.asz`."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import asdict, replace

from asz_assembler.records import (
    MAIN,
    Kind,
    Outcome,
    Part,
    PartKind,
    Qualification,
    Record,
    Refusal,
    Refuser,
    ReportedUsage,
    Section,
    SessionFacts,
    StreamFacts,
    StreamKind,
    Usage,
)
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.atif.content import CALL, MESSAGE, REASONING, RESULT, TOOLS, calls_in, results_in
from asz_collector.dialects.kit.decoding import count, label, path_of, time_ms
from asz_collector.dialects.kit.lines import Line, lines_of, unread
from asz_collector.dialects.kit.loose import Object, as_object, as_objects, as_text, at
from asz_collector.dialects.kit.sections import GrowingSection
from asz_collector.dialects.kit.usage import usage_from_fields, usage_of

MAX_CALLS_PER_STEP = 1000

_OWN_KINDS = {
    kind.value: kind
    for kind in (
        Kind.QUEUED_INPUT,
        Kind.COMMAND,
        Kind.API_ERROR,
        Kind.INTERRUPT,
        Kind.NOTIFICATION,
        Kind.SYNTHETIC,
        Kind.SUMMARY,
    )
}
_ENDINGS = {"failed": Outcome.ERROR, "waiting": Outcome.PAUSED}
_REFUSALS = {refuser.value: Refusal(refuser) for refuser in Refuser}
_UNMATCHED = "The file does not say which call this result belongs to."


class TrajectoryReader:
    def __init__(self, source: Source) -> None:
        self._source, self._section = source, GrowingSection()
        self._models: dict[str, str | None] = {}
        self._order: tuple[int, ...] = ()

    def read(self, unit: Unit) -> None:
        for line in lines_of(unit, "stream"):
            stream = label(line.value.get("stream")) or MAIN
            if trajectory := as_object(line.value.get("trajectory")):
                self._section.records.append(self._facts(line, stream, trajectory))
            elif as_object(line.value.get("step")):
                step = _StepReader(line, self._source.name, stream, self._models.get(stream))
                self._section.records += step.records()
            else:
                self._section.records.append(unread(unit))

    def sections(self) -> Iterable[Section]:
        return self._section.take(str(self._source.id), (*self._order, self._source.name))

    def _facts(self, line: Line, stream: str, trajectory: Object) -> Record:
        agent, own = as_object(trajectory.get("agent")), as_object(at(trajectory, "extra", "asz"))
        self._models[stream] = label(agent.get("model_name"))
        name, version = label(agent.get("name")), label(agent.get("version"))
        reported = tuple(filter(None, map(_reported, as_objects(own.get("reported_usage"))))) or None
        if stream != MAIN:
            kind = StreamKind.AUXILIARY if own.get("auxiliary") else StreamKind.CHILD
            described = StreamFacts(kind, label(own.get("label")) or name, name, usage=reported)
            return Record(Kind.FACTS, line.location, stream=stream, stream_facts=described)
        self._order = (count(at(agent, "extra", "continuation_index")) or 0, count(line.value.get("started_s")) or 0)
        attributes = tuple((key, it) for key, it in (("agent.name", name), ("agent.version", version)) if it)
        facts = SessionFacts(
            label(own.get("title")), cwd=path_of(own.get("project")), version=version, attributes=attributes
        )
        return Record(Kind.FACTS, line.location, session_facts=facts, stream_facts=StreamFacts(usage=reported))


class _StepReader:
    def __init__(self, line: Line, file: str, stream: str, default_model: str | None) -> None:
        self._line, self._stream, self._step = line, stream, line.value["step"]
        self._id = f"{file}/{stream}/{count(self._step.get('step_id'))}"
        self._own = as_object(at(self._step, "extra", "asz"))
        self._model = label(self._step.get("model_name") or self._own.get("model")) or default_model
        self._message = line.ref(MESSAGE) if self._step.get("message") else None

    def records(self) -> Iterator[Record]:
        step, source = self._step, self._step.get("source")
        if source == "agent":
            yield from self._agent()
        elif at(step, "extra", "context_management", "type") == "compaction":
            yield self._record(Kind.BOUNDARY, content=self._message)
        else:
            kind = _OWN_KINDS.get(as_text(self._own.get("kind")), Kind.INPUT if source == "user" else Kind.INJECTED)
            model = self._model if kind is Kind.API_ERROR else None
            yield self._record(kind, content=self._message, name=label(self._own.get("name")), model=model)
        yield from self._results()
        if outcome := _ENDINGS.get(as_text(self._own.get("ending"))):
            yield self._record(Kind.ENDING, outcome=outcome)

    def _agent(self) -> Iterator[Record]:
        step, calls = self._step, count(self._step.get("llm_call_count"))
        if calls == 0:
            yield self._record(Kind.AGENT_OUTPUT, content=self._message)
            return
        earlier_calls = min(calls or 1, MAX_CALLS_PER_STEP) - 1
        reported: dict[str, Any] = {"usage_qualification": Qualification.OBSERVED_REPORT_ONLY}
        for number in range(earlier_calls):
            yield self._record(Kind.RESPONSE, f"/{number}", call=f"{self._id}/{number}", model=self._model, **reported)
        parts = [Part(PartKind.THINKING, self._line.ref(REASONING))] if step.get("reasoning_content") else []
        parts += [Part(PartKind.TEXT, self._message)] if self._message else []
        usage = _usage(as_object(step.get("metrics")))
        yield self._record(
            Kind.RESPONSE,
            call=self._id,
            model=self._model,
            parts=(*parts, *self._requests()),
            usage=replace(usage, is_sum=True) if usage and earlier_calls else usage,
            duration_ms=count(self._own.get("duration_ms")),
            **(reported if self._own.get("usage_is_reported") else {}),
        )

    def _requests(self) -> list[Part]:
        parts = []
        for position, call in enumerate(calls_in(self._step)):
            tool = label(call.get("tool_call_id")) or f"{self._id}/{position}"
            request = TOOLS.request(tool, call.get("function_name"), call.get("arguments"))
            parts.append(Part(PartKind.TOOL_REQUEST, self._line.ref(f"{CALL}.{position}"), request))
        return parts

    def _results(self) -> Iterator[Record]:
        results = results_in(self._step)
        requests = {part.request.id: part for part in self._requests() if part.request}
        answered = {label(result.get("source_call_id")) for result in results}
        # A terminal agent runs several commands and gets one screen back, which names none of them.
        unanswered = [tool for tool in requests if tool not in answered]
        for position, result in enumerate(results):
            tool, fields = label(result.get("source_call_id")), self._result_fields(position, result)
            if tool is None and unanswered:
                is_one_screen = position == len(results) - 1
                *silent, tool = unanswered if is_one_screen else unanswered[:1]
                del unanswered[: len(silent) + 1]
                fields |= {"qualification": Qualification.PROPOSED, "note": _UNMATCHED}
                for other in silent:
                    yield self._record(Kind.TOOL_RESULT, f"/{position}/{other}", tool=other, note=_UNMATCHED)
            children = [it for it in map(label, at(self._line.value, "children", str(position)) or ()) if it]
            if tool in requests and count(self._step.get("llm_call_count")) == 0:
                yield self._record(Kind.INNER_TOOL, f"/{position}", parts=(requests[tool],), **fields)
            elif tool:
                yield from (self._record(Kind.BOOKKEEPING, f"/{it}", tool=tool, child=it) for it in children)
                if at(result, "extra", "asz", "unanswered") is not True:
                    yield self._record(Kind.TOOL_RESULT, f"/{position}", tool=tool, **fields)
            else:
                yield from (self._record(Kind.DELEGATION, f"/{it}", child=it) for it in children)
                if fields["content"]:
                    yield self._record(Kind.INJECTED, f"/{position}", name="observation", content=fields["content"])

    def _result_fields(self, position: int, result: Object) -> dict[str, Any]:
        extra = as_object(result.get("extra"))
        own = as_object(extra.get("asz"))
        stated = (
            extra.get("is_error"),
            extra.get("tool_result_is_error"),
            at(self._step, "extra", "tool_result_is_error"),
        )
        failed = any(it is True for it in stated)
        return {
            "content": self._line.ref(f"{RESULT}.{position}") if result.get("content") else None,
            "outcome": Outcome.ERROR if failed else Outcome.OK,
            "refusal": _REFUSALS.get(as_text(own.get("refused_by"))) if failed else None,
            "duration_ms": count(own.get("duration_ms")),
        }

    def _record(self, kind: Kind, suffix: str = "", **fields: Any) -> Record:
        return Record(
            kind,
            self._line.location,
            id=f"{self._id}/{kind}{suffix}",
            stream=self._stream,
            time=time_ms(self._step.get("timestamp")),
            replayed=self._step.get("is_copied_context") is True,
            **fields,
        )


def _usage(metrics: Object) -> Usage | None:
    extra = as_object(metrics.get("extra"))
    counts = (metrics.get("prompt_tokens"), metrics.get("completion_tokens"), metrics.get("cached_tokens"))
    usage = usage_of(
        *counts, extra.get("cache_creation_input_tokens"), extra.get("reasoning_tokens"), input_holds_cache=True
    )
    if usage and (own := as_object(extra.get("asz"))):
        counted = {name: value for name, value in asdict(usage).items() if value is not None}
        return usage_from_fields(own | counted) or usage
    return usage


def _reported(report: Object) -> ReportedUsage | None:
    usage = _usage(as_object(report.get("metrics")))
    time, calls = time_ms(report.get("timestamp")), count(report.get("calls"))
    return ReportedUsage(label(report.get("model")), usage, time, calls) if usage else None
