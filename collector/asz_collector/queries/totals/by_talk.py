"""Totals by session and by Talk, each with the title or the prompt that tells it apart."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select

from asz_assembler.model import Talk
from asz_assembler.records import MAIN
from asz_collector.core.figures import one_line
from asz_collector.core.keys import SessionKey
from asz_collector.queries import session_labels
from asz_collector.queries.lookup import SessionCache, link_ids, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.session.outline import LINE_CHARACTERS, numbered_talk
from asz_collector.queries.totals.grouped_sums import Sums, talk_sums
from asz_collector.queries.totals.groups import added, groups, regrouped
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

# The prompt of a Talk is read from the evidence, so only the costliest are given one.
TALKS_WITH_PROMPTS = 200


def session_groups(view: View, filters: Filters, found: Sequence[Sums]) -> list[Json]:
    rows = _selected(view, filters)
    links = link_ids(view, rows)
    titles = {links[key]: title for key, title in session_labels.titles(view, rows).items()}
    grouped = groups(regrouped(found, lambda row: links[row.key]))
    return [{**it, "link_id": it["key"], "title": titles[it["key"]]} for it in grouped]


def split_by_talk(view: View, filters: Filters, found: Sequence[Sums]) -> list[Sums]:
    """Splits sessions' sums by Talk. What belongs to no Talk, such as a stream's reported usage, has the value None."""
    own = [row for row in talk_sums(view, filters) if any(row.counters)]
    parts: dict[SessionKey, list[Sums]] = defaultdict(list)
    for row in found:
        parts[row.key].append(row)
    for row in own:
        parts[row.key].append(row._replace(counters=[-amount for amount in row.counters]))
    rest = (rows[0]._replace(value=None, counters=added(rows)) for rows in parts.values())
    return [*own, *(row for row in rest if any(row.counters))]


def talk_groups(view: View, filters: Filters, found: Sequence[Sums]) -> list[Json]:
    links, opened = link_ids(view, _selected(view, filters)), SessionCache(view)
    rows = split_by_talk(view, filters, found)

    def name_of(row: Sums) -> str | None:
        return f"{links[row.key]}/{row.value.stream}/{row.value.number + 1}" if row.value else None

    named = {name_of(row): row for row in rows}
    grouped = groups(regrouped(rows, name_of))
    for rank, group in enumerate(grouped):
        group |= dict.fromkeys(("link_id", "stream", "talk", "talk_id", "title"))
        if group["key"]:
            row = named[group["key"]]
            key, (stream, number) = row.key, row.value
            group |= {"link_id": links[key], "stream": stream, "talk": number + 1}
            if rank < TALKS_WITH_PROMPTS or stream != MAIN:
                talk = bodies.decode(Talk, numbered_talk(opened.of(key), stream, str(number + 1)).body)
                prompt = opened.of(key).evidence.text(talk.input) if rank < TALKS_WITH_PROMPTS else None
                group |= {"talk_id": talk.id, "title": one_line(prompt, LINE_CHARACTERS)}
    return grouped


def _selected(view: View, filters: Filters) -> Sequence[AnyRow]:
    named = select(*sessions.c["owner", "session", "runtime", "native_id", "title"])
    return view.connection.execute(named.where(*session_conditions(view, filters))).all()
