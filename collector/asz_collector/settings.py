"""Released names. Their code is in core/settings."""

from asz_collector.core.settings import Address, Price, Settings

__all__ = ["Address", "Price", "Settings"]
