"""Revision 0002 of tokens, and of people, sign-ins, sharing and the audit log."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Text

from asz_collector.store.migrations.second.tables import SESSION, Name, create

# Each table's keys, and its other columns.
_TABLES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "identities": (
        {"id": Name},
        {"issuer": Text, "subject": Text, "claimed": Name, "owner": [Name], "role": Name}
        | {"last_signin": BigInteger, "removed": [BigInteger]},
    ),
    "memberships": ({"owner": Name, "team": Name}, {"leads": Boolean}),
    "signins": ({"digest": LargeBinary}, {"token": [LargeBinary], "identity": [Name], "expires": BigInteger}),
    "enrolments": (
        {"digest": LargeBinary},
        {"code": Name, "host": Name, "address": Name, "expires": BigInteger, "owner": [Name], "approver": [Name]},
    ),
    "shares": ({**SESSION, "kind": Name, "name": Name}, {"created": BigInteger}),
    "audit": (
        {"owner": Name, "time": BigInteger, "id": BigInteger},
        {"actor": Name, "action": Name, "session_id": [Name], "detail": [Text]},
    ),
    "refusals": ({"owner": Name, "host": Name}, {"reason": Text, "time": BigInteger}),
}


def upgrade() -> None:
    added: dict[str, Any] = {"expires": BigInteger, "last_used": BigInteger, "host": Name, "holder": Name}
    for name, type_ in added.items():
        op.add_column("tokens", Column(name, type_))
    for table, (keys, others) in _TABLES.items():
        create(table, keys, others, with_rowid=True)
    for table, column in {"identities": "owner", "memberships": "team", "shares": "name", "audit": "time"}.items():
        op.create_index(f"{table}_by_{column}", table, [column])
