"""Lists each model that was called, its price and where that came from, and what the settings lack."""

import json
import re

from sqlalchemy import select

from asz_assembler.model import Step, StepKind
from asz_assembler.records import Usage
from asz_collector.core.clock import now_ms
from asz_collector.core.figures import is_cost_partial, tokens
from asz_collector.projections import price_list
from asz_collector.projections.pricing import Pricer, Terms
from asz_collector.projections.rules import stored_rules
from asz_collector.queries.lookup import session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.stats import stats
from asz_collector.queries.totals.types import ModelPrice, Prices
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import rollups, sessions, steps

# A model can have a price that does not cover some calls. This many of those are read, to learn which rates they need.
SAMPLED_CALLS = 2000

_FIELDS = "input: ?, output: ?, cache_read: ?, cache_write: ?"


def prices(view: View, filters: Filters) -> Prices:
    pricer = stored_rules(view.connection).pricer
    used = [it for it in stats(view, filters, "model")["groups"] if it["key"] and (it["llm_calls"] or tokens(it))]
    models = [_described(pricer, it) for it in used]
    lines = [line for it in models if it["calls_without_price"] for line in _missing(view, filters, pricer, it)]
    warnings = [warning for it in used if (warning := _cache_warning(pricer, it))]
    return Prices(models=models, edition=price_list.edition(), lines_to_add=lines, warnings=warnings)


def _cache_warning(pricer: Pricer, group: Json) -> str | None:
    """Warns if the user's price for a model, whose totals are `group`, lacks a rate for cached tokens."""
    own = pricer.own_price(group["key"], Terms())
    kinds = [it for it in ("cache_read", "cache_write") if own and getattr(own, it) is None and group[f"{it}_tokens"]]
    if not kinds:
        return None
    cached = sum(group[f"{it}_tokens"] for it in kinds)
    return (
        f"Your price for {group['key']} has no {' or '.join(kinds)}, so {cached:,} cache tokens are charged as input."
    )


def _described(pricer: Pricer, group: Json) -> ModelPrice:
    quote = pricer.quote(group["key"], Usage(), now_ms())
    return ModelPrice(
        model=group["key"],
        calls=group["llm_calls"],
        calls_without_price=group["calls_without_price"],
        cost_usd=group["cost_usd"],
        cost_is_lower_bound=is_cost_partial(group),
        per_million={kind: rate.base for kind, rate in quote.rates._asdict().items()} if quote else None,
        source=quote.source if quote else None,
    )


def _missing(view: View, filters: Filters, pricer: Pricer, priced: ModelPrice) -> list[str]:
    model = priced["model"]
    if priced["source"] is None:
        return [_line(model, searches=False)]
    affected = select(rollups.c.session).where(
        same_session(rollups, sessions), rollups.c.model == model, rollups.c.calls_without_price > 0
    )
    query = (
        select(steps.c.body)
        .join(sessions, same_session(steps, sessions))
        .where(*session_conditions(view, filters), affected.exists())
        .where(steps.c.kind == StepKind.MODEL_CALL.value, steps.c.cost.is_(None))
    )
    wanted: dict[str, bool] = {}
    for body in view.connection.scalars(query.limit(SAMPLED_CALLS)):
        step = bodies.decode(Step, body)
        if step.name == model and step.usage and pricer.cost(model, step.usage, step.time) is None:
            key = Terms.of(step.usage).key(model)
            wanted[key] = wanted.get(key) or bool(step.usage.web_searches)
    return [_line(key, searches) for key, searches in sorted(wanted.items())]


def _line(name: str, searches: bool) -> str:
    key = name if re.fullmatch(r"[A-Za-z][\w./ -]*", name) else json.dumps(name)
    return f"{key}: {{{_FIELDS}{', web_search: ?' if searches else ''}}}"
