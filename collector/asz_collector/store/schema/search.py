"""The entries of the search index and the vectors of Talks."""

from sqlalchemy import LargeBinary, Table

from asz_collector.store.schema.base import Name, key, metadata, required, session_table

# One for each step with text. Only the index deletes them, as it has to remove their words too.
documents = Table(
    "documents",
    metadata,
    key("owner", Name),
    key("session"),
    key("step", Name),
    key("id"),
    required("time"),
    required("digest", LargeBinary),  # Of where its texts are.
    sqlite_with_rowid=False,
)

# For search by meaning: a vector for the prompt and for the reply of each Talk.
embeddings = session_table(
    "embeddings",
    key("step", Name),
    required("talk", Name),
    required("time"),
    required("model"),
    required("digest", LargeBinary),  # Of the model and of where the Talk's texts are.
    required("vector", LargeBinary),
)

# The revision of a session that has all its vectors.
embedded = session_table("embedded", required("model"), required("revision"), required("talks"))
