"""The questions on comparisons."""

from typing import TYPE_CHECKING

from asz_collector.features.compare import text
from asz_collector.features.compare.types import Comparison, Sides
from asz_collector.features.status.waiting import Waiting, wait_until_assembled
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Command, client_question, question
from asz_collector.queries.parameters import Filters

if TYPE_CHECKING:
    from asz_collector.queries.request import Request

_HELP = """Compares two groups of sessions or Talks, or two sessions. The filter options apply to both.

A side is a session's id, or filters as NAME=VALUE:

\b
  asz compare attr=service.version=1 attr=service.version=2 --unit talk
  asz compare 'since=14d until=7d' since=7d --project shop

With --fail-if-worse it is a gate for CI: it waits for pending assembly, and exits with 1 unless B passes.
"""


@question("/api/compare")
def get_comparison(request: "Request", sides: Sides, filters: Filters) -> Comparison:
    """Compares two groups of sessions or Talks: the mean of each measure, and an interval of the difference."""
    from asz_collector.features.compare.comparison import compare

    return compare(request.view, sides, filters)


def _exit_code(found: Comparison) -> int:
    return int(found["gate"] is not None and not found["gate"]["passed"])


@client_question(command=Command("compare", text.print_comparison, ("a", "b"), exit_code=_exit_code, help=_HELP))
def compare(client: Client, sides: Sides, filters: Filters, waiting: Waiting) -> Comparison:
    """Compares two groups. A gate first waits until what was sent has been assembled."""
    if sides.fail_if_worse:
        wait_until_assembled(client, waiting)
    return client.ask(get_comparison, sides, filters)
