"""Exports a session as an ATIF trajectory, with its sub-agents inside it.

What ATIF has no field for goes into `extra`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Table, select

from asz_assembler.model import Ending, Relation, RelationKind, Step, StepKind, Stream, Talk, TalkKind
from asz_assembler.records import MAIN, Kind, Outcome, Qualification, StreamKind, Usage
from asz_collector.core.clock import rfc3339
from asz_collector.core.counters import NANO
from asz_collector.projections.totals import context_tokens
from asz_collector.queries.lookup import Session
from asz_collector.queries.types import Json
from asz_collector.store import bodies
from asz_collector.store.schema.structure import relations, steps, streams, talks
from asz_collector.store.sql import AnyRow

VERSION = "ATIF-v1.7"
# Readers parse a trajectory by recursion, so a sub-agent that is nested deeper is placed beside its parent.
MAX_DEPTH = 30

_STANDARD_USAGE = ("input", "output", "cache_read", "cache_write", "reasoning")


def session_atif(session: Session) -> Iterator[bytes]:
    yield msgspec.json.format(msgspec.json.encode(_Writer(session).document()), indent=1) + b"\n"


class _Writer:
    def __init__(self, session: Session) -> None:
        self._session, self._text = session, session.evidence.text
        described = (bodies.decode(Stream, row.body) for row in self._rows(streams))
        # An inherited sub-agent belongs to the session that started it.
        self._streams = {it.id: it for it in sorted(described, key=lambda it: it.started or 0) if not it.inherited}
        self._started: defaultdict[str, list[str]] = defaultdict(list)
        for relation in (bodies.decode(Relation, row.body) for row in self._rows(relations)):
            if relation.kind is RelationKind.STARTS and relation.source and relation.target:
                child = self._streams.get(relation.target.stream)
                if child and child.parent == relation.source.stream:
                    self._started[relation.source.id].append(child.id)

    def _rows(self, table: Table, *conditions: ColumnElement[bool]) -> Sequence[AnyRow]:
        query = select(table).where(self._session.owns(table), *conditions).order_by(*table.primary_key)
        return self._session.view.connection.execute(query).all()

    def document(self) -> Json:
        row = self._session.row
        documents = {name: self._trajectory(stream) for name, stream in self._streams.items()}
        for name in (name for name in documents if name != MAIN):
            ancestors = list(self._ancestors(name))
            holder = ancestors[max(len(ancestors) - MAX_DEPTH, 0)]
            documents[holder].setdefault("subagent_trajectories", []).append(documents[name])
        root = documents[MAIN]
        root["extra"]["asz"] |= _without_none(runtime=row.runtime, title=row.title, project=row.project)
        root["final_metrics"] = _without_none(
            total_prompt_tokens=row.input_tokens + row.cache_read_tokens + row.cache_write_tokens,
            total_completion_tokens=row.output_tokens,
            total_cached_tokens=row.cache_read_tokens,
            total_cost_usd=None if row.calls_without_price or row.calls_without_usage else row.cost / NANO,
            total_steps=len(root["steps"]),
        )
        return root

    def _ancestors(self, name: str) -> Iterator[str]:
        while name != MAIN:
            parent = self._streams[name].parent
            name = parent if parent and parent in self._streams else MAIN
            yield name

    def _trajectory(self, stream: Stream) -> Json:
        row, is_main = self._session.row, stream.id == MAIN
        written = list(self._steps(stream)) or [{"source": "system", "message": "No steps were recorded."}]
        model = next((step["model_name"] for step in written if "model_name" in step), None)
        name = row.runtime if is_main else stream.role or row.runtime
        reported = [
            _without_none(model=it.model, timestamp=rfc3339(it.time), calls=it.calls, metrics=_metrics(it.usage, None))
            for it in stream.usage
        ]
        own = _without_none(
            label=stream.label, auxiliary=stream.kind is StreamKind.AUXILIARY or None, reported_usage=reported or None
        )
        return {
            "schema_version": VERSION,
            "session_id": row.native_id,
            "trajectory_id": row.native_id if is_main else stream.id,
            "agent": _without_none(name=name, version=self._session.facts.version or "unknown", model_name=model),
            "steps": [{"step_id": number, **step} for number, step in enumerate(written, 1)],
            "extra": {"asz": own},
        }

    def _steps(self, stream: Stream) -> Iterator[Json]:
        described = {
            row.number: bodies.decode(Talk, row.body) for row in self._rows(talks, talks.c.stream == stream.id)
        }
        stored = [(bodies.decode(Step, row.body), row.cost) for row in self._rows(steps, steps.c.stream == stream.id)]
        parts: defaultdict[int | None, list[Step]] = defaultdict(list)
        for step, _ in stored:
            parts[step.call].append(step)
        own = [(step, cost) for step, cost in stored if step.call is None and step.within is None]
        last_of_talk = {step.talk: step.seq for step, _ in own}
        for step, cost in own:
            talk = described[step.talk]
            if step.kind is StepKind.MODEL_CALL:
                fields, extra = self._model_call(step, cost, parts[step.seq])
            else:
                fields, extra = self._other(step, talk)
            if last_of_talk[step.talk] == step.seq and talk.ending in (Ending.FAILED, Ending.WAITING):
                extra["ending"] = talk.ending.value
            extra = fields.pop("extra", {}) | _without_none(asz=extra or None)
            yield _without_none(
                timestamp=rfc3339(step.time), **fields, is_copied_context=step.inherited or None, extra=extra or None
            )

    def _model_call(self, call: Step, cost: int | None, parts: Sequence[Step]) -> tuple[Json, Json]:
        def joined(kind: StepKind) -> str:
            return "\n\n".join(filter(None, (self._text(it.content) for it in parts if it.kind is kind)))

        tools = [it for it in parts if it.request and it.within is None]
        receipts = {it.within: it.content for it in parts if it.kind is StepKind.LAUNCH_RECEIPT}
        results = [
            _without_none(
                source_call_id=it.key, content=self._text(it.result or receipts.get(it.seq)), **self._outcome(it)
            )
            for it in tools
            if it.outcome or it.id in self._started
        ]
        fields = {
            "source": "agent",
            "model_name": call.name,
            "message": joined(StepKind.TEXT),
            "reasoning_content": joined(StepKind.THINKING) or None,
            "tool_calls": [self._tool_call(it) for it in tools] or None,
            "observation": {"results": results} if results else None,
            # Other readers add up the steps, so inherited history has no metrics.
            "metrics": _metrics(call.usage, cost) if call.usage and not call.inherited else None,
            "llm_call_count": 1,
        }
        is_reported = call.usage_qualification is Qualification.OBSERVED_REPORT_ONLY
        return fields, _without_none(duration_ms=call.duration_ms, usage_is_reported=is_reported or None)

    def _tool_call(self, tool: Step) -> Json:
        content = self._session.evidence.content(tool.content) if tool.content else None
        arguments = content and (content.text if content.arguments is None else content.arguments)
        fields = arguments if isinstance(arguments, dict) else _without_none(input=arguments)
        return {"tool_call_id": tool.key or tool.id, "function_name": tool.name or "unknown", "arguments": fields}

    def _outcome(self, tool: Step) -> Json:
        own = _without_none(
            duration_ms=tool.duration_ms,
            refused_by=tool.refusal and tool.refusal.by.value,
            unanswered=tool.outcome is None or None,
        )
        extra = _without_none(is_error=tool.outcome is Outcome.ERROR or None, asz=own or None)
        children = [{"trajectory_id": child} for child in self._started.get(tool.id, ())]
        return {"subagent_trajectory_ref": children or None, "extra": extra or None}

    def _other(self, step: Step, talk: Talk) -> tuple[Json, Json]:
        fields: Json = {"source": "system", "message": self._text(step.content) or ""}
        kind: str | None = step.kind.value
        if step.kind in (StepKind.INPUT, StepKind.COMMAND):
            fields["source"] = "user"
            if talk.id[1:] == step.id and talk.kind is not TalkKind.COMMAND:
                kind = None  # It is the Talk's prompt, even if it was a command that called the model.
            elif step.kind is StepKind.INPUT:
                kind = Kind.QUEUED_INPUT.value
        elif step.kind is StepKind.AGENT_OUTPUT:
            fields |= {"source": "agent", "llm_call_count": 0}
        elif step.kind is StepKind.BOUNDARY:
            fields["extra"] = {"context_management": {"type": "compaction", "boundary": "replace"}}
        if step.result or step.id in self._started:
            fields["observation"] = {"results": [_without_none(content=self._text(step.result), **self._outcome(step))]}
        failed = step.outcome is Outcome.ERROR or None
        return fields, _without_none(
            kind=kind, name=step.name, model=step.model, duration_ms=step.duration_ms, failed=failed
        )


def _metrics(usage: Usage, cost: int | None) -> Json:
    terms = {name: it for name, it in msgspec.structs.asdict(usage).items() if name not in _STANDARD_USAGE}
    extra = _without_none(
        cache_creation_input_tokens=usage.cache_write,
        reasoning_tokens=usage.reasoning,
        asz=_without_none(**terms) or None,
    )
    return _without_none(
        prompt_tokens=None if usage.input is None else context_tokens(usage),
        completion_tokens=usage.output,
        cached_tokens=usage.cache_read,
        cost_usd=None if cost is None else cost / NANO,
        extra=extra or None,
    )


def _without_none(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
