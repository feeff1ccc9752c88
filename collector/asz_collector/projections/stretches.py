"""Keeps a session's findings current, by checking again the stretches of its streams that a change can affect."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from asz_assembler.model import RelationKind, Talk
from asz_assembler.records import MAIN
from asz_assembler.structure import Collection, Structure
from asz_collector.dialects.commands import ContentReader
from asz_collector.projections.checks import Finding, Thresholds, Trajectory, evaluate
from asz_collector.projections.checks.engine import without_repeats
from asz_collector.projections.checks.wording import Wording, read_nothing
from asz_collector.projections.verdicts import Verdict

# A finding belongs to the stretch of its first step. Rules see that stretch and one on either side, so that a new step
# costs the same however long its stream is.
STRETCH_STEPS = 1000

Stretch = tuple[str, int]


class FindingTracker:
    def __init__(self, limits: Thresholds, verdicts: Mapping[str, Verdict]) -> None:
        self._limits = limits
        self._wording = Wording(verdicts=verdicts)
        self.findings: Collection[str, Finding] = Collection()
        self._by_stretch: dict[Stretch, set[str]] = defaultdict(set)
        self._disturbed: set[Stretch] = set()

    def absorb(
        self, structure: Structure, cost_usd: float, *, put_off: bool = False, read: ContentReader | None = None
    ) -> None:
        """Checks the changed stretches, or with `put_off` leaves them for later.

        Without `read`, no message quotes a step.
        """
        self._disturbed.update(_disturbed(structure))
        if put_off:
            return
        self._wording.read = read or read_nothing
        found = {it: findings_in(structure, it, cost_usd, self._limits, self._wording) for it in self._disturbed}
        self._wording.read = read_nothing  # It holds a connection and the round's evidence.
        self._disturbed.clear()
        for stretch, findings in found.items():
            for gone in self._by_stretch[stretch] - {it.id for it in findings}:
                self.findings.set(gone, None)
        for stretch, findings in found.items():
            self._by_stretch[stretch] = {it.id for it in findings}
            for finding in findings:
                self.findings.set(finding.id, finding)


def stretches(structure: Structure, name: str) -> Iterator[Stretch]:
    return _around(name, 0, structure.streams[name].steps if name in structure.streams else 0)


def findings_in(
    structure: Structure, stretch: Stretch, cost_usd: float, limits: Thresholds, wording: Wording | None = None
) -> list[Finding]:
    name, start = stretch[0], stretch[1] * STRETCH_STEPS
    if (stream := structure.streams.get(name)) is None or start >= stream.steps:
        return []
    seen = range(max(start - STRETCH_STEPS, 0), min(start + 2 * STRETCH_STEPS, stream.steps))
    steps = [step for number in seen if not (step := structure.steps[name, number]).inherited]
    talks = (structure.talks[name, number] for number in sorted({step.talk for step in steps}))
    trajectory = Trajectory(
        name,
        steps,
        [talk for talk in talks if not talk.inherited],
        stream.talks - 1,
        structure.relations.values(),
        cost_usd if seen.stop == stream.steps else 0,
        wording or Wording(),
        stream.partial,
    )
    own = {step.id for step in steps if start <= step.seq < start + STRETCH_STEPS}
    return without_repeats(finding for finding in evaluate(trajectory, limits) if finding.steps[0] in own)


def _disturbed(structure: Structure) -> Iterator[Stretch]:
    if main := structure.streams.get(MAIN):
        yield from _around(MAIN, main.steps - 1, main.steps - 1)  # Any stream adds to the session's cost.
    for name, stretch, is_first in {
        (it, n // STRETCH_STEPS, not n % STRETCH_STEPS) for it, n in structure.steps.before
    }:
        # A stretch's first step also moves the end of the stream out of an earlier one's sight.
        yield from _around(name, stretch * STRETCH_STEPS - is_first, stretch * STRETCH_STEPS)
    for (name, number), old in structure.talks.before.items():
        if _state(old) != _state(new := structure.talks.get((name, number))):
            # The talk before it may have become, or stopped being, the last.
            for talk in filter(None, (old, new, structure.talks.get((name, number - 1)))):
                yield from _around(name, talk.first_seq, talk.last_seq)
    reporting = {
        end.stream
        for key, old in structure.relations.before.items()
        for relation in filter(None, (old, structure.relations.get(key)))
        if relation.kind in (RelationKind.STARTS, RelationKind.REPORTS)
        for end in filter(None, (relation.source, relation.target))
    }
    streams = structure.streams
    reporting |= {
        name for name, old in streams.before.items() if old and name in streams and old.partial != streams[name].partial
    }
    for name in reporting:
        yield from stretches(structure, name)


def _around(name: str, first_step: int, last_step: int) -> Iterator[Stretch]:
    return ((name, it) for it in range(max(first_step // STRETCH_STEPS - 1, 0), last_step // STRETCH_STEPS + 2))


def _state(talk: Talk | None) -> tuple[object, ...] | None:
    return (talk.kind, talk.reply is None, talk.inherited, talk.rewound, talk.ending) if talk else None
