"""Released names. Their code is in core/units."""

from asz_collector.core.units import LENGTH_PREFIX, frame, split

__all__ = ["LENGTH_PREFIX", "frame", "split"]
