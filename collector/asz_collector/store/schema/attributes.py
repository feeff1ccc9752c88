"""The labels that an application gives its sessions."""

from sqlalchemy import Index

from asz_collector.store.schema.base import Name, key, session_table

attributes = session_table(
    "attributes", key("name", Name), key("value", Name), Index("attributes_by_value", "name", "value")
)
