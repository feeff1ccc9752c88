"""The parameters and results of the questions on tokens, people, machines, shares and the audit log."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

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


class Approval(Struct, frozen=True, kw_only=True):
    code: Annotated[str, about("The code that the machine shows.")]
    approve: Annotated[bool, about("Whether to let the machine in.")]
    owner: Annotated[str | None, about("Whose machine it is. Only an admin may name another person.")] = None


class Machine(Struct, frozen=True, kw_only=True):
    owner: Annotated[str, about("The machine's owner.")] = ""
    host: Annotated[str, about("The machine's name.")]


class Owner(Struct, frozen=True, kw_only=True):
    owner: Annotated[str, about("The name that the person's sessions are stored under.")]


class IdentityLink(Owner, frozen=True, kw_only=True):
    identity: Annotated[str, about("The identity's id, as the list of people gives it.")]
