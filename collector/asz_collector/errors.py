"""Released names. Their code is in core/errors."""

from asz_collector.core.errors import (
    Ambiguous,
    AszError,
    BadRequest,
    Forbidden,
    NoStore,
    NotFound,
    Overloaded,
    SchemaUnsupported,
    StoreError,
    StoreUnavailable,
    TooLarge,
    Unauthenticated,
    UnsupportedType,
)

__all__ = [
    "Ambiguous",
    "AszError",
    "BadRequest",
    "Forbidden",
    "NoStore",
    "NotFound",
    "Overloaded",
    "SchemaUnsupported",
    "StoreError",
    "StoreUnavailable",
    "TooLarge",
    "Unauthenticated",
    "UnsupportedType",
]
