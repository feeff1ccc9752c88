"""Released names. Their code is in core/keys."""

from asz_collector.core.keys import NO_OWNER, Owned, SessionKey, digest, source_id

__all__ = ["NO_OWNER", "Owned", "SessionKey", "digest", "source_id"]
