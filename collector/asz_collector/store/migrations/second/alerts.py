"""Revision 0002 of alerts."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary, Text

_Name = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "alerts",
        Column("id", _Name, primary_key=True),
        Column("fired", BigInteger, nullable=False),
        Column("owner", _Name, nullable=False),
        Column("session", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
        Column("attempts", BigInteger, nullable=False),
        Column("due", BigInteger),
        Column("delivered", BigInteger),
        Column("error", Text),
    )
    op.create_index("alerts_by_time", "alerts", ["fired"])
