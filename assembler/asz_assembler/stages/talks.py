"""Stage 7: build Talks and Runs from triggers and parent ancestry.

A record is in the Run of its parent. Only earlier records are looked up, so there is no walk that a cycle could trap.
"""

from collections.abc import Callable

from msgspec.structs import replace

from asz_assembler.model import OpenReference, Run, StepKind, Talk, TalkKind, Trigger, stable_id
from asz_assembler.records import MAIN, Kind, Record
from asz_assembler.stages import endings
from asz_assembler.stages.tools import latest_request
from asz_assembler.state import NOWHERE, StreamState

# These are written with the next input, or at any idle moment, so they say nothing of how long a Talk lasted.
_UNTIMED = frozenset({Kind.INJECTED, Kind.SYNTHETIC, Kind.BOOKKEEPING, Kind.UNKNOWN, Kind.UNREADABLE, Kind.SPAN})
_BROUGHT_FORWARD = "Its record states an earlier time. This is the time of the input that it was sent with."


def is_timed(record: Record) -> bool:
    """Says whether a record's time is one at which the session was at work."""
    return record.time is not None and record.kind not in _UNTIMED


def place(state: StreamState, record: Record, first_new: int) -> None:
    """Puts the steps from `first_new` on in their Run."""
    new = range(first_new, len(state.steps))
    run = _run_of_parent(state, record)
    if new:
        opened = _open(state, record, first_new, run)
        if opened is not None:
            run = opened
            endings.reopen(state, run)
            new = range(state.cursors.get("leading", first_new), new.stop)
            _bring_forward(state, record, range(new.start if run else 0, first_new))
        if opened is not None or not record.leading:
            state.cursors.drop("leading")
        elif "leading" not in state.cursors:
            state.cursors.put("leading", first_new)
    if record.id is not None:
        state.run_of.put(record.id, run)
    if run != NOWHERE:
        _extend(state, record, run, new)
        if record.attributes or record.graph_input or record.graph_output or record.run_ms is not None:
            _describe(state, record, run)
        if record.kind is Kind.ENDING:
            endings.end(state, record, run)
        elif record.kind is Kind.NODE:
            talk = state.talks[state.runs[run].talk]
            state.talks.put(talk.ordinal, replace(talk, nodes=talk.nodes + 1))


def open_references(state: StreamState, is_known: Callable[[str], bool]) -> list[OpenReference]:
    return [
        OpenReference(stable_id(f"parent/{state.id}/{parent}"), "parent record", parent, state.id, None, location)
        for parent, location in state.dangling.items()
        if not is_known(parent)
    ]


def _describe(state: StreamState, record: Record, run: int) -> None:
    talk = state.talks[state.runs[run].talk]
    restated = {key for key, _ in record.attributes}  # A resumed Run can be on a later version of the application.
    described = replace(
        talk,
        attributes=(*(pair for pair in talk.attributes if pair[0] not in restated), *record.attributes),
        graph_input=talk.graph_input or record.graph_input,
        graph_output=record.graph_output or talk.graph_output,
        duration_ms=talk.duration_ms if record.run_ms is None else (talk.duration_ms or 0) + record.run_ms,
    )
    state.talks.put(talk.ordinal, described)


def _bring_forward(state: StreamState, opening: Record, leading: range) -> None:
    """Gives injected context the time of its input, since its own may be when the client started, days earlier."""
    for seq in leading:
        step = state.steps[seq]
        if step.kind is StepKind.INJECTED and step.time and (opening.time or 0) - step.time >= state.idle_gap_ms:
            state.steps.put(seq, replace(step, time=opening.time, note=step.note or _BROUGHT_FORWARD))


def _run_of_parent(state: StreamState, record: Record) -> int:
    """Returns the Run of the record's parent, or else the latest. It notes a parent that has not been seen."""
    run = state.run_of.get(record.parent) if record.parent else NOWHERE
    if run is None and record.parent and record.parent not in state.dangling:
        state.dangling.put(record.parent, record.location)
    return len(state.runs) - 1 if run is None or run == NOWHERE else run


