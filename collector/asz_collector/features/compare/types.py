"""The parameters and results of the questions on comparisons."""

from typing import Annotated, Literal, TypedDict

from msgspec import Struct

from asz_collector.features.compare.intervals import Interval
from asz_collector.queries.arguments import about
from asz_collector.queries.parameters import Values
from asz_collector.queries.session.results import Line

Unit = Literal["session", "talk"]
Verdict = Literal["higher", "lower", "no clear change", "too few sessions", "too few Talks"]

NOUNS: dict[Unit, str] = {"session": "session", "talk": "Talk"}


class Sides(Struct, frozen=True, kw_only=True):
    a: Annotated[str, about("The first side: a session's id, or filters as NAME=VALUE with spaces between them.")] = ""
    b: Annotated[str, about("The second side, in the same form.")] = ""
    unit: Annotated[Unit, about("Compare means per session, or per Talk (one prompt and the work on it).")] = "session"
    measure: Annotated[str | None, about("List what this figure is made of, such as cost or errors.")] = None
    fail_if_worse: Annotated[
        Values,
        about(
            "Fail if B is worse in this measure, such as failed_talks, latency, cost or a score's name, "
            "or if a side is too small to tell.",
            metavar="MEASURE",
        ),
    ] = None
    lower_is_better: Annotated[Values, about("A score for which less is better.", metavar="SCORE")] = None


class Summary(TypedDict):
    sessions: int  # The sessions or Talks for which the figure is known.
    mean: float | None
    median: float | None
    interval: Interval | None
    lower_bound: bool


class Compared(TypedDict):
    key: str
    name: str
    a: Summary
    b: Summary
    difference: float | None  # B's mean minus A's.
    interval: Interval | None
    verdict: Verdict
    is_worse: bool | None  # None without a clear change.


class Member(TypedDict):
    session_id: str
    link_id: str
    title: str | None
    talk: str | None  # The Talk's id, where Talks are the unit.
    value: float | None


class Side(TypedDict):
    given: str
    sessions: int
    talks: int
    notes: list[str]
    members: list[Member]


class PairedTalk(Line):
    link_id: str


class TalkPair(TypedDict):
    a: PairedTalk | None
    b: PairedTalk | None


class Gate(TypedDict):
    passed: bool
    reason: str


class Comparison(TypedDict):
    summary: str  # The verdict in one sentence.
    unit: Unit
    measure: str | None  # The key of the figure that `members` are listed for.
    a: Side
    b: Side
    in_both: int
    confidence: float
    measures: list[Compared]
    talks: list[TalkPair] | None  # Only where each side is one session.
    gate: Gate | None
