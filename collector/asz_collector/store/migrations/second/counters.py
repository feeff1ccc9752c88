"""Revision 0002 of the counters. They stay 0 in a session until it is derived again."""

from alembic import op
from sqlalchemy import BigInteger, Column


def upgrade() -> None:
    for table in ("sessions", "streams", "talks", "rollups"):
        for name in ("tool_rejections", "tool_denials", "calls_with_incomplete_usage", "failed_talks", "waiting_talks"):
            op.add_column(table, Column(name, BigInteger, nullable=False, server_default="0"))
