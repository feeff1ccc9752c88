"""The search index in SQLite merges its segments gradually."""

from alembic import op


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        op.execute("INSERT INTO search(search, rank) VALUES ('crisismerge', 48)")
