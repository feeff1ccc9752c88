"""The second schema. It changes tables only: what is derived is brought up to date later, in the background."""

from asz_collector.store.migrations.second import access, alerts, attributes, counters, derived, evidence, search, work

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for tables in (evidence, counters, derived, search, access, attributes, work, alerts):
        tables.upgrade()
