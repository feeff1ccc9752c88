"""The questions on cost."""

from typing import TYPE_CHECKING

from asz_collector.features.cost import text
from asz_collector.features.cost.types import Bill, CostReport, OneSession
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Command, Tool, client_question, question
from asz_collector.queries.parameters import Filters

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


@question("/api/cost", tool=Tool("cost", text.describe_report))
def get_cost(request: "Request", filters: Filters) -> CostReport:
    """Says what the cost went to, which prompts, files and commands cost most, and what to change.

    The parts add up to the cost in the totals. The split and the savings are estimates, and the savings overlap.
    """
    from asz_collector.features.cost.report import cost_report

    return cost_report(request.view, filters)


@client_question(command=Command("cost", text.print_report, arguments=("[id]",)))
def cost(client: Client, one: OneSession, filters: Filters) -> CostReport:
    """Says what the cost went to and what to change.

    It covers one session, or all that the filters select.
    """
    return client.ask(get_cost, filters, session=[*filters.values("session"), *filter(None, [one.id])])


@question(
    "/api/sessions/{id}/context",
    command=Command("context", text.print_bill, arguments=("id",)),
    tool=Tool("context", text.describe_bill),
)
def get_context(request: "Request") -> Bill:
    """Says where a session's input tokens and their cost went. The sums are recorded, and the split is an estimate."""
    from asz_collector.features.cost.context import context_bill

    return context_bill(request.session)
