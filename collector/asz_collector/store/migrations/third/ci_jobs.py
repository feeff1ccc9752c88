"""Adds the attributes that an agent gives a source, and the flag of a short-lived machine."""

from alembic import op
from sqlalchemy import Boolean, Column, Text, false


def upgrade() -> None:
    op.add_column("sources", Column("attributes", Text, nullable=False, server_default=""))
    op.add_column("agents", Column("ephemeral", Boolean, nullable=False, server_default=false()))
