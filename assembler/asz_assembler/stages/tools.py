"""Stage 4: join tool requests and their results into one step."""

from asz_assembler.model import Cause, OpenReference, StepKind, stable_id
from asz_assembler.records import Category, Kind, Outcome, Part, Record, Refusal, Resolution, ToolRequest
from asz_assembler.state import StreamState, name_of

# Some gateways give every call the same id. Only the latest unanswered ones are kept as candidates.
MAX_CANDIDATES = 8


def join(state: StreamState, record: Record, call: int | None) -> int | None:
    """Adds a record's tool requests or its result. For a result, returns the `seq` of the step that it answers."""
    if call is not None:
        for part in record.parts:
            if part.request is not None:
                _request(state, record, part, part.request, call)
    elif record.kind is Kind.TOOL_RESULT:
        return _result(state, record)
    elif record.kind is Kind.INNER_TOOL:
        _inner(state, record)
    return None


def latest_request(state: StreamState, tool: str | None) -> int | None:
    return None if tool is None else state.reused_requests.get(tool, state.requests.get(tool))


def open_references(state: StreamState) -> list[OpenReference]:
    unanswered = [("tool result", seq) for waiting in state.awaiting.values() for seq in waiting]
    unrequested = [("tool request", seq) for seq in state.orphans.values()]
    return [
        OpenReference(stable_id(wants + step.id), wants, step.key or "", state.id, step.id, step.evidence[0])
        for wants, seq in unanswered + unrequested
        if not (step := state.steps[seq]).inherited
    ]


def _request(state: StreamState, record: Record, part: Part, request: ToolRequest, call: int) -> None:
    kind = StepKind.AGENT_CALL if request.category is Category.AGENT else StepKind.TOOL
    fields = {"content": part.content, "call": call, "name": request.name, "branch": record.branch, "request": request}
    fields["model"] = state.steps[call].name
    seq = latest_request(state, request.id)
    if seq is not None and request.id in state.orphans:
        state.orphans.drop(request.id)
        state.amend_step(seq, record, kind=kind, resolution=Resolution.EXACT_UNIQUE, **fields)
    elif seq is not None and (state.steps[seq].call == call or state.steps[seq].outcome is Outcome.PAUSED):
        state.amend_step(seq, record)
        return
    else:
        requests = state.requests if seq is None else state.reused_requests
        name = f"{state.steps[call].key}/{request.id}"
        seq = state.add_step(kind, record, name, key=request.id, resolution=Resolution.UNRESOLVED, **fields)
        requests.put(request.id, seq)
        state.awaiting.put(request.id, (*state.awaiting.get(request.id, ()), seq)[-MAX_CANDIDATES:])
    if (kind is StepKind.AGENT_CALL or request.prompt_digest) and not record.replayed:
        state.agent_calls.put(seq, request.id)


def _result(state: StreamState, record: Record) -> int:
    tool = record.tool or name_of(record)
    outcome = record.outcome or Outcome.OK
    waiting = state.awaiting.get(tool, ())
    seq = waiting[-1] if waiting else latest_request(state, tool)
    if seq is None:
        seq = state.add_step(StepKind.TOOL, record, tool, key=tool, name=record.name)
        state.requests.put(tool, seq)
        state.orphans.put(tool, seq)
        resolution = Resolution.UNRESOLVED
    elif not waiting and record.continues:
        _later_output(state, record, seq)
        return seq
    elif not waiting:
        _another_result(state, record, seq, outcome)
        return seq
    else:
        resolution = Resolution.EXACT_UNIQUE if len(waiting) == 1 else Resolution.EXACT_AMBIGUOUS
        if outcome is not Outcome.PAUSED:
            state.awaiting.drop(tool)
    step = state.steps[seq]
    if step.cause and outcome is Outcome.OK:
        outcome = Outcome.ERROR
    state.amend_step(
        seq,
        record,
        result=None if outcome is Outcome.LAUNCHED else record.content,
        outcome=outcome,
        result_time=record.time,
        resolution=resolution,
        candidates=waiting if len(waiting) > 1 else (),
        duration_ms=record.duration_ms,
        node=record.node or step.node,
        refusal=record.refusal or (step.refusal if step.cause else None),
        note=record.note,
        rethrown=record.rethrown,
        ran=record.ran.content if record.ran and _differs(step.request, record.ran.request) else None,
    )
    if outcome is Outcome.LAUNCHED:
        state.add_step(StepKind.LAUNCH_RECEIPT, record, step.id, content=record.content, call=step.call, within=seq)
    return seq


def _differs(asked: ToolRequest | None, ran: ToolRequest | None) -> bool:
    if asked is None or ran is None or None in (asked.signature, ran.signature):
        return False
    return (asked.name, asked.signature) != (ran.name, ran.signature)


def _another_result(state: StreamState, record: Record, seq: int, outcome: Outcome) -> None:
    """Handles a second result for one request. The first one wins, and the other becomes an attachment."""
    step = state.steps[seq]
    state.amend_step(
        seq,
        record,
        resolution=step.resolution if outcome is step.outcome else Resolution.CONFLICT,
        attachments=(*step.attachments, record.content) if record.content else step.attachments,
    )


def _later_output(state: StreamState, record: Record, seq: int) -> None:
    step = state.steps[seq]
    state.amend_step(
        seq,
        record,
        attachments=(*step.attachments, record.content) if record.content else step.attachments,
        duration_ms=step.duration_ms if record.duration_ms is None else record.duration_ms,
    )
    if record.outcome is Outcome.ERROR and step.outcome is not Outcome.ERROR:
        state.amend_step(seq, outcome=Outcome.ERROR, cause=Cause(step.request, step.content, record.content))


def _inner(state: StreamState, record: Record) -> None:
    outer = latest_request(state, record.tool)
    part = record.parts[0] if record.parts else None
    request, content = (part.request, part.content) if part else (None, None)
    state.add_step(
        StepKind.TOOL,
        record,
        name_of(record),
        content=content,
        call=None if outer is None else state.steps[outer].call,
        name=request.name if request else record.name,
        request=request,
        result=record.content,
        outcome=record.outcome,
        resolution=Resolution.UNRESOLVED if outer is None else Resolution.STRONG_INFERENCE,
        duration_ms=record.duration_ms,
        note=record.note,
        within=outer,
        rethrown=record.rethrown,
        refusal=record.refusal,
    )
    if outer is not None:
        state.amend_step(outer, inner_calls=state.steps[outer].inner_calls + 1)
        if record.outcome is Outcome.ERROR:
            _fail_script(state, outer, Cause(request, content, record.content), record.refusal)


def _fail_script(state: StreamState, seq: int, cause: Cause, refusal: Refusal | None) -> None:
    """Marks a script as failed if a call in it failed, even if the script itself ran to its end."""
    step = state.steps[seq]
    is_script = step.request is not None and step.request.category is Category.SCRIPT
    # A real failure takes the place of an earlier refusal.
    replaces_refusal = step.cause is not None and step.refusal is not None and refusal is None
    if is_script and (replaces_refusal or not (step.cause or step.refusal)):
        outcome = Outcome.ERROR if step.outcome is Outcome.OK else step.outcome
        state.amend_step(seq, cause=cause, outcome=outcome, refusal=refusal)
