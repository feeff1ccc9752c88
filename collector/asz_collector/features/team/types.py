"""The parameters and results of the questions on tokens, people, machines, shares and the audit log."""

from typing import Annotated, Literal, TypedDict

from msgspec import Meta, Struct

from asz_collector.core.scopes import Token
from asz_collector.queries.arguments import about


class EventListing(Struct, frozen=True, kw_only=True):
    actor: Annotated[str | None, about("Only what this token or person did.")] = None
    action: Annotated[str | None, about("Only this action, such as read, export, search, share, forget or signin.")] = (
        None
    )
    owner: Annotated[str | None, about("Only events about this owner.")] = None
    session_id: Annotated[str | None, about("Only events about this session.", metavar="ID")] = None


class Recipient(Struct, frozen=True, kw_only=True):
    kind: Annotated[Literal["person", "team"], about("Whether the recipient is a person or a team.")] = "person"
    name: Annotated[str, about("The person's or the team's name.")]


class TokenName(Struct, frozen=True, kw_only=True):
    name: Annotated[str, about("The token's name.")]


class NewToken(TokenName, frozen=True, kw_only=True):
    scope: Annotated[Literal["ingest", "read", "annotate"], about("What the token may do.")]
    days: Annotated[Annotated[int, Meta(ge=1, le=3650)] | None, about("The days until it expires.")] = None
    owner: Annotated[str | None, about("Whose sessions it covers. Only an admin may name another owner.")] = None
    team: Annotated[str | None, about("For an app's ingest token, the team that sees its sessions. Admins only.")] = (
        None
    )
    content: Annotated[Literal["all", "none"], about("With none, an ingest token sends figures and no text.")] = "all"


class Approval(Struct, frozen=True, kw_only=True):
    code: Annotated[str, about("The code that `asz login` or `asz-agent login` shows.")]
    approve: Annotated[bool, about("Whether to approve it.")]
    owner: Annotated[str | None, about("Whose machine it is. Only an admin may name another person.")] = None


class Machine(Struct, frozen=True, kw_only=True):
    owner: Annotated[str, about("The machine's owner.")] = ""
    host: Annotated[str, about("The machine's name.")]


class Owner(Struct, frozen=True, kw_only=True):
    owner: Annotated[str, about("The name that the person's sessions are stored under.")]


class IdentityLink(Owner, frozen=True, kw_only=True):
    identity: Annotated[str, about("The identity's id, as the list of people gives it.")]


class ForgetOptions(Struct, frozen=True, kw_only=True):
    with_forks: Annotated[bool, about("Also forget the sessions that hold a copy of its history.")] = False


class Me(TypedDict):
    name: str | None
    owner: str | None
    scopes: list[str]
    sees: Literal["all"] | list[str]  # The owners whose every session the caller sees.


class AuditEvent(TypedDict):
    time: str | None
    actor: str
    action: str
    session_id: str | None
    owner: str | None
    detail: str | None


class AuditEvents(TypedDict):
    events: list[AuditEvent]
    next: str | None


class Fork(TypedDict):
    session_id: str
    link_id: str
    title: str | None


class SessionForgotten(TypedDict):
    forgotten: str
    forks_forgotten: list[str]
    forks_kept: list[Fork]  # They still hold the session's text.
    shared_sources_kept: int  # Traces that stay for other sessions, without this one's spans.
    erasure_owed: str | None  # Why the deleted text is still on disk, if it is.


class Share(TypedDict):
    kind: Literal["person", "team"]
    name: str
    shared_at: str | None


class Shares(TypedDict):
    shares: list[Share]


class Shared(TypedDict):
    shared: str


class Unshared(TypedDict):
    unshared: str


class TokenList(TypedDict):
    tokens: list[Token]


class IssuedToken(TypedDict):
    name: str
    owner: str
    token: str


class TokenRevoked(TypedDict):
    revoked: str


class EnrolmentAnswered(TypedDict):
    host: str
    owner: str | None  # None if it was refused.


class MachineRefusal(TypedDict):
    at: str | None
    reason: str


class MachineStatus(TypedDict):
    host: str
    owner: str | None
    version: str | None
    last_contact: str | None
    in_contact: bool
    sources: int | None
    lag_bytes: int | None
    spool_bytes: int | None
    last_error: str | None
    refused: MachineRefusal | None


class Machines(TypedDict):
    agents: list[MachineStatus]
    next: str | None


class MachineRemoved(TypedDict):
    removed: str


class Person(TypedDict):
    """A person or an app.

    An owner that only has tokens has no identity, and an identity that is not linked has no owner.
    """

    owner: str | None
    identity: str | None
    claimed: str | None
    issuer: str | None
    subject: str | None
    role: str | None
    teams: list[str]
    leads: list[str]
    state: Literal["active", "waiting", "removed"]
    last_signin: str | None


class People(TypedDict):
    people: list[Person]


class IdentityLinked(TypedDict):
    linked: str


class PersonRemoved(TypedDict):
    removed: str
    tokens_revoked: int
