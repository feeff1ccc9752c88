"""The questions on comparisons."""

from typing import TYPE_CHECKING

from asz_collector.features.compare import text
from asz_collector.features.compare.types import Sides
from asz_collector.queries.declarations import Command, question
from asz_collector.queries.parameters import Filters
from asz_collector.queries.types import Json

if TYPE_CHECKING:
    from asz_collector.queries.request import Request

_HELP = """Sets two groups of sessions side by side, or two sessions. The filter options hold for both.

A side is a session's id, or filters as NAME=VALUE:

\b
  asz compare attr=service.version=1 attr=service.version=2
  asz compare 'since=14d until=7d' since=7d --project shop
"""


@question("/api/compare", command=Command("compare", text.print_comparison, arguments=("a", "b"), help=_HELP))
def get_comparison(request: "Request", sides: Sides, filters: Filters) -> Json:
    """Compares two groups of sessions, or two sessions: each measure per session, and an interval of the difference."""
    from asz_collector.features.compare.comparison import compare

    return compare(request.view, sides, filters)
