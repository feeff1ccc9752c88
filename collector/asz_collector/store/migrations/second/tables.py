"""How revision 0002 makes a table."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Text

Name = Text().with_variant(Text(collation="C"), "postgresql")
SESSION = {"owner": Name, "session": BigInteger}


def create(table: str, keys: dict[str, Any], others: dict[str, Any], *, with_rowid: bool = False) -> None:
    """Columns are given as names with types. A type in a list may be null."""
    columns = [Column(name, type_, primary_key=True, autoincrement=False) for name, type_ in keys.items()]
    for name, type_ in others.items():
        columns.append(Column(name, type_[0]) if isinstance(type_, list) else Column(name, type_, nullable=False))
    op.create_table(table, *columns, sqlite_with_rowid=with_rowid)
