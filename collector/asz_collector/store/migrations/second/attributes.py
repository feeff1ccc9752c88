"""Revision 0002 of the labels that applications give. A session gets its rows when it is derived again."""

from alembic import op

from asz_collector.store.migrations.second.tables import SESSION, Name, create


def upgrade() -> None:
    create("attributes", {**SESSION, "name": Name, "value": Name}, {})
    op.create_index("attributes_by_value", "attributes", ["name", "value"])
