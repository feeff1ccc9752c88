"""Who may use the collector, what they did with it, and the agents that have reported. None of it is derived."""

from sqlalchemy import BigInteger, Boolean, Column, Index, LargeBinary, Table, Text, false

from asz_collector.store.schema.base import Name, key, metadata, required

# A revoked token keeps its row, so that revoking the last one does not open the collector.
tokens = Table(
    "tokens",
    metadata,
    key("digest", LargeBinary),
    required("name", Name),
    required("scope", Name),
    required("owner", Name),
    required("sees_all", Boolean),
    required("created"),
    Column("revoked", BigInteger),
    Column("expires", BigInteger),
    Column("last_used", BigInteger),
    Column("host", Name),  # The machine that was enrolled with it.
    Column("holder", Name),  # The owner who was shown it in a page.
    # A command-line login has the rights of whoever approved it: an identity, or the token with this digest.
    Column("identity", Name),
    Column("parent", LargeBinary),
    Column("omits_text", Boolean, nullable=False, server_default=false()),  # It may send metadata only.
    Index("tokens_by_name", "name"),
)

# The identities that the provider has confirmed. One with no owner waits for an admin to link it.
identities = Table(
    "identities",
    metadata,
    key("id", Name),  # A digest of the issuer and the subject.
    required("issuer", Text),
    required("subject", Text),
    required("claimed", Name),  # The owner that its claims named last.
    Column("owner", Name),
    required("role", Name),
    required("last_signin"),
    Column("removed", BigInteger),
    Column("teams", Text),  # JSON: the teams that its claims gave last, with whether it leads each.
    Index("identities_by_owner", "owner"),
)

memberships = Table(
    "memberships",
    metadata,
    key("owner", Name),
    key("team", Name),
    required("leads", Boolean),
    Index("memberships_by_team", "team"),
)

# The owners that are apps of a team. All members of the team see their sessions.
team_apps = Table("team_apps", metadata, key("owner", Name), required("team", Name))

# A browser's sign-in, which was made with a token or as an identity.
signins = Table(
    "signins",
    metadata,
    key("digest", LargeBinary),
    Column("token", LargeBinary),
    Column("identity", Name),
    required("expires"),
)

# An agent or a command-line login that waits to be approved. It gets its token once it has an owner.
enrolments = Table(
    "enrolments",
    metadata,
    key("digest", LargeBinary),
    required("code", Name),
    required("host", Name),
    required("address", Name),
    required("expires"),
    Column("owner", Name),
    Column("approver", Name),
    Column("identity", Name),
    Column("parent", LargeBinary),
    Column("is_login", Boolean, nullable=False, server_default=false()),
)

shares = Table(
    "shares",
    metadata,
    key("owner", Name),
    key("session"),
    key("kind", Name),  # "person" or "team".
    key("name", Name),
    required("created"),
    Index("shares_by_name", "name"),
)

audit = Table(
    "audit",
    metadata,
    key("owner", Name),  # Whose session or access it is about.
    key("time"),
    key("id"),
    required("actor", Name),
    required("action", Name),
    Column("session_id", Name),
    Column("detail", Text),
    Index("audit_by_time", "time"),
)

agents = Table(
    "agents",
    metadata,
    key("owner", Name),
    key("host", Name),
    required("version", Text),
    required("sources"),
    required("lag_bytes"),
    required("spool_bytes"),
    required("last_error", Text),
    required("last_contact"),
    # The machine is short-lived, so its silence is normal.
    Column("ephemeral", Boolean, nullable=False, server_default=false()),
)

# The last time that a machine was refused. One with an unknown token has no owner.
refusals = Table(
    "refusals", metadata, key("owner", Name), key("host", Name), required("reason", Text), required("time")
)
