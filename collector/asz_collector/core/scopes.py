"""The rights that a caller can have. Each question and route requires one of them."""

from enum import StrEnum, auto
from typing import Literal, TypedDict


class Scope(StrEnum):
    INGEST = auto()
    READ = auto()
    ANNOTATE = auto()
    ADMIN = auto()
    METRICS = auto()
    # No token has only one of these scopes. `Caller.controls` says whose data they apply to.
    FORGET = auto()
    MANAGE = auto()  # Sharing, tokens and machines.


class Token(TypedDict):
    """A token as it is listed, without its secret."""

    name: str
    scope: str
    owner: str
    team: str | None
    sees: Literal["all", "own", "person"] | None  # A login sees what its person sees.
    content: Literal["all", "none"]
    host: str | None
    state: Literal["valid", "expired", "revoked"]
    created_at: str | None
    last_used_at: str | None
    expires_at: str | None
    revoked_at: str | None
