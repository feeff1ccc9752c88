"""Revision 0002 of what cannot be derived: sources, tombstones, annotations and what is owed of erasure."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, Text, false

from asz_collector.core.clock import EARLIEST_PLAUSIBLE_MS, now_ms
from asz_collector.store.migrations.second.tables import SESSION, Name, create


def upgrade() -> None:
    for flag in ("pruned", "screened", "damaged"):
        op.add_column("sources", Column(flag, Boolean, nullable=False, server_default=false()))
    op.create_index("sources_damaged", "sources", ["damaged"])
    # A file dated 1970 says nothing of its age, and must not be pruned for it.
    op.execute(f"UPDATE sources SET modified = {now_ms()} WHERE modified < {EARLIEST_PLAUSIBLE_MS}")
    op.execute("INSERT INTO meta SELECT 'remask', 'due' FROM sources WHERE NOT forgotten LIMIT 1")
    op.add_column("tombstones", Column("is_early", Boolean, nullable=False, server_default=false()))
    op.execute("UPDATE tombstones SET is_early = true")
    op.create_index("tombstones_by_session", "tombstones", ["session"])
    source = {"owner": Name, "source": BigInteger}
    create(
        "fingerprints",
        source,
        {"name": BigInteger, "forgotten": Boolean, "marks": LargeBinary, "records": LargeBinary},
        with_rowid=True,
    )
    op.create_index("fingerprints_by_name", "fingerprints", ["name"])
    create("former_routes", {**source, "session": BigInteger}, {"runtime": Name, "native_id": Name})
    op.create_index("former_routes_by_id", "former_routes", ["native_id"])
    create("adoptions", {"owner": Name, "id": BigInteger}, {"adopter": Name})
    create("erasures", {"id": BigInteger}, {"since": BigInteger}, with_rowid=True)
    # The first release's retention left what it removed in the files.
    op.execute("INSERT INTO erasures SELECT 0, max(modified) FROM sources WHERE forgotten GROUP BY forgotten")
    said = {"step": Name, "kind": Name, "name": Name, "text": Text, "number": [Double]}
    made = {"author": Name, "origin": Name, "time": BigInteger, "details": [Text]}
    for name in ("annotations", "evaluations"):
        create(name, {**SESSION, "id": Name}, said | made)
    op.create_index("annotations_by_name", "annotations", ["kind", "name"])
    create("judge_tries", {**SESSION, "rubric": Name, "model": Name}, {"held_until": BigInteger, "error": [Text]})
