"""What leads from a file, a commit or a record to a session. All else about them is worked out on request."""

from sqlalchemy import BigInteger, Boolean, Column, Index, LargeBinary, Text

from asz_collector.store.schema.base import Name, key, required, session_table

# One row for each file that a step changed. `name` is the path's last part in lower case.
edits = session_table(
    "edits",
    key("step", Name),
    key("position"),
    required("name", Name),
    required("path", Text),
    required("stream", Name),
    required("talk"),
    Column("time", BigInteger),
    Index("edits_by_name", "name"),
)

# One row for each change that a step made to a file's lines, by an edit tool or by text in a shell command.
# The last three columns hold packed digests (projections/line_digests.py).
edit_lines = session_table(
    "edit_lines",
    key("step", Name),
    key("position"),
    required("name", Name),
    required("path", Text),
    required("stream", Name),
    required("talk"),
    Column("time", BigInteger),
    required("form", Name),  # A `projections.work.Form`.
    required("added", LargeBinary),
    required("removed", LargeBinary),
    required("replacements", LargeBinary),
    Index("edit_lines_by_name", "name"),
    Index("edit_lines_by_time", "time"),
)

# The commits and pull requests that a step made. `name` is the hash as it was printed, or the address.
commits = session_table(
    "commits",
    key("step", Name),
    key("name", Name),
    required("is_pull_request", Boolean),
    required("inferred", Boolean),
    Column("branch", Text),
    Column("subject", Text),
    required("stream", Name),
    required("talk"),
    Column("time", BigInteger),
    Index("commits_by_name", "name"),
)

# Digests of the ids of the records that end a session's Talks, and the titles that a session holds for such records.
talk_ends = session_table("talk_ends", key("record"), required("talk"), Index("talk_ends_by_record", "owner", "record"))
offered_titles = session_table(
    "offered_titles",
    key("record"),
    required("body", LargeBinary),
    Index("offered_titles_by_record", "owner", "record"),
)
