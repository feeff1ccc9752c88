"""Says in sentences what the totals leave out."""

from collections.abc import Iterator

from asz_collector.core.figures import counted, is_lower_bound
from asz_collector.projections.rules import stored_rules
from asz_collector.queries.parameters import Filters
from asz_collector.queries.totals.prices import prices
from asz_collector.queries.types import Json
from asz_collector.queries.view import View


def what_is_missing(view: View, filters: Filters, totals: Json) -> Iterator[str]:
    if totals["calls_without_price"] or (totals["llm_calls"] and stored_rules(view.connection).prices):
        found = prices(view, filters)
        unpriced = [(it["model"], it["calls_without_price"]) for it in found["models"] if it["calls_without_price"]]
        for model, calls in unpriced:
            yield f"The cost leaves out {counted(calls, 'call')} of {model}, with no price: see `asz prices`."
        if unnamed := totals["calls_without_price"] - sum(calls for _, calls in unpriced):
            yield f"The cost leaves out {counted(unnamed, 'call')} of an unknown model, with no price."
        yield from found["warnings"]
    if is_lower_bound(totals):
        calls = totals["calls_without_usage"] + totals["calls_with_incomplete_usage"]
        parts = ((calls, "call"), (totals["missing_children"], "sub-agent"))
        missing = " and ".join(counted(number, noun) for number, noun in parts if number)
        yield f"Tokens and cost are lower bounds (+): the usage of {missing} is missing or incomplete."
    if commands := totals["commands_without_text"]:
        yield f"The test runs leave out {counted(commands, 'command')} whose text was not collected (content: none)."
    if "failed_sessions" in totals:
        failed = counted(totals["failed_sessions"], "session")
        yield f"The totals are partial: {failed} could not be assembled. `asz status` says why."
