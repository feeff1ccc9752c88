"""The questions on digests, briefs and lessons."""

from typing import TYPE_CHECKING

from asz_collector.features.summaries import text
from asz_collector.features.summaries.types import Brief, Digest, InZone, LessonOptions, Lessons
from asz_collector.queries.declarations import Command, Tool, question
from asz_collector.queries.parameters import MAX_LIMIT, Filters, Paging, local_zone

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


@question(
    "/api/digest",
    command=Command("digest", text.print_digest),
    tool=Tool("digest", text.describe_digest),
)
def get_digest(request: "Request", filters: Filters) -> Digest:
    """Says what was achieved and what is open, by project. With no filter at all, it covers the last day."""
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


@question(
    "/api/lessons",
    command=Command("lessons", text.print_lessons, hidden=("limit", "cursor"), defaults={"limit": MAX_LIMIT}),
    tool=Tool("lessons", text.describe_lessons, defaults={"limit": 20}),
)
def get_lessons(request: "Request", filters: Filters, options: LessonOptions, paging: Paging) -> Lessons:
    """Drafts lines for CLAUDE.md from what keeps going wrong.

    The lines suit AGENTS.md too, and it edits no file.
    It groups what people corrected and the failures that recur, and ranks them by the sessions that they affected.
    """
    from asz_collector.features.summaries.lessons import lessons

    return lessons(request.view, filters, options, paging)
