"""Lists the values that filters can take in this store, and explains a value that is not among them."""

import difflib
import re
import unicodedata
from collections.abc import Collection
from datetime import datetime

from msgspec.structs import replace
from sqlalchemy import ColumnElement, FromClause, func, select

from asz_collector.core import figures
from asz_collector.queries import attributes, label_filters
from asz_collector.queries.lookup import MIN_PREFIX, OF_STEPS, Session, is_project
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import View
from asz_collector.store.schema.annotations import annotations
from asz_collector.store.schema.structure import rollups, sessions, steps, streams

NAMES = ("project", "runtime", "owner", "host", "tag", *OF_STEPS)
NEAREST = 3
LISTED = 8

_TAGS = select(*annotations.c["owner", "session"], annotations.c.name.label("tag")).filter_by(kind="tag").subquery()


def existing(view: View, name: str) -> list[str]:
    """Returns the values of one of NAMES that the reader may see, the most used first. A project is its path."""
    table = _table(name)
    column = table.c[name]
    query = select(column).where(view.visible(table), column != "").group_by(column)
    return list(view.connection.scalars(query.order_by(func.count().desc(), column)))


def resolved(view: View, filters: Filters) -> Filters:
    """Fixes the period at the view's time, and spells each value as the store does if only case or spaces differ."""
    changes = {}
    for name in NAMES:
        given = filters.values(name)
        meant = tuple(dict.fromkeys(it for value in given for it in _meant(view, name, value) or [value]))
        if meant != given:
            changes[name] = meant[0] if len(meant) == 1 else meant
    return replace(filters, **changes).pinned(view.now_ms)


def notes(view: View, filters: Filters) -> dict[str, str]:
    """Returns a note for each filter whose value finds nothing, or was read in a way that may surprise."""
    found = {name: " ".join(filter(None, (_note(view, name, it) for it in filters.values(name)))) for name in NAMES}
    found |= {name: _label_note(view, name, given) for name in label_filters.NAMES if (given := filters.values(name))}
    return {name: text for name, text in (found | _period_note(view, filters)).items() if text}


def unknown_session(view: View, session_id: str) -> str:
    """Returns advice for an id that finds no session."""
    ids = view.connection.scalars(select(sessions.c.native_id).where(view.visible(sessions))).all()
    return (_like(session_id, ids) or "`asz list` shows the ids") if ids else "the store holds no sessions"


def unknown_step(session: Session, step_id: str) -> str:
    ids = session.view.connection.scalars(select(steps.c.id).where(session.owns(steps))).all()
    return _like(step_id, ids) or "`asz show ID --steps` shows the ids"


def unknown_stream(session: Session, stream_id: str) -> str:
    ids = session.view.connection.scalars(select(streams.c.id).where(session.owns(streams))).all()
    return _like(stream_id, ids) or "the session's outline lists its streams"


def _like(given: str, ids: Collection[str]) -> str | None:
    wanted = given.strip().lower()
    if len(wanted) < MIN_PREFIX:
        return f"give at least {MIN_PREFIX} characters of the id"
    starts = {it[: len(wanted)].lower(): it for it in ids}
    close = [starts[it] for it in difflib.get_close_matches(wanted, starts, NEAREST, cutoff=0.75)]
    close = close or [it for it in ids if wanted in it.lower()][:NEAREST]
    return f"did you mean {' or '.join(close)}?" if close else None


def nearest(value: str, known: Collection[str]) -> list[str]:
    """Returns the known values that contain the value, then those that are spelt much like it."""
    wanted, by_form = _plain(value), {_plain(it): it for it in known}
    forms = [it for it in by_form if wanted and wanted in it] + difflib.get_close_matches(wanted, by_form, NEAREST)
    return [by_form[it] for it in dict.fromkeys(forms)][:NEAREST]


def _table(name: str) -> FromClause:
    return rollups if name in OF_STEPS else _TAGS if name == "tag" else sessions


def _meant(view: View, name: str, value: str) -> list[str]:
    """Returns the stored values meant. An exact match stands alone: one runtime's tool is Bash, another's is bash."""
    table = _table(name)
    is_it = is_project(value) if name == "project" else table.c[name] == value
    if view.connection.execute(select(table.c.owner).where(view.visible(table), is_it).limit(1)).first():
        return [value]
    wanted = _plain(value)
    ending = f"/{wanted}" if name == "project" else None
    return [it for it in existing(view, name) if _plain(it) == wanted or (ending and _plain(it).endswith(ending))]


def _plain(value: str) -> str:
    text = unicodedata.normalize("NFKC", value).casefold().strip()
    return re.sub(r"[\s_-]+", "-", text).replace("\\", "/").rstrip("/")


def _note(view: View, name: str, value: str) -> str | None:
    if meant := _meant(view, name, value):
        return None if meant == [value] else f"Took {value!r} as {' or '.join(meant)}."
    known = existing(view, name)
    if name == "project" and not re.search(r"[/\\]", value):
        known = list(dict.fromkeys(map(figures.last_part, known)))
    return _absent(name, value, known)


def _label_note(view: View, name: str, given: tuple[str, ...]) -> str:
    if name == "attr" and all(attributes.is_known(view, it) for it in given):
        return ""
    known = label_filters.existing(view, name)
    return " ".join(
        _absent(name, value, known) for it in given if (value := label_filters.as_listed(name, it)) not in known
    )


def _absent(name: str, value: str, known: list[str]) -> str:
    if close := nearest(value, known):
        return f"There is no {name} {value!r}. Did you mean {' or '.join(close)}?"
    listed = ", ".join(known[:LISTED]) + ", …" * (len(known) > LISTED)
    return f"There is no {name} {value!r}. " + (f"There are: {listed}" if known else "No session has one.")


def _period_note(view: View, filters: Filters) -> dict[str, str]:
    since, until = filters.since_ms, filters.until_ms
    if since is None and until is None:
        return {}
    if since is not None and until is not None and since >= until:
        return {"until": "The period is empty: it must end after it begins, and it does not include its end."}

    def day(moment: int) -> str:
        return datetime.fromtimestamp(moment / 1000, filters.zone).strftime("%Y-%m-%d %H:%M")

    def extreme(time: ColumnElement[int]) -> int | None:
        return view.connection.scalar(select(time).where(view.visible(sessions), sessions.c.last_activity > 0))

    if since is not None and (last := extreme(func.max(sessions.c.last_activity))) is not None and since > last:
        return {"since": f"Nothing is that recent: the last activity was at {day(last)}."}
    if until is not None and (first := extreme(func.min(sessions.c.started))) is not None and until <= first:
        return {"until": f"Nothing is that old: the first session began at {day(first)}."}
    return {}
