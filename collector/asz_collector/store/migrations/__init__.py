"""Creates a store, or brings an older one up to date with Alembic."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from asz_collector.core.errors import NoStore, OlderStore, StoreError
from asz_collector.store import schema
from asz_collector.store.base import Store

# No owner has this name, so it serves as the lock of the schema itself.
SCHEMA_LOCK = "\x01schema"

_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def bring_up_to_date(store: Store) -> None:
    with store.read() as connection:
        revision = _revision(connection)
    if revision == schema.REVISION:
        return
    # Revisions are numbers of four digits.
    if revision is not None and revision > schema.REVISION:
        raise StoreError(f"the store {store.name} was written by a newer version of asz; upgrade asz to open it")
    if store.read_only and revision is None:
        raise NoStore(f"the store {store.name} is empty; run `asz collect --once`, `asz view` or `asz serve`")
    if store.read_only:
        raise OlderStore(
            f"the store {store.name} is from an older version of asz, and only a command that writes upgrades it;"
            " stop its older collectors, then run `asz serve` or `asz collect --once`"
        )
    with store.write([SCHEMA_LOCK]) as connection:
        if _revision(connection) is None:
            _create(store, connection)
        else:
            upgrade(connection)
            store.finish_migrating(connection)


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    return connection.scalar(select(_version)) if inspect(connection).has_table(_version.name) else None


def _create(store: Store, connection: Connection) -> None:
    """Creates the current schema without Alembic, which is slow to load.

    A test checks that it equals all the migrations.
    """
    schema.metadata.create_all(connection, checkfirst=False)
    store.search.create_index(connection)
    _version.create(connection)
    connection.execute(_version.insert().values(version_num=schema.REVISION))
    store.finish_creating(connection)
