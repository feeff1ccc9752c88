"""The questions on digests and briefs."""

from typing import TYPE_CHECKING

from asz_collector.features.summaries import text
from asz_collector.features.summaries.types import (
    Brief,
    Digest,
    InZone,
)
from asz_collector.queries.declarations import Command, Tool, question
from asz_collector.queries.parameters import Filters, local_zone

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


@question(
    "/api/digest",
    command=Command("digest", text.print_digest),
    tool=Tool("digest", text.describe_digest),
)
def get_digest(request: "Request", filters: Filters) -> Digest:
    """Tells the work of a period, by project. Without `since` or `until`, it covers the last day."""
    from asz_collector.features.summaries.digest import digest

    return digest(request.view, filters)


@question(
    "/api/sessions/{id}/brief",
    command=Command(
        "brief",
        text.print_brief,
        arguments=("id",),
        defaults=lambda given: {} if given.get("json") else {"tz": local_zone()},
    ),
    tool=Tool("brief", text.describe_brief),
)
def get_brief(request: "Request", zone: InZone) -> Brief:
    """Gives one page for whoever takes a session over.

    It has the session's requests, task list, files, last commands and last reply.
    """
    from asz_collector.features.summaries.brief import brief

    return brief(request.session, Filters(tz=zone.tz).zone)
