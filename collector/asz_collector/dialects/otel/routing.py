"""Files OTLP sources under the sessions that they belong to.

A trace has the best name that its spans have given it so far. Each span can only add a name, and a better one always
wins, so the order of arrival does not matter. From worst to best:

- `otlp:TRACE`, while no span is of a known kind
- `otlp:TRACE@ID`, where the application's own span names a session
- `RUNTIME:TRACE`, while no span names a thread
- `RUNTIME:THREAD`, of which one trace can have several

A framework's name wins over `otel`. The log records of a trace follow it through the alias `otlp:TRACE`.
"""

from collections.abc import Iterable, Iterator

from asz_collector.core.sources import SessionName, Unit
from asz_collector.dialects.base import Filing
from asz_collector.dialects.editor_telemetry import editor_session
from asz_collector.dialects.kit.decoding import label, looks_unique
from asz_collector.dialects.otel.conventions import OTEL, app_session
from asz_collector.dialects.otel.feedback import thread_name
from asz_collector.dialects.otel.frameworks import RUNTIMES, instrumentation_of
from asz_collector.dialects.otel.logs import response_name
from asz_collector.dialects.otel.unrecognised import service_of
from asz_collector.dialects.otlp_rules import OtlpRules
from asz_collector.dialects.telemetry import CLAUDE_CODE_SCOPE, Span, log_record_of, span_of

UNKNOWN = "otlp"
_CLAUDE_CODE = "claude-code"
_RANKS = {runtime.name: rank for rank, runtime in enumerate(RUNTIMES)}


def route_trace(trace: str, current: frozenset[SessionName], units: Iterable[Unit], rules: OtlpRules) -> Filing:
    spans = list(filter(None, map(span_of, units)))
    unknown = SessionName(UNKNOWN, trace)
    if editor := editor_session(trace, current, spans):
        return Filing(frozenset({editor}), frozenset({unknown}))
    names = {unknown, *current, *(_name_of(span, unknown, rules) for span in spans)}
    sessions = {it for it in names if it.runtime == _CLAUDE_CODE} | _best(trace, names)
    sessions = sessions or names - {unknown} or names
    # A name that other traces share gives way only to the same thread under a better runtime.
    only = min(sessions).id if len(sessions) == 1 else trace
    aliases = {it for it in names - sessions if it.runtime == UNKNOWN or it.id in (trace, only)}
    if min(sessions).runtime != _CLAUDE_CODE:
        others = {name for span in spans for name in _other_names(span)} - {it.id for it in sessions}
        aliases.update(SessionName(UNKNOWN, name) for name in others)
    if len(sessions) == 1 and only != trace and min(sessions).runtime in _RANKS.keys() - {OTEL.name}:
        # An instrumented model client can report the framework's calls again, in traces of their own.
        aliases.add(SessionName(OTEL.name, only))
    if only != trace and min(sessions).runtime in _RANKS and (feedback := thread_name(only)):
        aliases.add(SessionName(UNKNOWN, feedback))
    return Filing(frozenset(sessions), frozenset(aliases))


def route_logs(name: str, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
    unknown, session = SessionName(UNKNOWN, name), SessionName(_CLAUDE_CODE, name)
    records = filter(None, map(log_record_of, units))
    if session in current or any(record.scope.startswith(CLAUDE_CODE_SCOPE) for record in records):
        return Filing(frozenset({session}), frozenset({unknown}))
    return Filing(frozenset({unknown}))


def with_service(service: str | None, thread: str) -> str:
    return f"{service}/{thread}" if service else thread


def _name_of(span: Span, unknown: SessionName, rules: OtlpRules) -> SessionName:
    if span.scope.startswith(CLAUDE_CODE_SCOPE):
        session = label(span.attributes.get("session.id"))
        return SessionName(_CLAUDE_CODE, session) if session else unknown
    instrumentation = instrumentation_of(span)
    thread = instrumentation.thread(span) if instrumentation else app_session(span)
    if thread and rules.separate_services:
        thread = with_service(service_of(span.resource), thread)
    if instrumentation:
        return SessionName(instrumentation.runtime.name, thread or unknown.id)
    return SessionName(UNKNOWN, f"{unknown.id}@{thread}") if thread else unknown


def _other_names(span: Span) -> Iterator[str]:
    """Yields a span's aliases.

    An evaluation may name only a response, and a child's conversation id opens its parent.
    """
    if response := response_name(span.attributes.get("gen_ai.response.id")):
        yield response
    if (conversation := label(span.attributes.get("gen_ai.conversation.id"))) and looks_unique(conversation):
        yield conversation


def _best(trace: str, names: set[SessionName]) -> set[SessionName]:
    known = sorted((it for it in names if it.runtime in _RANKS), key=lambda it: _RANKS[it.runtime])
    if not known:
        return set()
    runtime = RUNTIMES[_RANKS[known[0].runtime]]
    threads = {it.id: it.runtime for it in reversed(known) if it.runtime != OTEL.name and it.id != trace}
    if runtime.takes_app_session:
        given = [it.id.partition("@")[2] for it in names if it.runtime == UNKNOWN]
        given += [it.id for it in known if it.runtime == OTEL.name]
        threads = {thread: runtime.name for thread in given if thread not in ("", trace)} | threads
    return {SessionName(name, thread) for thread, name in threads.items()} or {SessionName(runtime.name, trace)}
