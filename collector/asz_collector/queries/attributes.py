"""Reads the attributes that an application gives its Talks, to show them and to filter and group by them."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import ColumnElement, FromClause, exists, select

from asz_assembler.records import SessionFacts
from asz_collector.core.errors import BadRequest
from asz_collector.core.keys import SessionKey
from asz_collector.projections.attribute_sets import APP, VERSION
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.attributes import attributes
from asz_collector.store.schema.base import of_session, same_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

# Tables that are summed by app also hold these two attributes as columns.
COLUMNS = {APP: "app", VERSION: "app_version"}


def described(row: AnyRow) -> dict[str, list[str]]:
    """Returns a session's attributes. Several values of `service.name` mean that several applications used its id."""
    return _by_key(bodies.decode(SessionFacts, row.body).attributes)


def wanted_values(given: Iterable[str]) -> dict[str, list[str]]:
    """Parses filters of the form KEY=VALUE."""
    pairs = [it.partition("=") for it in given]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        raise BadRequest("attr: expected KEY=VALUE, such as service.version=2.4.1")
    return _by_key((key.strip(), value.strip()) for key, _, value in pairs)


def conditions(given: Iterable[str], table: FromClause = sessions) -> list[ColumnElement[bool]]:
    """A row must have each key, with one of the values that are given for it.

    A row with an `attribute_set` has the attributes of its own Talk. A session has those of any of its Talks.
    """
    found: list[ColumnElement[bool]] = []
    for key, values in wanted_values(given).items():
        if key in COLUMNS and COLUMNS[key] in table.c:
            found.append(table.c[COLUMNS[key]].in_(values))
            continue
        has = exists().where(same_session(attributes, table), attributes.c.name == key, attributes.c.value.in_(values))
        if "attribute_set" in table.c:
            has = has.where(attributes.c.attribute_set == table.c.attribute_set)
        found.append(has.correlate_except(attributes))
    return found


def is_known(view: View, given: str) -> bool:
    """Says whether any Talk that the reader may see has this KEY=VALUE."""
    key, _, value = given.partition("=")
    same = attributes.c.name == key.strip(), attributes.c.value == value.strip()
    return (
        view.connection.execute(select(attributes.c.name).where(view.visible(attributes), *same).limit(1)).first()
        is not None
    )


def values_by_set(view: View, key: str) -> dict[tuple[str, int, int], str]:
    """Returns one key's value by owner, session and attribute set. Several values are joined, so that groups add up."""
    found = select(*attributes.c["owner", "session", "attribute_set", "value"])
    values = defaultdict(list)
    for row in view.connection.execute(found.where(view.visible(attributes), attributes.c.name == key)):
        values[row.owner, row.session, row.attribute_set].append(row.value)
    return {place: ", ".join(sorted(listed)) for place, listed in values.items()}


def of_set(view: View, row: AnyRow) -> dict[str, list[str]]:
    """Returns the attributes of a row that has an `attribute_set`."""
    own = of_session(attributes, SessionKey.in_row(row)), attributes.c.attribute_set == row.attribute_set
    pairs = select(attributes.c.name, attributes.c.value).where(*own).order_by(attributes.c.name, attributes.c.value)
    return _by_key((name, value) for name, value in view.connection.execute(pairs))


def _by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    values = defaultdict(list)
    for key, value in pairs:
        values[key].append(value)
    return dict(values)
