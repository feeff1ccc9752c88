"""The tables. Every key begins with the owner, which is the column to shard by.

A change here needs a migration in store/migrations/versions and a new REVISION.
"""

from asz_collector.store.schema import (
    access,
    alerts,
    annotations,
    attributes,
    cost,
    erasure,
    evidence,
    findings,
    forwarding,
    kinship,
    search,
    structure,
    timings,
    work,
)
from asz_collector.store.schema.base import metadata

__all__ = [
    "REVISION",
    "access",
    "alerts",
    "annotations",
    "attributes",
    "cost",
    "erasure",
    "evidence",
    "findings",
    "forwarding",
    "kinship",
    "metadata",
    "search",
    "structure",
    "timings",
    "work",
]

REVISION = "0003"
