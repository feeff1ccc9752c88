"""What a tool is made from. A new one is a function with `@tool`, in a module that server.py lists."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Protocol, TypeVar
from urllib.parse import quote

from pydantic import Field

from asz_collector.core import figures
from asz_collector.queries.view import Json

ToolT = TypeVar("ToolT", bound=Callable[..., Json])

TOOLS: list[Callable[..., Json]] = []

SessionId = Annotated[str, Field(min_length=1, description="A session's id, or its start.")]
Project = Annotated[str | None, Field(description="A project's path, or the last part of it.")]
Since = Annotated[str | None, Field(description="A date, a time, today, yesterday, a weekday, or an age such as 7d.")]
Until = Annotated[str | None, Field(description="As `since`. It is not part of the period.")]
Cursor = Annotated[str | None, Field(description="The `next` of the answer before.")]
Limit = Annotated[int, Field(ge=1, description="At most 50.")]
MAX_ITEMS = 50


class Api(Protocol):
    def __call__(self, path: str, query: list[tuple[str, str]], /) -> Json:
        """What a GET of that route returns. Raises AszError."""


@dataclass(frozen=True)
class History:
    """A tool's first argument: the local store or a team's collector, which answer alike."""

    api: Api
    site: str  # Where the pages are.

    def get(self, *parts: str, **query: Any) -> Json:
        """`get("sessions", id, limit=5)` asks /api/sessions/ID?limit=5. A parameter that is None is left out."""
        if query.get("limit"):
            query["limit"] = min(query["limit"], MAX_ITEMS)
        pairs = [(name, str(it)) for name, value in query.items() for it in _listed(value) if it is not None]
        return self.api(_path("api", *parts), pairs)

    def why_none(self, filters: Mapping[str, Any]) -> Json:
        """By filter, why its value finds nothing."""
        return dict(self.get("filters", **filters)["notes"])

    def cite(self, session: str, step: str | None = None) -> Json:
        link = self.site + _path("sessions", session, *(("steps", step) if step else ()))
        return {"session": session, "step": step, "link": link}


def tool(function: ToolT) -> ToolT:
    """Its name, docstring and other arguments are what the model sees. Empty values are dropped from its answer."""
    TOOLS.append(function)
    return function


def quoted(length: int = 300, **texts: str | None) -> Json:
    """Every text from a transcript, titles too, goes through this: `{..., **quoted(title=title)}`."""
    cut = {name: text[:length] + "…" * (len(text) > length) for name, text in texts.items() if text}
    return {"quoted": cut}


def few_totals(totals: Mapping[str, Any]) -> Json:
    counts = {
        "talks": totals["talks"],
        "tool_calls": totals["tool_calls"],
        "errors": figures.failures(totals) + totals["api_errors"],
        "refusals": totals["tool_rejections"],
        "tokens": figures.tokens(totals),
    }
    return {**{name: it for name, it in counts.items() if it}, "estimated_cost": figures.cost(totals)}


def _listed(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _path(*parts: str) -> str:
    return "".join(f"/{quote(it, safe='')}" for it in parts)
