"""Adds the cause of an alert, and the time at which it cleared."""

from alembic import op
from sqlalchemy import BigInteger, Column

from asz_collector.store.migrations.second.tables import Name


def upgrade() -> None:
    op.add_column("alerts", Column("cause", Name))
    op.add_column("alerts", Column("cleared", BigInteger))
