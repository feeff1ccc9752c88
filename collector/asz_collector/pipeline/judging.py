"""Keeps a session's findings current. Only streams that changed are judged again."""

from collections import defaultdict

from asz_assembler.records import MAIN
from asz_assembler.structure import Collection, Structure
from asz_collector.checks import Finding, Thresholds, Trajectory, evaluate


class Judge:
    def __init__(self, limits: Thresholds) -> None:
        self._limits = limits
        self.findings: Collection[str, Finding] = Collection()
        self._by_stream: dict[str, set[str]] = defaultdict(set)

    def absorb(self, structure: Structure, cost_usd: float) -> None:
        changed = {MAIN, *structure.streams.before, *(key[0] for key in structure.steps.before)}
        changed |= {key[0] for key in structure.talks.before}
        for key, old in structure.relations.before.items():
            for relation in filter(None, (old, structure.relations.get(key))):
                changed |= {end.stream for end in (relation.source, relation.target) if end}
        found = {name: {it.id: it for it in self._judge(structure, name, cost_usd)} for name in changed}
        for name, findings in found.items():
            for gone in self._by_stream[name] - findings.keys():
                self.findings.set(gone, None)
        for name, findings in found.items():
            self._by_stream[name] = set(findings)
            for finding in findings.values():
                self.findings.set(finding.id, finding)

    def _judge(self, structure: Structure, name: str, cost_usd: float) -> list[Finding]:
        return (
            list(evaluate(trajectory_of(structure, name, cost_usd), self._limits)) if name in structure.streams else []
        )


def trajectory_of(structure: Structure, name: str, cost_usd: float) -> Trajectory:
    stream = structure.streams[name]
    steps = (structure.steps[name, number] for number in range(stream.steps))
    talks = (structure.talks[name, number] for number in range(stream.talks))
    return Trajectory(
        name,
        [step for step in steps if not step.inherited],
        [talk for talk in talks if not talk.inherited],
        structure.relations.values(),
        cost_usd,
    )
