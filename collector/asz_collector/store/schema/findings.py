"""What the checks found."""

from sqlalchemy import Boolean, LargeBinary

from asz_collector.store.schema.base import Name, key, required, session_table

findings = session_table(
    "findings", key("id", Name), required("provisional", Boolean), required("time"), required("body", LargeBinary)
)
