"""The questions on cost."""

from typing import TYPE_CHECKING

from asz_collector.features.cost import text
from asz_collector.features.cost.types import Bill
from asz_collector.queries.declarations import Command, Tool, question

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


@question(
    "/api/sessions/{id}/context",
    command=Command("context", text.print_bill, arguments=("id",)),
    tool=Tool("context", text.describe_bill),
)
def get_context(request: "Request") -> Bill:
    """Says where a session's input tokens and their cost went. The sums are recorded, and the split is an estimate."""
    from asz_collector.features.cost.context import context_bill

    return context_bill(request.session)
