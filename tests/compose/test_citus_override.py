"""The commands of docs/sharding.md on a Docker engine."""

import os

import pytest

from samples.claude import Session
from tests.compose.images import IS_OFFICIAL
from tests.compose.shipping import shipping
from tests.compose.stack import documented, restore_on_a_new_volume

# No package of Citus is at hand to make a stand-in image from.
needs_image = pytest.mark.skipif(
    not (IS_OFFICIAL or os.environ.get("CITUS_IMAGE")),
    reason="needs Citus: set CITUS_IMAGE or ASZ_TEST_OFFICIAL_IMAGES=1",
)
pytestmark = [pytest.mark.compose, pytest.mark.timeout(1800), needs_image]


def test_a_store_with_data_is_sharded_outlives_a_worker_and_is_restored_as_a_plain_one(running, laptop):
    Session().talk("Before.").write(laptop.projects)
    laptop.ship(running, ASZ_TOKEN=running.ingest)
    totals = running.await_totals(talks=1)

    running.sh(documented("Shard", "sharding.md"))
    assert running.settle() == totals
    placed = "SELECT nodename FROM citus_shards WHERE shardid = get_shard_id_for_distribution_column('blocks', 'ada')"
    worker = running.sh(f'docker compose exec -T database psql -U asz -Atc "{placed}"').stdout.strip()
    with shipping(running, laptop):
        running.sh(f"docker compose kill {worker}")
        assert running.request("/api/stats").status == 503
        running.sh(f"docker start $(docker compose ps --all --quiet {worker})")
    totals = running.settle()

    running.sh(documented("Back up", "sharding.md"))
    running.sh("docker compose down --volumes; sed -i /COMPOSE_FILE/d .env\n" + restore_on_a_new_volume())
    assert running.settle() == totals
