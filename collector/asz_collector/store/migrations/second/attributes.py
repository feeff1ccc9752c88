"""Revision 0002 of the labels that applications give. A session gets its rows when it is derived again."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Text

_Name = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    keys: dict[str, Any] = {"owner": _Name, "session": BigInteger(), "name": _Name, "value": _Name}
    columns = (Column(name, type_, primary_key=True, autoincrement=False) for name, type_ in keys.items())
    op.create_table("attributes", *columns, sqlite_with_rowid=False)
    op.create_index("attributes_by_value", "attributes", ["name", "value"])
