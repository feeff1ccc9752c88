"""From evidence bytes to assembled sessions, with no store between."""

from collections import defaultdict
from dataclasses import dataclass

from asz_assembler.assembly import Assembly
from asz_assembler.records import MAIN
from asz_assembler.structure import Structure
from asz_collector.core import units
from asz_collector.core.keys import source_id
from asz_collector.core.sources import SessionName, Source
from asz_collector.dialects import dialect_for
from asz_proto.session_data_pb2 import SHAPE_LINES


def source(runtime, kind, name, shape=SHAPE_LINES, host="laptop", copy=0):
    return Source(source_id(host, runtime, kind, name, copy), host, runtime, kind, name, copy, shape)


@dataclass
class Assembled:
    name: SessionName
    structure: Structure
    units: dict

    def content(self, ref):
        return dialect_for(self.name.runtime).content(*self.units[ref.location], ref.part)

    def text(self, ref):
        return None if ref is None else self.content(ref).text

    def steps(self, stream=MAIN):
        return _in_order(self.structure.steps, stream)

    def talks(self, stream=MAIN):
        return _in_order(self.structure.talks, stream)

    def outline(self, stream=MAIN):
        return outline(self.structure, stream)

    def relations(self):
        return relations(self.structure)


def outline(structure, stream=MAIN):
    """[(talk kind, [[step kind, ...] for each run])]."""
    runs = defaultdict(lambda: defaultdict(list))
    for step in _in_order(structure.steps, stream):
        runs[step.talk][step.run].append(step.kind.value)
    return [(talk.kind.value, list(runs[talk.ordinal].values())) for talk in _in_order(structure.talks, stream)]


def relations(structure):
    """{(kind, source, target, resolution)}, with a step named by its runtime id or else its kind."""
    names = {step.id: step.key or step.kind.value for step in structure.steps.values()}
    names |= {epoch.id: f"epoch {epoch.ordinal}" for epoch in structure.epochs.values()}

    def name(target):
        return target and names.get(target.id, target.id)

    return {
        (it.kind.value, name(it.source), name(it.target), it.resolution.value) for it in structure.relations.values()
    }


def assemble(pieces, inherited=frozenset()):
    """Takes (source, bytes) or (source, bytes, generation) in order of arrival; returns {SessionName: Assembled}.

    The pieces of one generation follow each other, and each is a round of incremental assembly.
    """
    sizes, batches = defaultdict(int), []
    for piece_source, data, *rest in pieces:
        generation = rest[0] if rest else 0
        batches.append(
            (piece_source, list(units.split(piece_source, generation, sizes[piece_source, generation], data)))
        )
        sizes[piece_source, generation] += len(data)
    sessions = _route(batches)
    return {
        name: _assemble(name, [batch for batch in batches if name in sessions[batch[0]]], inherited)
        for name in sorted(set().union(*sessions.values()))
    }


def _route(batches):
    sessions, aliases = defaultdict(frozenset), {}

    def resolve(name):
        return resolve(aliases[name]) if name in aliases else name

    for batch_source, batch in batches:
        current = frozenset(map(resolve, sessions[batch_source]))
        route = dialect_for(batch_source.runtime).route(batch_source, current, iter(batch))
        sessions[batch_source] = route.sessions
        target = min(map(resolve, route.sessions))
        aliases |= {alias: target for alias in route.aliases if alias != target}
    return {key: set(map(resolve, names)) for key, names in sessions.items()}


def _assemble(name, batches, inherited):
    reader, assembly = dialect_for(name.runtime).reader(name), Assembly(inherited=inherited)
    for batch_source, batch in batches:
        reader.read(batch_source, batch)
        assembly.update(reader.sections())
    return Assembled(name, assembly.structure, {unit.location: (it, unit) for it, batch in batches for unit in batch})


def _in_order(collection, stream):
    return [collection[key] for key in sorted(collection) if key[0] == stream]
