"""Why the work under some filters cost what it did. The sum is that of `asz stats`, and the split is an estimate."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace
from sqlalchemy import ColumnElement, and_, case, false, select, true

from asz_assembler.records import MAIN
from asz_collector.core import figures
from asz_collector.core.clock import rfc3339
from asz_collector.core.counters import NANO
from asz_collector.features.cost.advice import advise
from asz_collector.features.cost.items import Items
from asz_collector.features.cost.types import CostPart, CostReport, PreviousPeriod, label_of
from asz_collector.projections.context_split import UNEXPLAINED
from asz_collector.projections.period_sums import HOUR_MS
from asz_collector.queries.cost_rows import selected, total
from asz_collector.queries.parameters import Filters
from asz_collector.queries.stats import stats
from asz_collector.queries.totals.partial_buckets import Period
from asz_collector.queries.view import View
from asz_collector.store.schema.cost import cost_parts

_COLUMN = cost_parts.c


@dataclass
class _Split:
    """The amounts of a split, each by the key of its part."""

    tokens: Counter[str] = field(default_factory=Counter)
    costs: Counter[str] = field(default_factory=Counter)
    in_sub_agents: Counter[str] = field(default_factory=Counter)


def cost_report(view: View, filters: Filters) -> CostReport:
    filters = filters.pinned(view.now_ms)
    totals, items = stats(view, filters), Items(view, filters)
    split, previous, before = _split(view, filters, totals["cost_usd"]), None, _Split()
    if earlier := _period_before(view, filters):
        sums = stats(view, earlier)
        before = _split(view, earlier, sums["cost_usd"])
        previous = PreviousPeriod(
            since=earlier.since, until=earlier.until, sessions=sums["sessions"], cost_usd=sums["cost_usd"]
        )
    parts = [
        CostPart(
            key=key,
            label=label_of(key),
            tokens=split.tokens[key],
            cost_usd=split.costs[key] / NANO,
            in_sub_agents_usd=split.in_sub_agents[key] / NANO,
            previous_cost_usd=before.costs[key] / NANO if previous else None,
        )
        for key in sorted(split.costs, key=lambda key: (-split.costs[key], key))
        if split.costs[key]
    ]
    return {
        "summary": _summary(totals["sessions"], figures.cost(totals), parts),
        "sessions": totals["sessions"],
        "cost_usd": totals["cost_usd"],
        "is_lower_bound": figures.is_cost_partial(totals),
        "in_sub_agents_usd": split.in_sub_agents.total() / NANO,
        "qualification": "estimated",
        "parts": parts,
        "previous": previous,
        "change": _change(split, before, previous) if previous else None,
        "prompts": items.costliest_prompts(),
        "files": items.costliest("file"),
        "commands": items.costliest("command"),
        "advice": advise(items, totals["cost_usd"] or 0),
    }


def _period_before(view: View, filters: Filters) -> Filters | None:
    if (since := filters.since_ms) is None or filters.session:
        return None
    length = min(view.now_ms, filters.until_ms or view.now_ms) - since
    return replace(filters, since=rfc3339(since - length), until=rfc3339(since)) if 0 < length < since else None


def _split(view: View, filters: Filters, bill_usd: float | None) -> _Split:
    """Splits the bill.

    Parts are stored by hour, and a partial hour's share of the bill is split as the whole hour is.
    """
    within: ColumnElement[bool] = true()
    is_cut: ColumnElement[bool] = false()
    if period := Period.of(filters):
        within = _COLUMN.hour.between(period.since // HOUR_MS, (period.until - 1) // HOUR_MS)
        is_cut = and_(_COLUMN.hour.in_([moment // HOUR_MS for moment in period if moment % HOUR_MS]))
    in_sub_agents = total(case((_COLUMN.stream != MAIN, _COLUMN.cost), else_=0)).label("in_sub_agents")
    sums = total(_COLUMN.tokens).label("tokens"), total(_COLUMN.cost).label("cost"), in_sub_agents
    query = select(_COLUMN.part, *sums).where(within, *selected(view, filters, cost_parts)).group_by(_COLUMN.part)
    whole = view.connection.execute(query.where(~is_cut)).all()
    cut = view.connection.execute(query.where(is_cut)).all() if period else ()
    bill = round((bill_usd or 0) * NANO)
    share = min(max(bill - sum(row.cost for row in whole), 0) / (sum(row.cost for row in cut) or 1), 1)
    split = _Split()
    for rows, factor in ((whole, 1), (cut, share)):
        for row in rows:
            split.tokens[row.part] += int(row.tokens * factor)
            split.costs[row.part] += int(row.cost * factor)
            split.in_sub_agents[row.part] += int(row.in_sub_agents * factor)
    # The rest is a rounding error, unless sessions wait for an upgrade or a busy collector has deferred their parts.
    rest = bill - split.costs.total()
    largest = max(sorted(split.costs), key=split.costs.__getitem__, default="")
    split.costs[UNEXPLAINED if rest > len(cut) else largest] += rest
    return split


def _summary(sessions: int, cost: str, parts: list[CostPart]) -> str:
    if not parts:
        return "No model call with a known price matches these filters."
    bill = sum(part["cost_usd"] for part in parts)
    largest = " and ".join(f"{part['cost_usd'] / bill:.0%} went to {_in_sentence(part['key'])}" for part in parts[:2])
    subject = "The session" if sessions == 1 else f"These {sessions:,} sessions"
    return f"{subject} cost an estimated {cost}, of which {largest}."


def _change(split: _Split, before: _Split, previous: PreviousPeriod) -> str | None:
    if not before.costs.total():
        return None
    changes = {key: split.costs[key] - before.costs[key] for key in sorted({*split.costs, *before.costs})}
    difference, key = sum(changes.values()), max(changes, key=lambda key: abs(changes[key]))
    return (
        f"That is {figures.dollars(abs(difference) / NANO)} {'more' if difference > 0 else 'less'} than in the "
        f"period before, when {figures.counted(previous['sessions'], 'session')} cost "
        f"{figures.dollars(previous['cost_usd'])}. The largest change is in {_in_sentence(key)}: "
        f"{'+' if changes[key] > 0 else '-'}{figures.dollars(abs(changes[key]) / NANO)}."
    )


def _in_sentence(key: str) -> str:
    label = label_of(key)
    article = "the " if key in ("system", "output") else ""
    return article + label[0].lower() + label[1:]
