"""Filters by what people, judges and apps have attached to a session, or to any of its steps."""

import math
import operator
import re
from collections.abc import Iterator

from sqlalchemy import ColumnElement, Table, exists, func, or_, select, true

from asz_collector.core.errors import BadRequest
from asz_collector.queries import attributes
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import View
from asz_collector.store.schema import attributes as attribute_tables
from asz_collector.store.schema.annotations import annotations, evaluations
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions

NAMES = ("attr", "score")

_SCORE = re.compile(r"([^<>=]+?)\s*(?:(<=|>=|<|>|=)\s*(.+))?")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}


def conditions(filters: Filters) -> Iterator[ColumnElement[bool]]:
    """Yields the filters as conditions on `sessions`."""
    yield from attributes.conditions(filters.values("attr"))
    if tags := filters.values("tag"):
        yield _has(annotations, annotations.c.kind == "tag", annotations.c.name.in_(tags))
    if filters.starred:
        yield _has(annotations, annotations.c.kind == "star")
    if scores := filters.values("score"):
        yield or_(*(_has(table, *_score(table, it)) for it in scores for table in (annotations, evaluations)))


def existing(view: View, name: str) -> list[str]:
    """Returns the values of one of NAMES that the reader may see, the most used first. For scores these are names."""
    pairs = attribute_tables.attributes
    places = (
        [(pairs, pairs.c.name + "=" + pairs.c.value, true())]
        if name == "attr"
        else [(it, it.c.name, it.c.kind == "score") for it in (annotations, evaluations)]
    )
    found: list[str] = []
    for table, value, where in places:
        each = select(value.label("value")).where(view.visible(table), where).subquery().c.value
        found += view.connection.scalars(select(each).group_by(each).order_by(func.count().desc(), each))
    return list(dict.fromkeys(found))


def as_listed(name: str, given: str) -> str:
    """Returns a filter's value as `existing` would give it."""
    if name == "attr":
        return "=".join(it.strip() for it in given.split("=", 1))
    return match[1] if (match := _SCORE.fullmatch(given.strip())) else given


def _has(table: Table, *where: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(same_session(table, sessions), *where).correlate_except(table)


def _score(table: Table, asked: str) -> list[ColumnElement[bool]]:
    if not (match := _SCORE.fullmatch(asked.strip())):
        raise BadRequest("score: expected NAME, or a comparison such as NAME>=0.5")
    name, sign, value = match.groups()
    named = [table.c.kind == "score", table.c.name == name]
    if not sign:
        return named
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if math.isfinite(number):
        return [*named, _COMPARISONS[sign](table.c.number, number)]
    if sign != "=":
        raise BadRequest(f"score: expected a number after {sign}, such as 0.5")
    return [*named, table.c.text == value]
