"""What people's annotations add to a session's row in a list: a title, a star and tags."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import func, select

from asz_collector.core.keys import SessionKey
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store.schema.annotations import annotations
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

_OF_THE_WHOLE = select(annotations).where(annotations.c.step == "", annotations.c.kind.in_(["title", "star", "tag"]))
_GIVEN_TITLE = _OF_THE_WHOLE.with_only_columns(func.min(annotations.c.text)).where(annotations.c.kind == "title")

TITLE = func.coalesce(_GIVEN_TITLE.where(same_session(annotations, sessions)).scalar_subquery(), sessions.c.title)
"""The SQL for a session's title: the one that a person gave it, or else its own."""


def of_rows(view: View, rows: Iterable[AnyRow]) -> dict[SessionKey, Json]:
    """Returns each session's `title` (a person's, if there is one), `original_title`, `starred` and `tags`."""
    own = {SessionKey.in_row(row): row.title for row in rows}
    given: dict[tuple[str, int, str], list[str]] = defaultdict(list)
    for it in view.store.select_owned(view.connection, _OF_THE_WHOLE, annotations.c.session, own):
        given[it.owner, it.session, it.kind].append(it.name or it.text)
    return {
        key: {
            "title": min(given[*key, "title"], default=title),
            "original_title": title,
            "starred": bool(given[*key, "star"]),
            "tags": sorted(given[*key, "tag"]),
        }
        for key, title in own.items()
    }


def titles(view: View, rows: Iterable[AnyRow]) -> dict[SessionKey, str | None]:
    return {key: it["title"] for key, it in of_rows(view, rows).items()}
