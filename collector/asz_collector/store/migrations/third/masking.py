"""This release finds more secrets, so a store that holds evidence asks for `asz remask`."""

from alembic import op


def upgrade() -> None:
    op.execute("DELETE FROM meta WHERE name = 'remask'")
    op.execute("INSERT INTO meta SELECT 'remask', 'due' FROM sources WHERE NOT forgotten LIMIT 1")
