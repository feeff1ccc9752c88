"""Revision 0002 of edits, commits and offered titles. A session gets its rows when it is derived again."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, LargeBinary, Text

from asz_collector.store.migrations.second.tables import SESSION, Name, create


def upgrade() -> None:
    place = {"stream": Name, "talk": BigInteger, "time": [BigInteger]}
    create("edits", {**SESSION, "step": Name, "position": BigInteger}, {"name": Name, "path": Text, **place})
    create(
        "commits",
        {**SESSION, "step": Name, "name": Name},
        {"is_pull_request": Boolean, "inferred": Boolean, "branch": [Text], "subject": [Text], **place},
    )
    create("talk_ends", {**SESSION, "record": BigInteger}, {"talk": BigInteger})
    create("offered_titles", {**SESSION, "record": BigInteger}, {"body": LargeBinary})
    for table in ("edits", "commits"):
        op.create_index(f"{table}_by_name", table, ["name"])
    for table in ("talk_ends", "offered_titles"):
        op.create_index(f"{table}_by_record", table, ["owner", "record"])
