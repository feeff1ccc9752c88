"""The parameters and results of the questions on apps."""

from typing import Annotated, Literal, TypedDict

from msgspec import Struct

from asz_collector.queries.arguments import about
from asz_collector.queries.totals.types import RunFigures


class AppName(Struct, frozen=True, kw_only=True):
    app: Annotated[str, about("The app's `service.name`.", metavar="APP")]


class RunListing(Struct, frozen=True, kw_only=True):
    kind: Annotated[Literal["talk", "node", "tool", "model"], about("Whose runs to list.")] = "talk"
    name: Annotated[str | None, about("Only the runs of the node, tool or model with this name.")] = None
    sort: Annotated[Literal["slowest", "failed", "newest"], about("Which runs come first.")] = "slowest"


class Figures(RunFigures):
    cost_usd: float | None
    cost_is_lower_bound: bool


class NamedRuns(RunFigures):
    name: str


class NamedFigures(Figures):
    name: str


class PeriodFigures(Figures):
    since: str | None
    until: str | None
    new_versions: list[str]  # Those whose first run is in this period, unless they ran from the beginning.


class Edge(TypedDict):
    """An edge of the graph: `target` ran in the stage after `source`.

    After parallel nodes, the spans do not say which led to it.
    """

    source: str
    target: str
    runs: int


class App(TypedDict):
    name: str
    totals: Figures
    unit: Literal["hour", "day", "days"]
    periods: list[PeriodFigures]  # Days are those of UTC.
    versions: list[NamedRuns]  # In the order of their first runs.
    nodes: list[NamedFigures]  # The slowest first, as are tools and models.
    edges: list[Edge]
    tools: list[NamedRuns]
    models: list[NamedRuns]
    percentile_error: float


class Apps(TypedDict):
    apps: list[NamedFigures]


class AppRun(TypedDict):
    session_id: str
    link_id: str
    talk: str
    step: str | None  # The node or the call. For a Talk, the step at which it failed.
    name: str | None
    version: str | None
    time: str | None
    duration_ms: int | None
    failed: bool
    retry: bool
    input: str | None  # The start of the Talk's input.
    error: str | None
    traceback: str | None


class AppRuns(TypedDict):
    runs: list[AppRun]
    next: str | None
