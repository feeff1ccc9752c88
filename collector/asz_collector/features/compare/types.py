"""The parameters and results of the questions on comparisons."""

from typing import Annotated, Literal, TypedDict

from msgspec import Struct

from asz_collector.features.compare.intervals import Interval
from asz_collector.queries.arguments import about


class Sides(Struct, frozen=True, kw_only=True):
    a: Annotated[str, about("The first side: a session's id, or filters as NAME=VALUE with spaces between them.")] = ""
    b: Annotated[str, about("The second side, in the same form.")] = ""
    measure: Annotated[str | None, about("List each side's sessions with this figure, such as cost or errors.")] = None


Verdict = Literal["higher", "lower", "no clear change", "too few sessions"]


class Summary(TypedDict):
    sessions: int  # Those of which it is known.
    mean: float | None
    median: float | None
    interval: Interval | None
    lower_bound: bool


class Compared(TypedDict):
    key: str
    name: str
    a: Summary
    b: Summary
    difference: float | None  # B's mean less A's.
    interval: Interval | None
    verdict: Verdict
