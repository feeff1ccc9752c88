"""The rights that a caller can have. Each question and route requires one of them."""

from enum import StrEnum, auto


class Scope(StrEnum):
    INGEST = auto()
    READ = auto()
    ANNOTATE = auto()
    ADMIN = auto()
    METRICS = auto()
    # No token has only these. They go as far as `Caller.controls` says.
    FORGET = auto()
    MANAGE = auto()  # Sharing, tokens and machines.
