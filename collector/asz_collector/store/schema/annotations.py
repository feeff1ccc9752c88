"""What people, judges and apps say about sessions and their steps."""

from typing import Any

from sqlalchemy import Column, Double, Index, Table, Text, select, union_all

from asz_collector.store.schema.base import Name, key, metadata, required, session_table


def _columns() -> list[Column[Any]]:
    return [
        key("id", Name),
        required("step", Name),  # "" for the session as a whole.
        required("kind", Name),  # title, star, tag, note or score.
        required("name", Name),  # Of a tag or a score, and otherwise "".
        required("text", Text),  # A title, a note, or a score's label.
        Column("number", Double),  # A score's value.
        required("author", Name),
        required("origin", Name),  # person, judge or app.
        required("time"),
        Column("details", Text),  # A JSON object: a score's `reason`, and what a judge saw.
    ]


# These cannot be derived, so no rebuild touches them.
annotations = Table(
    "annotations",
    metadata,
    key("owner", Name),
    key("session"),
    *_columns(),
    Index("annotations_by_name", "kind", "name"),
    sqlite_with_rowid=False,
)

# The scores that an app sent in its telemetry. They are derived from it.
evaluations = session_table("evaluations", *_columns())

all_annotations = union_all(select(annotations), select(evaluations)).subquery("all_annotations")

# A verdict that is being asked for, or that could not be had.
judge_tries = session_table(
    "judge_tries", key("rubric", Name), key("model", Name), required("held_until"), Column("error", Text)
)
