"""The questions on search."""

from typing import TYPE_CHECKING

from asz_collector.features.search import text
from asz_collector.features.search.types import HitPaging, Hits, Search
from asz_collector.queries.declarations import Command, Tool, question
from asz_collector.queries.parameters import Filters
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.queries.request import Request

_INDEXING_SECONDS = 20


@question(
    "/api/search",
    audit="search",
    command=Command("search", text.print_hits, arguments=("q...",), flags={"without": "--not"}, defaults={"limit": 50}),
    tool=Tool("search", text.describe_hits, names={"q": "query", "any": "any_word"}, defaults={"limit": 10}),
)
def get_search(request: "Request", query: Search, paging: HitPaging, filters: Filters) -> Hits:
    """Finds words, or their starts, in all that was said and done.

    It covers prompts, replies, thinking, tool calls and their output. Double quotes make an exact phrase:
    asz search '"not found"'. Each hit has the two ids that `asz show ID --step STEP` takes.
    """
    from asz_collector.features.search.hits import search

    if query.mode == "meaning" and query.q and not paging.cursor and request.gate is None:
        from asz_collector.projections import embeddings

        # No collector may be running to fill the index.
        with terminal.progress_bar("Indexing by meaning") as report:
            embeddings.fill_existing(request.settings, _INDEXING_SECONDS, report)
        request.renew_view()
    return search(request.view, query, filters, paging)