def _open(state: StreamState, record: Record, seq: int, run: int) -> int | None:
    """Opens the Run, and perhaps the Talk, that the record triggers."""
    main = state.id == MAIN
    if record.kind is Kind.INPUT or (record.kind is Kind.QUEUED_INPUT and _nothing_began(state)):
        if main:
            _note_rewind(state, record)
            return _open_talk(state, record, seq, TalkKind.PROMPT, Trigger.INPUT)
        if _nothing_began(state):
            return _open_talk(state, record, seq, TalkKind.DELEGATED, Trigger.INPUT)
        return _open_run(state, seq, 0, Trigger.INPUT)
    if record.kind is Kind.COMMAND and main:
        return _open_talk(state, record, seq, TalkKind.COMMAND, Trigger.COMMAND)
    if run == NOWHERE:
        return _open_talk(state, record, seq, TalkKind.UNATTRIBUTED if main else TalkKind.DELEGATED, Trigger.UNKNOWN)
    if record.opens_run and record.kind in (Kind.RESPONSE, Kind.API_ERROR):
        _take_as_prompt(state, run)
    elif record.kind is Kind.RESUME:
        paused = latest_request(state, record.tool)
        talk = state.runs[run].talk if paused is None else state.steps[paused].talk
        return _open_run(state, seq, talk, Trigger.RESUME)
    if record.kind is Kind.NOTIFICATION and record.opens_run:
        talk = state.runs[run].talk
        while talk > 0 and state.talks[talk].kind is TalkKind.COMMAND:
            talk -= 1
        return _open_run(state, seq, talk, Trigger.NOTIFICATION)
    return None


def _take_as_prompt(state: StreamState, run: int) -> None:
    talk = state.talks[state.runs[run].talk]
    if talk.kind is TalkKind.COMMAND:
        state.talks.put(talk.ordinal, replace(talk, kind=TalkKind.PROMPT))


def _nothing_began(state: StreamState) -> bool:
    """Says whether the stream holds at most the context that precedes its first input."""
    return not state.runs or (len(state.runs) == 1 and state.runs[0].trigger is Trigger.UNKNOWN and not state.calls)


def _open_talk(state: StreamState, record: Record, seq: int, kind: TalkKind, trigger: Trigger) -> int:
    first = _nothing_began(state)
    ordinal = 0 if first else len(state.talks)
    step = state.steps[seq]
    talk = Talk(
        f"t{step.id}",
        ordinal,
        kind,
        step.epoch,
        first_seq=0 if first else state.cursors.get("leading", seq),
        last_seq=seq,
        input=None if trigger is Trigger.UNKNOWN else record.content,
        branch=record.branch,
        rewound=record.rewound,
        resumed=record.resumed and not first,
    )
    state.talks.put(ordinal, talk)
    if not first:
        return _open_run(state, seq, ordinal, trigger)
    state.runs.put(0, Run(f"r{step.id}", 0, 0, trigger))
    return 0


def _open_run(state: StreamState, seq: int, talk: int, trigger: Trigger) -> int:
    ordinal = len(state.runs)
    state.runs.put(ordinal, Run(f"r{state.steps[seq].id}", ordinal, talk, trigger))
    return ordinal


def _note_rewind(state: StreamState, record: Record) -> None:
    """Marks the Talks that a rewind abandoned.

    A rewind leaves no marker. It shows only as a second input with the same parent as an earlier one.
    """
    if record.parent is None:
        return
    for ordinal in range(state.opened_under.get(record.parent, len(state.talks)), len(state.talks)):
        state.talks.put(ordinal, replace(state.talks[ordinal], rewound=True))
    state.opened_under.put(record.parent, 0 if _nothing_began(state) else len(state.talks))


def _extend(state: StreamState, record: Record, run: int, new: range) -> None:
    timed = is_timed(record) and not record.leading
    may_end = record.id is not None and state.id == MAIN and not record.leading
    if not (new or timed or may_end):
        return
    talk = state.talks[state.runs[run].talk]
    ends = talk.ends
    if may_end and record.id is not None:
        ends = (record.id,) if timed else (*ends[:1], record.id)
    reply, started, ended, active = talk.reply, talk.started, talk.ended, talk.active_ms
    for seq in new:
        step = replace(state.steps[seq], talk=talk.ordinal, run=run)
        state.steps.put(seq, step)
        if step.kind in (StepKind.TEXT, StepKind.AGENT_OUTPUT) and step.content is not None:
            reply = step.content
    if timed and record.time is not None:
        started = record.time if started is None else started
        if ended is not None and 0 < record.time - ended < state.idle_gap_ms:
            active += record.time - ended
        ended = record.time if ended is None else max(ended, record.time)
    last_seq = new[-1] if new else talk.last_seq
    talk = replace(talk, last_seq=last_seq, reply=reply, started=started, ended=ended, active_ms=active, ends=ends)
    state.talks.put(talk.ordinal, talk)
