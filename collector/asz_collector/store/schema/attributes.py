"""The attributes that an application gives its Talks. Rows of other tables name a set of them by its digest."""

from sqlalchemy import Index

from asz_collector.store.schema.base import Name, key, session_table

attributes = session_table(
    "attributes",
    key("attribute_set"),
    key("name", Name),
    key("value", Name),
    Index("attributes_by_value", "name", "value"),
)
