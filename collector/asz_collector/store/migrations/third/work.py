"""Adds the digests of the lines that edits changed. A session gets its rows when it is derived again."""

from alembic import op
from sqlalchemy import BigInteger, LargeBinary, Text

from asz_collector.store.migrations.second.tables import SESSION, Name, create


def upgrade() -> None:
    place = {"name": Name, "path": Text, "stream": Name, "talk": BigInteger, "time": [BigInteger]}
    digests = dict.fromkeys(("added", "removed", "replacements"), LargeBinary)
    create("edit_lines", {**SESSION, "step": Name, "position": BigInteger}, {**place, "form": Name, **digests})
    for column in ("name", "time"):
        op.create_index(f"edit_lines_by_{column}", "edit_lines", [column])
