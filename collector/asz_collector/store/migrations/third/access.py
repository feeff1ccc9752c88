"""Revision 0003 adds command-line logins, tokens that omit text, an identity's teams, and a team's apps."""

from alembic import op
from sqlalchemy import Boolean, Column, LargeBinary, Text, false

from asz_collector.store.migrations.second.tables import Name, create


def upgrade() -> None:
    for table in ("tokens", "enrolments"):
        op.add_column(table, Column("identity", Name))
        op.add_column(table, Column("parent", LargeBinary))
    op.add_column("enrolments", Column("is_login", Boolean, nullable=False, server_default=false()))
    op.add_column("tokens", Column("omits_text", Boolean, nullable=False, server_default=false()))
    op.add_column("identities", Column("teams", Text))
    create("team_apps", {"owner": Name}, {"team": Name}, with_rowid=True)
