"""Revision 0002 of alerts."""

from alembic import op
from sqlalchemy import BigInteger, LargeBinary, Text

from asz_collector.store.migrations.second.tables import SESSION, Name, create


def upgrade() -> None:
    alert = {"fired": BigInteger, **SESSION, "body": LargeBinary}
    delivery = {"attempts": BigInteger, "due": [BigInteger], "delivered": [BigInteger], "error": [Text]}
    create("alerts", {"id": Name}, alert | delivery, with_rowid=True)
    op.create_index("alerts_by_time", "alerts", ["fired"])
