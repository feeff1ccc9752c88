"""Revision 0002 of edits, commits and offered titles. A session gets its rows when it is derived again."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Text

_Name = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    _table(
        "edits",
        {"step": _Name, "position": BigInteger},
        {"name": _Name, "path": Text, "stream": _Name, "talk": BigInteger, "time": BigInteger},
    )
    _table(
        "commits",
        {"step": _Name, "name": _Name},
        {"is_pull_request": Boolean, "inferred": Boolean, "branch": Text, "subject": Text}
        | {"stream": _Name, "talk": BigInteger, "time": BigInteger},
    )
    _table("talk_ends", {"record": BigInteger}, {"talk": BigInteger})
    _table("offered_titles", {"record": BigInteger}, {"body": LargeBinary})
    for table in ("edits", "commits"):
        op.create_index(f"{table}_by_name", table, ["name"])
    for table in ("talk_ends", "offered_titles"):
        op.create_index(f"{table}_by_record", table, ["owner", "record"])


def _table(table: str, keys: dict[str, Any], others: dict[str, Any]) -> None:
    keys = {"owner": _Name, "session": BigInteger, **keys}
    op.create_table(
        table,
        *(Column(name, type_, primary_key=True, autoincrement=False) for name, type_ in keys.items()),
        *(Column(name, type_, nullable=name in ("time", "branch", "subject")) for name, type_ in others.items()),
        sqlite_with_rowid=False,
    )
