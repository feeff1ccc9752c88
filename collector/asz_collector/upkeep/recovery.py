"""Makes a restored backup safe to serve: what was revoked, removed or forgotten since the backup stays so."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, Table, select

from asz_collector.access import audit, people, tokens
from asz_collector.core.clock import CLOCK_SKEW_MS, now_ms, rfc3339
from asz_collector.core.keys import NO_OWNER, SessionKey
from asz_collector.core.portions import portions
from asz_collector.evidence import fingerprints, tombstones
from asz_collector.store.base import Store
from asz_collector.store.schema import access
from asz_collector.store.schema.access import enrolments, identities, memberships, shares, signins, team_apps
from asz_collector.store.schema.structure import routes
from asz_collector.store.sql import AnyRow
from asz_collector.upkeep import removal

_ACTOR = "(recovery)"
_ROWS_PER_COMMIT = 10_000
_FILED = select(*routes.c["owner", "session", "runtime", "native_id"]).distinct()


class CarriedOver(NamedTuple):
    tokens_revoked: int
    people_removed: int
    sessions_forgotten: int
    sessions_pruned: int


class Credentials(NamedTuple):
    """The tokens and people that have access."""

    tokens: list[str]
    people: list[str]


def carry_over(replaced: Store, restored: Store) -> CarriedOver:
    """Copies access, the audit log and removals from the replaced store. Running it again changes nothing."""
    with restored.read() as connection:
        before, held = valid_credentials(connection), connection.execute(_FILED).all()
    with replaced.read() as old:
        still_held = set(map(SessionKey.in_row, old.execute(_FILED)))
        with restored.write([tokens.LOCK]) as new:
            _carry_access(restored, old, new, still_held)
            after = valid_credentials(new)
        for events in old.execute(select(access.audit).execution_options(yield_per=_ROWS_PER_COMMIT)).partitions():
            with restored.write() as new:
                restored.put(new, access.audit, list(map(tuple, events)))
        missing = [row for row in held if SessionKey.in_row(row) not in still_held]
        banned = tombstones.every(old)
        # A session with no owner in the backup may have been adopted before it was forgotten.
        gone = {it.session for it in banned} - {it.session for it in still_held}
        banned_keys = {*banned, *(SessionKey(NO_OWNER, number) for number in gone)}
        forgotten = [row for row in missing if SessionKey.in_row(row) in banned_keys]
        removal.forget(restored, forgotten, actor=_ACTOR)
        pruned = [row for row in missing if SessionKey.in_row(row) not in banned_keys and _was_pruned(old, row)]
        count = removal.prune(restored, pruned, now_ms() + CLOCK_SKEW_MS, actor=_ACTOR)
        # These also keep out what was collected and forgotten after the backup, when its agent sends it again.
        for some in portions(list(banned.items()), _ROWS_PER_COMMIT):
            with restored.write({key.owner for key, _ in some}) as new:
                for early in (False, True):
                    tombstones.add(restored, new, [key for key, is_early in some if is_early == early], early=early)
        for owner in {it.owner for it in banned}:
            with restored.write([owner]) as new:
                fingerprints.copy_forgotten(restored, old, new, owner)
    revoked, removed = set(before.tokens) - set(after.tokens), set(before.people) - set(after.people)
    return CarriedOver(len(revoked), len(removed), len(forgotten), count)


def valid_credentials(connection: Connection) -> Credentials:
    rows = connection.execute(select(access.tokens).order_by(access.tokens.c.name))
    named = [
        f"{it.name} (scope {it.scope}, created {rfc3339(it.created)})" for it in rows if tokens.state_of(it) == "valid"
    ]
    active = select(identities.c.owner).where(identities.c.owner.is_not(None), identities.c.removed.is_(None))
    return Credentials(named, sorted(set(connection.scalars(active))))


def settle_without_replaced(restored: Store, leavers: Iterable[str], *, revoke: bool) -> None:
    """Signs every browser out and removes these people. With `revoke` it also ends every token."""
    for owner in leavers:
        people.remove(restored, owner)
    with restored.write([tokens.LOCK]) as connection:
        _end_sign_ins(connection)
        count = tokens.revoke_where(connection) if revoke else 0
        audit.record(connection, audit.COMMAND_LINE, "recover", detail=f"store lost; tokens revoked: {count}")


def _carry_access(store: Store, old: Connection, new: Connection, still_held: set[SessionKey]) -> None:
    """Copies access rights.

    The replaced store's rows win. It may be damaged, so what only the backup knows is kept.
    """
    revoked_here = select(access.tokens.c.digest).where(access.tokens.c.revoked.is_not(None))
    stay_revoked = new.scalars(revoked_here).all()
    owners = {*old.scalars(select(access.tokens.c.owner)), *old.scalars(select(identities.c.owner))} - {None}
    for table in (memberships, team_apps):
        new.execute(table.delete().where(table.c.owner.in_(owners)))
    for row in new.execute(select(shares)).all():
        if SessionKey.in_row(row) in still_held:
            new.execute(shares.delete().filter_by(owner=row.owner, session=row.session))
    for table in (access.tokens, identities, memberships, team_apps, shares):
        _copy(store, old, new, table)
    tokens.revoke_where(new, access.tokens.c.digest.in_(stay_revoked))
    _end_sign_ins(new)
    audit.record(new, audit.COMMAND_LINE, "recover", detail="from the replaced store")


def _copy(store: Store, old: Connection, new: Connection, table: Table) -> None:
    store.put(new, table, list(map(tuple, old.execute(select(table)))))


def _end_sign_ins(connection: Connection) -> None:
    for table in (signins, enrolments):
        connection.execute(table.delete())


def _was_pruned(old: Connection, row: AnyRow) -> bool:
    former = fingerprints.former_routes_named(old, row.native_id)
    return any(SessionKey.in_row(it) == SessionKey.in_row(row) for it in former)
