"""The labels that an application gives its sessions: to show them, and to filter and group by them."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import ColumnElement, ScalarSelect, exists, func, select

from asz_assembler.records import SessionFacts
from asz_collector.core.errors import BadRequest
from asz_collector.store import bodies
from asz_collector.store.schema.attributes import attributes
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow


def described(row: AnyRow) -> dict[str, list[str]]:
    """Of a row of `sessions`. Several values of `service.name` mean that several applications used its id."""
    return _by_key(bodies.decode(SessionFacts, row.body).attributes)


def conditions(given: Iterable[str]) -> list[ColumnElement[bool]]:
    """Takes KEY=VALUE. A session must have each key, with one of the values that are given for it."""
    pairs = [it.partition("=") for it in given]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        raise BadRequest("attr: expected KEY=VALUE, such as service.version=2.4.1")
    return [
        exists().where(same_session(attributes, sessions), attributes.c.name == key, attributes.c.value.in_(values))
        for key, values in _by_key((key.strip(), value.strip()) for key, _, value in pairs).items()
    ]


def group_of(key: str) -> ScalarSelect[str]:
    """One value for each session, so that groups add up. A session with several is in a group that says so."""
    least, greatest = func.min(attributes.c.value), func.max(attributes.c.value)
    one = least.concat(func.coalesce(func.nullif(" … " + greatest, " … " + least), ""))
    return select(one).where(same_session(attributes, sessions), attributes.c.name == key).scalar_subquery()


def _by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    values = defaultdict(list)
    for key, value in pairs:
        values[key].append(value)
    return dict(values)
