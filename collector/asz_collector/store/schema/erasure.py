"""Removals whose text may still lie in the database's files."""

from sqlalchemy import Table

from asz_collector.store.schema.base import key, metadata, required

erasures = Table("erasures", metadata, key("id"), required("since"))
