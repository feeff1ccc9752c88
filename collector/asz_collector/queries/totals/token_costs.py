"""Splits the cost by kind of token. It is worked out on request, call by call."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import select

from asz_assembler.model import Step, Stream
from asz_assembler.records import Usage
from asz_collector.core.counters import NANO
from asz_collector.core.figures import TOKEN_KINDS
from asz_collector.projections.rules import stored_rules
from asz_collector.queries import attributes
from asz_collector.queries.lookup import activity_conditions, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.totals.groups import summed
from asz_collector.queries.totals.partial_buckets import Period
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions, steps, streams

KINDS = ("input", "output", "cache_read", "cache_write", "other")


class _Used(NamedTuple):
    model: str | None
    usage: Usage
    time: int | None
    calls: int
    branch: str | None
    node: str | None


def by_kind(view: View, filters: Filters, totals: Json) -> list[Json]:
    """Splits `totals`, which have the same filters, by kind of token. `other` is for tools that the provider ran."""
    pricer, costs = stored_rules(view.connection).pricer, Counter[str]()
    period = Period.of(filters)
    for used in () if filters.tool else _used(view, filters):
        is_in_period = not period or period.holds(used.time)
        if is_in_period and all(filters.allows(name, getattr(used, name)) for name in ("model", "branch", "node")):
            costs.update(pricer.cost_by_kind(used.model, used.usage, used.time, used.calls) or {})
    return [
        {
            "key": kind,
            **summed(()),
            **{name: totals[name] for name in TOKEN_KINDS if name == f"{kind}_tokens"},
            "tokens": totals.get(f"{kind}_tokens"),
            "cost_usd": None if totals["cost_usd"] is None else costs[kind] / NANO,
        }
        for kind in KINDS
        if kind != "other" or costs[kind]
    ]


def _used(view: View, filters: Filters) -> Iterator[_Used]:
    selected = [*session_conditions(view, filters), *activity_conditions(filters)]
    priced = select(steps.c.body).where(same_session(steps, sessions), steps.c.cost > 0, ~steps.c.inherited, *selected)
    priced = priced.where(*attributes.conditions(filters.values("attr"), steps))
    for body in view.connection.scalars(priced.execution_options(yield_per=5000)):
        if (step := bodies.decode(Step, body)).usage:
            yield _Used(step.name, step.usage, step.time, 1, step.branch, step.node)
    reported = select(streams.c.body).where(same_session(streams, sessions), *selected)
    for body in view.connection.scalars(reported.where(*attributes.conditions(filters.values("attr"), streams))):
        for it in bodies.decode(Stream, body).usage:
            yield _Used(it.model, it.usage, it.time, it.calls or 1, None, None)
