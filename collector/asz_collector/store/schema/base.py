"""What the tables have in common."""

import functools
from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Delete,
    FromClause,
    MetaData,
    Table,
    Text,
    and_,
    bindparam,
)
from sqlalchemy.schema import SchemaItem

from asz_collector.core.keys import SessionKey

metadata = MetaData()

# Names sort in byte order in both databases, so that sorting and paging agree.
Name = Text().with_variant(Text(collation="C"), "postgresql")


def key(name: str, type_: Any = BigInteger) -> Column[Any]:
    return Column(name, type_, primary_key=True, autoincrement=False)


def required(name: str, type_: Any = BigInteger) -> Column[Any]:
    return Column(name, type_, nullable=False)


def session_table(name: str, *items: SchemaItem) -> Table:
    """Declares a table of rows derived from one session's evidence. `forget` and `rebuild` delete them."""
    keys = key("owner", Name), key("session")
    return Table(name, metadata, *keys, *items, sqlite_with_rowid=False, info={"per_session": True})


def session_tables() -> list[Table]:
    return [table for table in metadata.tables.values() if table.info.get("per_session")]


def of_session(table: FromClause, session: SessionKey) -> ColumnElement[bool]:
    return and_(table.c.owner == session.owner, table.c.session == session.session)


def of_bound_session(table: FromClause) -> ColumnElement[bool]:
    """Like `of_session`, for a statement that is built once and run with the parameters `owner` and `session`."""
    return and_(table.c.owner == bindparam("owner"), table.c.session == bindparam("session"))


def delete_session(connection: Connection, tables: Iterable[Table], session: SessionKey) -> None:
    for table in tables:
        connection.execute(_deletion(table), {"of_owner": session.owner, "of_session": session.session})


@functools.cache
def _deletion(table: Table) -> Delete:
    return table.delete().where(table.c.owner == bindparam("of_owner"), table.c.session == bindparam("of_session"))


def same_session(one: FromClause, other: FromClause) -> ColumnElement[bool]:
    return and_(one.c.owner == other.c.owner, one.c.session == other.c.session)


meta = Table("meta", metadata, key("name", Name), required("value", Text))
