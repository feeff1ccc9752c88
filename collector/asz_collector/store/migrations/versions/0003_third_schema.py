"""The third schema. It changes tables only: what is derived is brought up to date later, in the background."""

from asz_collector.store.migrations.third import (
    access,
    alerts,
    ci_jobs,
    cost,
    forwarding,
    masking,
    search,
    totals,
    totals_by_period,
    work,
)

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for part in (access, alerts, ci_jobs, cost, forwarding, masking, search, totals, totals_by_period, work):
        part.upgrade()
