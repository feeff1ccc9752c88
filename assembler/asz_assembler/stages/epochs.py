"""Stage 6: cut epochs. Only an explicit reset opens one; a context that merely looks smaller does not."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from asz_assembler.model import Epoch, Relation, RelationKind, Target, stable_id
from asz_assembler.records import Kind, Record, Resolution
from asz_assembler.state import StreamState


def cut(state: StreamState, record: Record, first_new: int) -> None:
    if first_new == len(state.steps):
        return
    if not state.epochs:
        state.epochs.put(0, Epoch(f"e{stable_id(state.id)}", 0, 0))
    if record.kind is Kind.BOUNDARY:
        ordinal = len(state.epochs)
        boundary = state.steps[first_new].id
        state.epochs.put(ordinal, Epoch(f"e{boundary}", ordinal, first_new, boundary))
        state.amend_step(first_new, epoch=ordinal)
        if record.parent:
            state.resets.put(ordinal, record.parent)
    elif record.kind is Kind.SUMMARY:
        epoch = state.epochs[len(state.epochs) - 1]
        if epoch.boundary is not None and epoch.summary is None:
            state.epochs.put(epoch.ordinal, replace(epoch, summary=state.steps[first_new].id))


def relations(state: StreamState, is_known: Callable[[str], bool]) -> Iterator[Relation]:
    for ordinal in range(1, len(state.epochs)):
        epoch = state.epochs[ordinal]
        earlier = Target("epoch", state.id, state.epochs[ordinal - 1].id)
        evidence = state.steps[epoch.first_seq].evidence
        pointer = state.resets.get(ordinal)
        if pointer is None:
            resolution, basis = Resolution.STRONG_INFERENCE, "the compaction's position in the transcript"
        elif is_known(pointer):
            resolution, basis = Resolution.EXACT_UNIQUE, "the compaction names the last record before it"
        else:
            resolution, basis = Resolution.UNRESOLVED, "the compaction names a record that is not in this session"
        relation_id, later = stable_id(f"follows/{epoch.id}"), Target("epoch", state.id, epoch.id)
        yield Relation(relation_id, RelationKind.FOLLOWS, later, earlier, resolution, basis, evidence)
        if epoch.summary is not None:
            yield Relation(
                stable_id(f"summarizes/{epoch.id}"),
                RelationKind.SUMMARIZES,
                Target("step", state.id, epoch.summary),
                earlier,
                Resolution.STRONG_INFERENCE,
                "the first summary after the compaction",
                evidence,
            )
