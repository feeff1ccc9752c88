"""Stage 5: join agent calls to child streams by agent, call and run ids.

The evidence for one join is spread over streams and side files, so each stream only notes its ties, and `Linker` joins
them for the whole session. That costs time by the number of children, not of records.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from asz_assembler.facts import Described
from asz_assembler.model import OpenReference, Relation, RelationKind, Step, StepKind, Target, stable_id
from asz_assembler.records import MAIN, Kind, Location, Outcome, Record, Resolution
from asz_assembler.stages.tools import latest_request
from asz_assembler.state import StreamState, Tie


def note(state: StreamState, record: Record, seq: int | None) -> None:
    """Notes the tie between a call and a child that a record states. `seq` is the step that it made or answered."""
    if record.replayed or record.kind is Kind.SPAN:
        return
    if record.child or record.group or record.alias or (record.kind is Kind.NOTIFICATION and record.tool):
        key = (seq, record.tool, record.child, record.group)
        if key not in state.ties:
            tie = Tie(record.kind, record.location, *key, record.opens_run, record.fetches, record.alias)
            state.ties.put(key, tie)


class Call(NamedTuple):
    stream: str
    seq: int


class _Claim(NamedTuple):
    call: Call
    tie: Tie


class Linker:
    """Joins the calls and children of a session. All the work is done in the constructor."""

    def __init__(self, states: Mapping[str, StreamState], children: Mapping[str, Described]) -> None:
        self.relations: list[Relation] = []
        self.open_references: list[OpenReference] = []
        self.parents: dict[str, str] = {}  # The stream that started each child.
        self.calls: set[Call] = set()  # The calls that delegate.
        self.incomplete: set[Call] = set()  # The calls whose child is not recorded, or only in part.
        self._states, self._children = states, children
        self._by_child: dict[str, list[_Claim]] = defaultdict(list)
        self._by_group: dict[str, list[_Claim]] = defaultdict(list)
        self._by_alias: dict[str | None, list[Call]] = defaultdict(list)
        self._named: dict[str, list[tuple[str, Location]]] = defaultdict(list)
        self._reports: list[_Claim] = []
        self._agent_calls = [
            Call(stream, seq) for stream in sorted(states) for seq in sorted(states[stream].agent_calls)
        ]
        for stream in sorted(states):
            for tie in sorted(states[stream].ties.values(), key=lambda tie: tie.location):
                self._index_tie(stream, tie)
        for report, tie in self._reports:
            self._join_report(report, tie)
        self._join_by_text([child for child in sorted(children) if not self._join_by_id(child)])
        self._note_missing_children()
        for child in children:
            self._note_output(child)

    def _index_tie(self, stream: str, tie: Tie) -> None:
        if tie.seq is not None and (tie.kind is Kind.NOTIFICATION or tie.fetches):
            self._reports.append(_Claim(Call(stream, tie.seq), tie))
        elif tie.seq is not None and tie.child:
            self._by_child[tie.child].append(_Claim(Call(stream, tie.seq), tie))
        elif tie.seq is not None and tie.group:
            self._by_group[tie.group].append(_Claim(Call(stream, tie.seq), tie))
        elif tie.seq is not None and tie.alias:
            self._by_alias[tie.alias].append(Call(stream, tie.seq))
        elif tie.tool and tie.child:
            self._named[tie.child].append((tie.tool, tie.location))

    def _join_by_id(self, child: str) -> bool:
        """Joins a child to its call by their ids or their workflow run. Returns False if no id ties it to any."""
        described = self._children[child]
        named = self._named.get(child, [])
        if described.facts.tool:
            named = [(described.facts.tool, described.evidence[0]), *named]
        claims = self._by_child.get(child, [])
        answered = {self._step(call).key for call, _ in claims}
        unanswered = {tool: location for tool, location in named if tool not in answered}
        if unanswered:
            rivals = [call for call, tie in claims if not tie.wakes]
            self._join_named(child, unanswered, rivals)
            claims = [claim for claim in claims if claim.tie.wakes or not rivals]
        for call, tie in claims:
            evidence = (tie.location, *(location for tool, location in named if tool == self._step(call).key))
            basis = "the call woke the sub-agent again" if tie.wakes else "the call names the sub-agent"
            self._start(call, child, Resolution.EXACT_UNIQUE, basis, evidence, reports=not tie.wakes)
        if claims or unanswered:
            return True
        claims = self._by_group.get(described.facts.group or "", [])
        evidence = (*(tie.location for _, tie in claims), *described.evidence)
        calls = [call for call, _ in claims]
        if calls:
            self._start_one_of(calls, child, Resolution.EXACT_UNIQUE, "both name the same workflow run", evidence)
        return bool(calls)

    def _join_named(self, child: str, named: Mapping[str, Location], rivals: list[Call]) -> None:
        calls = [call for tool in named for call in self._find(tool)]
        evidence = tuple(named.values())
        if rivals:
            self._undecided(child, rivals + calls, Resolution.CONFLICT, "the records name different calls", evidence)
        elif calls:
            self._start_one_of(calls, child, Resolution.EXACT_UNIQUE, "the sub-agent names the call", evidence)
        else:
            self._no_call(child, next(iter(named)), evidence)

    def _join_by_text(self, children: list[str]) -> None:
        """Joins by the child's first input or its name. This is the last resort, for runtimes that record no id."""
        calls: dict[str | None, list[Call]] = defaultdict(list)
        for call in self._agent_calls:
            request = self._step(call).request
            if call not in self.calls and request and request.prompt_digest:
                calls[request.prompt_digest].append(call)
        for child in children:
            facts, evidence = self._children[child]
            by_task, by_name = calls.get(facts.prompt_digest, []), self._by_alias.get(facts.alias)
            candidates, basis = by_task, "the sub-agent's first input equals the call's task"
            if by_name:
                candidates = [call for call in by_name if call in by_task] or by_name
                basis = "the sub-agent has the name that the call gave it"
            if candidates:
                self._start_one_of(candidates, child, Resolution.STRONG_INFERENCE, basis, evidence, reports=True)
            else:
                self._no_call(child, child, evidence)

    def _join_report(self, report: Call, tie: Tie) -> None:
        """Links a report to its source. `report` is a notification, or a call that fetched a child's answer."""
        target = self._target(report)
        if tie.child in self._children:
            calls = []
        elif tie.fetches or (tie.child and not tie.tool):
            calls = [call for call, _ in self._by_child.get(tie.child or "", [])[:1]]
        elif tie.tool:
            calls = self._find(tie.tool)
        elif not (calls := self._by_alias.get(tie.alias, [])) and tie.alias:
            return  # From a peer that this session did not start.
        source, resolution = None, Resolution.EXACT_UNIQUE
        if tie.child is not None and tie.child in self._children:
            source = _stream(tie.child)
        elif len(calls) == 1:
            source = self._target(calls[0])
        elif calls:
            resolution = Resolution.EXACT_AMBIGUOUS
        else:
            resolution = Resolution.UNRESOLVED
            if not self._step(report).inherited:
                self._open("agent call", tie.tool or tie.child or "", report.stream, target.id, tie.location)
        candidates = tuple(map(self._target, calls)) if source is None else ()
        basis = "the result names the sub-agent" if tie.fetches else "the notification names its task"
        self._relate(RelationKind.REPORTS, source, target, resolution, basis, (tie.location,), candidates)

    def _note_missing_children(self) -> None:
        absent = {
            call: name
            for name, claims in (*self._by_child.items(), *self._by_group.items())
            for call, _ in claims
            if call not in self.calls
        }
        failed = {call for call in self._agent_calls if self._step(call).outcome is Outcome.ERROR}
        for call in {*absent, *self._agent_calls} - self.calls - failed.difference(absent):
            step, source = self._step(call), self._target(call)
            self.calls.add(call)
            if step.inherited:
                basis = "its sub-agent is in the session that made the call"
            else:
                basis = "no sub-agent is recorded"
                self.incomplete.add(call)
                self._open("child stream", absent.get(call) or step.key or "", call.stream, step.id, step.evidence[0])
            self._relate(RelationKind.STARTS, source, None, Resolution.UNRESOLVED, basis, step.evidence)

    def _note_output(self, child: str) -> None:
        state = self._states.get(child)
        if state is None or (seq := state.cursors.get("output")) is None:
            return
        step = state.steps[seq]
        resolution, basis = Resolution.STRONG_INFERENCE, "the sub-agent's last text"
        if step.kind is StepKind.AGENT_OUTPUT:
            resolution, basis = Resolution.EXACT_UNIQUE, "the recorded return value names the sub-agent"
        self._relate(RelationKind.ENDS_WITH, _stream(child), state.target(seq), resolution, basis, step.evidence)

    def _start_one_of(
        self,
        calls: list[Call],
        child: str,
        resolution: Resolution,
        basis: str,
        evidence: tuple[Location, ...],
        reports: bool = False,
    ) -> None:
        if len(calls) == 1:
            self._start(calls[0], child, resolution, basis, evidence, reports)
        else:
            self._undecided(child, calls, Resolution.EXACT_AMBIGUOUS, basis, evidence)

    def _start(
        self, call: Call, child: str, resolution: Resolution, basis: str, evidence: tuple[Location, ...], reports: bool
    ) -> None:
        self.calls.add(call)
        if self._children[child].facts.partial:
            self.incomplete.add(call)
        if child not in self.parents and not self._descends(call.stream, child):
            self.parents[child] = call.stream
        step, caller, callee = self._step(call), self._target(call), _stream(child)
        self._relate(RelationKind.STARTS, caller, callee, resolution, basis, evidence)
        if reports and step.outcome in (Outcome.OK, Outcome.ERROR):
            basis = "the call's result is the sub-agent's answer"
            self._relate(RelationKind.REPORTS, callee, caller, resolution, basis, step.evidence[-1:])

    def _undecided(
        self, child: str, calls: list[Call], resolution: Resolution, basis: str, evidence: tuple[Location, ...]
    ) -> None:
        self.calls.update(calls)
        candidates = tuple(map(self._target, calls))
        self._relate(RelationKind.STARTS, None, _stream(child), resolution, basis, evidence, candidates)

    def _no_call(self, child: str, name: str, evidence: tuple[Location, ...]) -> None:
        state = self._states.get(child)
        evidence = evidence or (state.steps[0].evidence if state and state.steps else ())
        self._relate(RelationKind.STARTS, None, _stream(child), Resolution.UNRESOLVED, "no call is recorded", evidence)
        self._open("agent call", name, child, None, evidence[0] if evidence else None)

    def _find(self, tool: str) -> list[Call]:
        found = [
            Call(stream, seq)
            for stream, state in self._states.items()
            if tool in state.requests
            for seq in {state.requests[tool], latest_request(state, tool)}
            if seq is not None and state.steps[seq].request is not None
        ]
        # A child that begins with a copy of its own call is not where that call was made.
        return sorted([call for call in found if not self._step(call).inherited] or found)

    def _descends(self, stream: str | None, ancestor: str) -> bool:
        while stream not in (None, MAIN, ancestor):
            stream = self.parents.get(stream or "")
        return stream == ancestor

    def _step(self, call: Call) -> Step:
        return self._states[call.stream].steps[call.seq]

    def _target(self, call: Call) -> Target:
        return self._states[call.stream].target(call.seq)

    def _relate(
        self,
        kind: RelationKind,
        source: Target | None,
        target: Target | None,
        resolution: Resolution,
        basis: str,
        evidence: tuple[Location, ...],
        candidates: tuple[Target, ...] = (),
    ) -> None:
        name = f"{kind}/{source and source.id}/{target and target.id}"
        self.relations.append(Relation(stable_id(name), kind, source, target, resolution, basis, evidence, candidates))

    def _open(self, wants: str, name: str, stream: str, step: str | None, location: Location | None) -> None:
        reference_id = stable_id(f"{wants}/{stream}/{step}")
        self.open_references.append(OpenReference(reference_id, wants, name, stream, step, location))


def _stream(stream: str) -> Target:
    return Target("stream", stream, stream)
