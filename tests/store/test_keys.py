"""Holds every table to the rule that lets a cluster spread it. It needs no Citus."""

from sqlalchemy import inspect

from asz_collector.store import distribution, open_store


def test_every_key_of_a_large_table_begins_with_the_owner(cluster):
    with open_store(cluster.new_database()) as store, store.read() as connection:
        catalog, beginnings = inspect(connection), {}
        assert sorted(catalog.get_table_names()) == distribution.table_names(connection)
        for table in set(catalog.get_table_names()) - distribution.SMALL_TABLES:
            keys = [index["column_names"] for index in catalog.get_indexes(table) if index["unique"]]
            keys += [catalog.get_pk_constraint(table)["constrained_columns"] or [catalog.get_columns(table)[0]["name"]]]
            keys += [key["constrained_columns"] for key in catalog.get_foreign_keys(table)]
            beginnings[table] = {key[0] for key in keys}

    assert "blocks" in beginnings
    assert {table: first for table, first in beginnings.items() if first != {"owner"}} == {}
