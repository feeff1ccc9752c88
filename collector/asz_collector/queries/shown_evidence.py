"""The evidence as a reader is shown it."""

from asz_assembler.records import Ref
from asz_collector.dialects.base import Content
from asz_collector.dialects.contents import EvidenceReader
from asz_collector.evidence.reading import Damaged


class ShownEvidence(EvidenceReader):
    def content(self, ref: Ref) -> Content:
        """A damaged block says so in its own place, and spoils no page or list of hits."""
        try:
            return super().content(ref)
        except Damaged as error:
            return Content(f"[{error}]")
