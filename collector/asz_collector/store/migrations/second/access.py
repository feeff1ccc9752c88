"""Revision 0002 of tokens, and of people, sign-ins, sharing and the audit log."""

from typing import Any

import sqlalchemy as sa
from alembic import op

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_NUMBER, _BYTES = sa.BigInteger, sa.LargeBinary


def upgrade() -> None:
    added: dict[str, Any] = {"expires": _NUMBER, "last_used": _NUMBER, "host": _NAME, "holder": _NAME}
    for name, type_ in added.items():
        op.add_column("tokens", sa.Column(name, type_))
    _table(
        "identities",
        {"id": _NAME},
        issuer=sa.Text,
        subject=sa.Text,
        claimed=_NAME,
        owner=[_NAME],
        role=_NAME,
        last_signin=_NUMBER,
        removed=[_NUMBER],
    )
    _table("memberships", {"owner": _NAME, "team": _NAME}, leads=sa.Boolean)
    _table("signins", {"digest": _BYTES}, token=[_BYTES], identity=[_NAME], expires=_NUMBER)
    _table(
        "enrolments",
        {"digest": _BYTES},
        code=_NAME,
        host=_NAME,
        address=_NAME,
        expires=_NUMBER,
        owner=[_NAME],
        approver=[_NAME],
    )
    _table("shares", {"owner": _NAME, "session": _NUMBER, "kind": _NAME, "name": _NAME}, created=_NUMBER)
    _table(
        "audit",
        {"owner": _NAME, "time": _NUMBER, "id": _NUMBER},
        actor=_NAME,
        action=_NAME,
        session_id=[_NAME],
        detail=[sa.Text],
    )
    _table("refusals", {"owner": _NAME, "host": _NAME}, reason=sa.Text, time=_NUMBER)
    for table, column in {"identities": "owner", "memberships": "team", "shares": "name", "audit": "time"}.items():
        op.create_index(f"{table}_by_{column}", table, [column])


def _table(table: str, keys: dict[str, Any], /, **others: Any) -> None:
    """A type in a list may be null."""
    columns = [sa.Column(name, type_, primary_key=True, autoincrement=False) for name, type_ in keys.items()]
    for name, type_ in others.items():
        columns.append(sa.Column(name, type_[0]) if isinstance(type_, list) else sa.Column(name, type_, nullable=False))
    op.create_table(table, *columns)
