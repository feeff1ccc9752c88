"""Applies the settings `retention` and `retention_rules`: it prunes old sessions, or drops only their text."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, case, false, true

from asz_agent.privacy.stripping import Stripper
from asz_collector.access import audit, teams
from asz_collector.core.clock import now_ms
from asz_collector.core.keys import SessionKey
from asz_collector.core.settings import Settings
from asz_collector.core.settings.retention import RetentionRule
from asz_collector.queries.lookup import is_project
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.structure import sessions
from asz_collector.upkeep import removal, text_removal


class _Limit(NamedTuple):
    rule: RetentionRule | None  # None covers every session.
    seconds: float


class Outcome(NamedTuple):
    pruned: int
    without_text: int


def shortest_age(settings: Settings) -> float:
    """Returns the shortest age at which anything is removed, or infinity."""
    return min((it.seconds for it in (*_removal_limits(settings), *_text_limits(settings))), default=math.inf)


def apply(store: Store, settings: Settings) -> Outcome:
    now, limits = now_ms(), _removal_limits(settings)
    with store.read() as connection:
        expired = removal.matching(connection, _is_due(connection, limits, now))
    pruned = removal.prune(store, expired, _cutoff(now, min(it.seconds for it in limits))) if expired else 0
    return Outcome(pruned, _drop_text(store, settings, now))


def _drop_text(store: Store, settings: Settings, now: int) -> int:
    with store.read() as connection:
        is_due = _is_due(connection, _text_limits(settings), now)
        due = removal.matching(connection, is_due, ~text_removal.has_no_text())
    if not due:
        return 0
    stripper, keys = Stripper.of_machine(settings.state_dir), set(map(SessionKey.in_row, due))
    count = 0
    for row in due:
        with store.write([row.owner]) as connection:
            key = SessionKey.in_row(row)
            # The session may have continued since it was selected.
            is_still_due = removal.matching(connection, of_session(sessions, key), is_due)
            if is_still_due and text_removal.drop_text(store, connection, key, stripper, keys.__contains__):
                audit.record(connection, removal.BY_AGE, "text.drop", row.owner, row.native_id, row.runtime)
                count += 1
    return count


def _removal_limits(settings: Settings) -> list[_Limit]:
    limits = [_Limit(it, it.remove_after) for it in settings.retention_rules if it.remove_after]
    return limits + ([_Limit(None, settings.retention)] if settings.retention else [])


def _text_limits(settings: Settings) -> list[_Limit]:
    return [_Limit(it, it.drop_text_after) for it in settings.retention_rules if it.drop_text_after]


def _is_due(connection: Connection, limits: Sequence[_Limit], now: int) -> ColumnElement[bool]:
    """Returns the condition that a session is past its limit. The first limit that covers a session decides."""
    branches = []
    for rule, seconds in limits:
        is_covered = and_(true(), *_covered_by(connection, rule))
        is_old = false() if seconds == math.inf else removal.is_older_than(_cutoff(now, seconds))
        branches.append((is_covered, is_old))
    return case(*branches, else_=false()) if branches else false()


def _covered_by(connection: Connection, rule: RetentionRule | None) -> Iterator[ColumnElement[bool]]:
    if rule and rule.owner:
        yield sessions.c.owner == rule.owner
    if rule and rule.team:
        yield sessions.c.owner.in_(teams.owners_in(connection, [rule.team]))
    if rule and rule.project:
        yield is_project(rule.project)


def _cutoff(now: int, seconds: float) -> int:
    return max(now - round(seconds * 1000), 1)
