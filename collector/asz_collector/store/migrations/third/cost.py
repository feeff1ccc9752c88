"""Adds the parts and items of the cost."""

from alembic import op
from sqlalchemy import BigInteger

from asz_collector.store.migrations.second.tables import SESSION, Name, create


def upgrade() -> None:
    filtered = {**dict.fromkeys(("branch", "model", "tool", "node"), Name), "attribute_set": BigInteger}
    part = {"hour": BigInteger, **filtered, "tokens": BigInteger, "cost": BigInteger}
    create("cost_parts", {**SESSION, "stream": Name, "batch": BigInteger, "part": Name}, part)
    item = {"talk": BigInteger, "time": BigInteger, **filtered, "size": BigInteger, "cost": BigInteger}
    create("cost_items", {**SESSION, **dict.fromkeys(("stream", "step", "kind", "role", "name"), Name)}, item)
    op.create_index("cost_items_by_kind", "cost_items", ["kind", "time", "size", "cost", "talk"])
