"""A whole question in one module."""

from typing import TYPE_CHECKING, Annotated, TypedDict

from msgspec import Struct

from asz_collector.queries.arguments import about
from asz_collector.queries.declarations import Command, Tool, question
from asz_collector.queries.parameters import Filters
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


class Pace(Struct, frozen=True, kw_only=True):
    minutes: Annotated[int, about("How long it takes to read one Talk.", ge=1)] = 2


class ReadingTime(TypedDict):
    minutes: int


def print_reading_time(found: ReadingTime) -> None:
    terminal.print_line(f"About {found['minutes']} minutes.")


@question("/api/reading-time", command=Command("reading-time", print_reading_time), tool=Tool("reading_time"))
def get_reading_time(request: "Request", pace: Pace, filters: Filters) -> ReadingTime:
    """Says how long it takes to read the sessions."""
    from asz_collector.queries.stats import stats

    return {"minutes": pace.minutes * stats(request.view, filters)["talks"]}
