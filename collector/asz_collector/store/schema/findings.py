"""What the checks found, and the failures by their cause."""

from sqlalchemy import BigInteger, Boolean, Column, LargeBinary

from asz_collector.store.schema.base import Name, key, required, session_table

findings = session_table(
    "findings", key("id", Name), required("provisional", Boolean), required("time"), required("body", LargeBinary)
)

# Each failure, and each call that a person refused. `message` is a digest of its cause, since text stays in the
# evidence. An unknown name is "".
failures = session_table(
    "failures",
    key("step", Name),
    required("message"),
    required("kind", Name),
    required("refused_by", Name),
    Column("time", BigInteger),
    required("branch", Name),
    required("model", Name),
    required("tool", Name),
    required("node", Name),
    required("attribute_set"),
)
