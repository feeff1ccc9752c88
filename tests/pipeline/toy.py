"""A projection from outside asz: how long each input is."""

from asz_assembler.model import StepKind
from asz_collector.projections.base import Projection
from asz_collector.store.schema.base import Name, key, metadata, required, session_table

lengths = session_table("lengths", key("stream", Name), key("number"), required("characters"))
metadata.remove(lengths)  # The test makes it, as a migration would.


class Lengths(Projection):
    name, version = "lengths", 1
    tables = (lengths,)

    def project(self, change):
        steps = self.subject.structure.steps
        for place in steps.before:
            step = steps.get(place)
            is_input = step and step.kind is StepKind.INPUT
            change.rows[lengths][place] = (len(change.texts.of(step.content)),) if is_input else None
