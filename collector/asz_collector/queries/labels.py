"""The filters on what people, judges and apps have attached to a session, or to any of its steps."""

import math
import operator
import re
from collections.abc import Iterator

from sqlalchemy import ColumnElement, Table, exists, or_

from asz_collector.core.errors import BadRequest
from asz_collector.queries import attributes
from asz_collector.queries.parameters import Filters
from asz_collector.store.schema.annotations import annotations, evaluations
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions

_SCORE = re.compile(r"([^<>=]+?)\s*(?:(<=|>=|<|>|=)\s*(.+))?")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}


def conditions(filters: Filters) -> Iterator[ColumnElement[bool]]:
    """On `sessions`."""
    yield from attributes.conditions(filters.values("attr"))
    if tags := filters.values("tag"):
        yield _has(annotations, annotations.c.kind == "tag", annotations.c.name.in_(tags))
    if filters.starred:
        yield _has(annotations, annotations.c.kind == "star")
    if scores := filters.values("score"):
        yield or_(*(_has(table, *_score(table, it)) for it in scores for table in (annotations, evaluations)))


def _has(table: Table, *where: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(same_session(table, sessions), *where)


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
