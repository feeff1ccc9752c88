"""Released names. Their code is in evidence/reading."""

from asz_collector.evidence.reading import compress, decompress

__all__ = ["compress", "decompress"]
